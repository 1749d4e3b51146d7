//go:build interop && unix

package idempotency

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/store"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
	"github.com/mcp-grpc/mcp-grpc/internal/testport"
	"github.com/mcp-grpc/mcp-grpc/internal/valkeytest"
)

// proxy puts TLS in front of a Valkey, and fails when it is told to.
type proxy struct {
	url string
	// down refuses every connection. With cutAtWrite it goes down once a write has been made, before the reply.
	down, cutAtWrite atomic.Bool
	// slow holds up each handshake, as a busy host does.
	slow  atomic.Bool
	conns sync.Map
}

func startProxy(t *testing.T, more ...string) *proxy {
	socket := filepath.Join(t.TempDir(), "s")
	valkeytest.Start(t, socket, more...)
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: certified.TLS.Certificates})
	if err != nil {
		t.Fatal(err)
	}
	p := &proxy{url: "rediss://" + listener.Addr().String() + "?skip_verify=true"}
	t.Cleanup(func() { _ = listener.Close(); p.closeAll() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go p.serve(client, socket)
		}
	}()
	return p
}

func (p *proxy) serve(client net.Conn, socket string) {
	defer func() { _ = client.Close() }()
	p.conns.Store(client, nil)
	if p.slow.Load() {
		time.Sleep(1200 * time.Millisecond)
	}
	valkey, err := new(net.Dialer).DialContext(context.Background(), "unix", socket)
	if err != nil {
		return
	}
	defer func() { _ = valkey.Close() }()
	var isWrite atomic.Bool
	go func() {
		defer func() { _ = client.Close() }()
		buffer := make([]byte, 1<<16)
		for n, err := valkey.Read(buffer); err == nil; n, err = valkey.Read(buffer) {
			if isWrite.Load() && string(buffer[:n]) == ":1\r\n" && p.cutAtWrite.Swap(false) {
				p.down.Store(true)
				return
			}
			_, _ = client.Write(buffer[:n])
		}
	}()
	buffer := make([]byte, 1<<16)
	for n, err := client.Read(buffer); err == nil && !p.down.Load(); n, err = client.Read(buffer) {
		isWrite.Store(bytes.Contains(buffer[:n], []byte("\r\neval")))
		_, _ = io.Copy(valkey, bytes.NewReader(buffer[:n]))
	}
}

func (p *proxy) closeAll() {
	for conn := range p.conns.Range {
		_ = conn.(net.Conn).Close()
	}
}

// replica counts the runs of its tool, which calls during first.
type replica struct {
	*Calls
	runs   atomic.Int64
	during func()
}

func configFor(url string) func() *config.Config {
	cfg := config.Config{Cluster: config.Cluster{Keys: []string{"key"}, Redis: url}}.WithDefaults()
	return func() *config.Config { return &cfg }
}

func startReplica(t *testing.T, p *proxy) *replica {
	calls, err := New(configFor(p.url), slog.New(slog.NewTextHandler(t.Output(), nil)))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(calls.Close)
	r := &replica{Calls: calls, during: func() {}}
	calls.Wrap(core.HandlerFunc(func(context.Context, *core.Request) (core.Result, error) {
		r.during()
		return core.Result{Body: rawjson.Object{rawjson.M("run", rawjson.Int(r.runs.Add(1)))}}, nil
	}))
	return r
}

func (r *replica) call(t *testing.T, key string) string {
	result, err := handle(t, r.Calls, &core.Request{Method: mcp.CallTool, Caller: &core.Caller{IdempotencyKey: key}})
	if err != nil {
		return fmt.Sprint(core.AsError(err).Reason, " ", err)
	}
	return string(result.Body.JSON())
}

func (r *replica) expect(t *testing.T, key, want string) {
	t.Helper()
	if got := r.call(t, key); !strings.Contains(got, want) {
		t.Fatalf("got %s, want %s", got, want)
	}
}

func TestAnOutageLosesNoOutcome(t *testing.T) {
	p := startProxy(t)
	one, two := startReplica(t, p), startReplica(t, p)
	one.during = func() { p.down.Store(true) }
	one.expect(t, "k", `{"run":1}`)
	one.expect(t, "k", `{"run":1}`)
	two.expect(t, "k", "STORE_UNAVAILABLE")

	// The outage has outlasted the key by which the first replica shows that it lives.
	p.down.Store(false)
	client, _ := store.NewRedisClient(p.url)
	defer func() { _ = client.Close() }()
	client.Del(t.Context(), client.Keys(t.Context(), "mcp-grpc:owner:*").Val()...)
	two.expect(t, "k", `{"run":1}`)
	if runs := two.runs.Load(); runs != 0 {
		t.Errorf("the second replica ran it %d times", runs)
	}
}

func TestAClaimWhoseReplyIsLostSpendsNoKey(t *testing.T) {
	p := startProxy(t)
	one, two := startReplica(t, p), startReplica(t, p)
	p.cutAtWrite.Store(true)
	one.expect(t, "k", "STORE_UNAVAILABLE")
	p.down.Store(false)
	two.expect(t, "k", `{"run":1}`)
	if runs := one.runs.Load(); runs != 0 {
		t.Errorf("the first replica ran it %d times", runs)
	}
}

func TestClosedIdleConnectionsFailNoCall(t *testing.T) {
	p := startProxy(t)
	r := startReplica(t, p)
	for round := range 2 {
		var callers sync.WaitGroup
		for i := range 40 {
			callers.Go(func() {
				if got := r.call(t, fmt.Sprint(round, "-", i)); !strings.Contains(got, "run") {
					t.Error(got)
				}
			})
		}
		callers.Wait()
		p.closeAll()
		r.expect(t, fmt.Sprint("alone ", round), `"run"`)
	}
}

func TestASlowHandshakeFailsNoCall(t *testing.T) {
	t.Parallel()
	p := startProxy(t)
	p.slow.Store(true)
	startReplica(t, p).expect(t, "k", `{"run":1}`)
}

func TestAValkeyThatEvictsTakesNoKey(t *testing.T) {
	r := startReplica(t, startProxy(t, "--maxmemory", "48mb", "--maxmemory-policy", "volatile-ttl"))
	r.expect(t, "k", "maxmemory-policy noeviction")
	startReplica(t, startProxy(t, "--maxmemory-policy", "volatile-ttl")).expect(t, "k", `{"run":1}`)
}

func TestClusterModeIsRefused(t *testing.T) {
	_, port, _ := net.SplitHostPort(testport.Reserve(t))
	p := startProxy(t, "--bind", "127.0.0.1", "--cluster-enabled", "yes", "--cluster-port", port)
	if _, err := New(configFor(p.url), slog.Default()); !errors.Is(err, store.ErrClusterMode) {
		t.Errorf("got %v", err)
	}
}
