package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/seal"
)

// tape is a stream that gives back what was sent on it.
type tape struct{ chunks [][]byte }

func (s *tape) SendMsg(m any) error {
	s.chunks = append(s.chunks, m.(*wrapperspb.BytesValue).Value)
	return nil
}

func (s *tape) RecvMsg(m any) error {
	if len(s.chunks) == 0 {
		return io.EOF
	}
	m.(*wrapperspb.BytesValue).Value, s.chunks = s.chunks[0], s.chunks[1:]
	return nil
}

func TestAPipeHidesItsContentAndNoticesChanges(t *testing.T) {
	sent := &httpPart{body: bytes.Repeat([]byte("Bearer hunter2 "), 300)}
	for name, c := range map[string]struct {
		change         func([][]byte) [][]byte
		challenge, key string
		want           error
	}{
		"untouched":           {nil, "one", toOwner, nil},
		"another's challenge": {nil, "two", toOwner, errTampered},
		"sent back":           {nil, "one", toForwarder, errTampered},
		"changed":             {func(c [][]byte) [][]byte { c[1][9]++; return c }, "one", toOwner, errTampered},
		"ended early":         {func(c [][]byte) [][]byte { c[1][0] = lastChunk; return c }, "one", toOwner, errTampered},
		"a chunk lost":        {func(c [][]byte) [][]byte { return slices.Delete(c, 1, 2) }, "one", toOwner, errTampered},
		"a chunk emptied":     {func(c [][]byte) [][]byte { c[0] = nil; return c }, "one", toOwner, errTampered},
		"cut":                 {func(c [][]byte) [][]byte { return c[:2] }, "one", toOwner, io.EOF},
	} {
		s := new(tape)
		if err := newPipe(s, []byte("secret"), []byte("one"), toOwner, toForwarder, 1024).send(sent); err != nil {
			t.Fatal(err)
		}
		if bytes.Contains(bytes.Join(s.chunks, nil), []byte("hunter2")) {
			t.Fatal("the content is on the wire")
		}
		if c.change != nil {
			s.chunks = c.change(s.chunks)
		}
		var got httpPart
		err := newPipe(s, []byte("secret"), []byte(c.challenge), "", c.key, 1024).receive(&got)
		if !errors.Is(err, c.want) || err == nil && !bytes.Equal(got.body, sent.body) {
			t.Errorf("%s: got %d bytes and %v, want %v", name, len(got.body), err, c.want)
		}
	}
}

func TestAPipeBoundsAMessage(t *testing.T) {
	p := newPipe(new(tape), nil, nil, toOwner, toOwner, 1024)
	p.maxBytes = 2000
	if err := errors.Join(p.send(&httpPart{body: make([]byte, 2001)}), p.receive(new(httpPart))); err == nil || !strings.Contains(err.Error(), "past 2000 bytes") {
		t.Fatal(err)
	}
}

const testKey = "the-key-of-this-test"

func listen(t *testing.T, address string) net.Listener {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func newCluster(t *testing.T, address string) *Cluster {
	t.Helper()
	cfg := config.Config{Cluster: config.Cluster{Keys: []string{testKey}, Advertise: address}}.WithDefaults()
	c, err := New(t.Context(), cfg, seal.New(cfg.Cluster.Keys, address), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

// startOwner serves handle, and returns a request for a session that it holds.
func startOwner(t *testing.T, handle core.HandlerFunc, routes http.HandlerFunc) (*Cluster, *grpc.Server, *core.Request) {
	listener := listen(t, "127.0.0.1:0")
	c, server := newCluster(t, listener.Addr().String()), grpc.NewServer()
	c.Register(server, handle, routes)
	go func() { _ = server.Serve(listener) }() // Stop ends it
	t.Cleanup(server.Stop)
	return c, server, heldBy(c.address)
}

func heldBy(address string) *core.Request {
	id := seal.New([]string{testKey}, address).Seal(seal.Token{Kind: seal.Session, Held: true, Expires: time.Now().Add(time.Hour)})
	return &core.Request{Caller: &core.Caller{SessionID: id}, Method: core.CallTool}
}

var errLocal = core.Errorf(core.SessionNotFound, "served here")

func forwarder(t *testing.T) (*Cluster, core.Handler) {
	c := newCluster(t, "forwarder.invalid:1")
	return c, c.Wrap(core.HandlerFunc(func(context.Context, *core.Request) (core.Result, error) { return core.Result{}, errLocal }))
}

func TestTheOwnerGetsTheDeadlineAndForwardsNoFurther(t *testing.T) {
	_, h := forwarder(t)
	_, _, req := startOwner(t, func(ctx context.Context, req *core.Request) (core.Result, error) {
		if deadline, has := ctx.Deadline(); !has || time.Until(deadline) > time.Hour {
			t.Errorf("the deadline is %v", deadline)
		}
		if !req.Caller.Forwarded {
			return core.Result{}, errors.New("not marked as forwarded")
		}
		return h.Handle(ctx, req) // which would forward it here again
	}, nil)
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	if _, err := h.Handle(ctx, req); !core.Is(err, errLocal.Reason) || errors.Is(err, errLocal) {
		t.Fatalf("got %v, want a copy of %v", err, errLocal)
	}
}

func TestOnlyAFreshTicketForThisReplicaIsAccepted(t *testing.T) {
	owner, _, _ := startOwner(t, nil, nil)
	conn, err := grpc.NewClient(owner.address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	const path = "/" + Service + "/" + methodForward
	ticket := func(key string, kind seal.Kind, target string, life time.Duration) []string {
		return []string{seal.New([]string{key}, "").Seal(seal.Token{Kind: kind, Principal: target + path, Expires: time.Now().Add(life)})}
	}
	for _, c := range []struct {
		tickets []string
		want    string
	}{
		{ticket(testKey, seal.Forward, owner.address, time.Hour), ""},
		{nil, "own replicas"},
		{ticket("another-key", seal.Forward, owner.address, time.Hour), "cluster.keys"},
		{ticket(testKey, seal.Session, owner.address, time.Hour), "cluster.keys"},
		{ticket(testKey, seal.Forward, "other.invalid:1", time.Hour), "another replica"},
		{ticket(testKey, seal.Forward, owner.address, -time.Second), "expired"},
	} {
		stream, err := conn.NewStream(metadata.NewOutgoingContext(t.Context(), metadata.MD{ticketHeader: c.tickets}), bothWays, path)
		if err == nil {
			err = stream.RecvMsg(new(wrapperspb.BytesValue))
		}
		if c.want == "" && err != nil || c.want != "" && (status.Code(err) != codes.Unauthenticated || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestAnOwnerThatDiesInARequestMayHaveRunIt(t *testing.T) {
	arrived := make(chan struct{})
	_, server, req := startOwner(t, func(ctx context.Context, _ *core.Request) (core.Result, error) {
		close(arrived)
		<-ctx.Done()
		return core.Result{}, nil
	}, nil)
	go func() { <-arrived; server.Stop() }()
	_, h := forwarder(t)
	for _, mayHaveRun := range []bool{true, false} {
		if _, err := h.Handle(t.Context(), req.Clone()); !core.Is(err, core.OwnerGone) || core.AsError(err).MayHaveRun != mayHaveRun {
			t.Errorf("got %+v, want MayHaveRun %t", core.AsError(err), mayHaveRun)
		}
	}
}

func TestATunnelledRequestThatMayHaveRunGetsNo404(t *testing.T) {
	arrived := make(chan struct{})
	_, server, req := startOwner(t, nil, func(_ http.ResponseWriter, r *http.Request) {
		close(arrived)
		<-r.Context().Done()
	})
	go func() { <-arrived; server.Stop() }()
	c, _ := forwarder(t)
	for _, want := range []int{http.StatusGone, http.StatusNotFound} {
		w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(core.WithCaller(t.Context(), new(core.Caller)), http.MethodPost, "/mcp", nil)
		r.Header.Set("Mcp-Session-Id", req.Caller.SessionID)
		c.HTTP(nil, "stream").ServeHTTP(w, r)
		if w.Code != want || !strings.Contains(w.Body.String(), fmt.Sprintf(`"OWNER_GONE","mayHaveRun":%t`, want == http.StatusGone)) {
			t.Errorf("got %d %s, want %d", w.Code, w.Body, want)
		}
	}
}

func TestASilentOwnerIsGivenUp(t *testing.T) {
	c, h := forwarder(t)
	c.patience = 20 * time.Millisecond
	_, err := h.Handle(t.Context(), heldBy(listen(t, "127.0.0.1:0").Addr().String()))
	if !core.Is(err, core.OwnerGone) || core.AsError(err).MayHaveRun || len(c.peers.all) > 0 {
		t.Fatalf("got %+v, with %d connections left", core.AsError(err), len(c.peers.all))
	}
}

func TestConnectionsAreBounded(t *testing.T) {
	ps := newPeers(insecure.NewCredentials()) // nothing is dialled until a stream is opened
	defer ps.close()
	var last *peer
	for i := range maxPeers {
		last, _ = ps.take(fmt.Sprintf("replica%d.invalid:1", i))
	}
	if _, err := ps.take("more.invalid:1"); !core.Is(err, core.TooManyCalls) {
		t.Fatalf("with all in use: %v", err)
	}
	ps.give(last, false)
	if _, err := ps.take("more.invalid:1"); err != nil || len(ps.all) != maxPeers || ps.usable[last.address] != nil {
		t.Fatalf("with one unused: %v, and %d connections", err, len(ps.all))
	}
}
