// Package httpmcp carries JSON-RPC to a remote server: on Streamable HTTP in both
// eras, and on the HTTP+SSE transport of 2024-11-05.
package httpmcp

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/outbound"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/backend"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/jsonrpc"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/budget"
)

// lostGrace is how long requests on their way to a server that has lost the session
// may take to be refused too. Cut short, they would count as "may have run".
const lostGrace = time.Second

// server is what all transports to one server share.
type server struct {
	name        string
	url         *url.URL
	onlySSE     bool
	limit       int
	memory      *budget.Budget
	credentials *outbound.Credentials
	log         *slog.Logger
}

// NewOpener returns the opener of transports to the server at s.URL. Opening makes
// no request: the first Send does.
func NewOpener(name string, s config.Server, memory *budget.Budget, log *slog.Logger) (backend.Opener, error) {
	u, err := url.Parse(s.URL)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("url is not an http:// or https:// URL")
	}
	base, err := outbound.HTTPTransport(s)
	if err != nil {
		return nil, err
	}
	credentials, err := outbound.NewCredentials(s)
	if err != nil {
		return nil, err
	}
	shared := &server{name, u, s.Type == "sse", memory.MaxMessage(), memory, credentials, log}
	return func(_ context.Context, id outbound.Identity, r backend.Receiver) (backend.Transport, error) {
		t := &transport{server: shared, wire: base.Clone(), identity: outbound.NewLatest(id), receiver: r}
		t.life, t.end = context.WithCancel(context.Background())
		return t, nil
	}, nil
}

type transport struct {
	*server
	wire     *http.Transport // its own, so that different credentials share no connection
	identity *outbound.Latest
	receiver backend.Receiver
	cookies  cookies
	// lastSent is the latest request's [http.Header], for what the server says on another stream.
	lastSent atomic.Value

	life    context.Context
	end     context.CancelFunc
	sending sync.WaitGroup // each Send
	running sync.WaitGroup // the goroutines that they start
	closing sync.Once

	mu    sync.Mutex
	state state
}

// state is what the transport has learnt of its server.
type state struct {
	version     string   // the revision agreed on, or last used with success
	modern      bool     // whether that revision is
	session     string   // legacy Streamable HTTP only
	listening   bool     // the GET stream has an owner
	noStream    bool     // that owner has given up
	deferred    bool     // a reply has been expected on the GET stream
	endpoint    *url.URL // where to POST, on HTTP+SSE only
	namedOrigin string   // the origin that the server gave that endpoint
	lost        bool     // the receiver has been told that the transport has ended
	// header follows from the rest. It is not changed once made.
	header http.Header
}

func (t *transport) current() state {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.state
}

// update changes the state, and returns it as it was.
func (t *transport) update(change func(*state)) state {
	t.mu.Lock()
	defer t.mu.Unlock()
	old := t.state
	change(&t.state)
	t.state.header = t.state.sessionHeader()
	return old
}

func (t *transport) Streams() bool { return !t.onlySSE && t.current().endpoint == nil }

func (t *transport) Stateless() bool { return t.Streams() && t.current().session == "" }

func (t *transport) Send(ctx context.Context, m *jsonrpc.Message, header http.Header) error {
	t.mu.Lock()
	now, open := t.state, !t.state.lost && t.life.Err() == nil
	if open {
		t.sending.Add(1)
		defer t.sending.Done()
	}
	t.mu.Unlock()
	if !open {
		return t.errorf(core.ServerUnavailable, "has no open connection")
	}

	version := m.Params.Get("_meta").Get(mcp.MetaVersion).Text()
	if version == "" && now.modern && m.Method != initialize {
		version = now.version // a notification has no _meta of its own
	}
	var reply *jsonrpc.Message
	var err error
	switch {
	case t.onlySSE || now.endpoint != nil:
		return t.sendSSE(ctx, m)
	case m.Method == initialize:
		reply, err = t.initialize(ctx, m)
	case version >= mcp.Modern:
		reply, err = t.sendModern(ctx, m, header, version)
	default:
		reply, err = t.sendLegacy(ctx, m)
	}
	if reply != nil {
		t.receiver.Receive(reply, m.ID)
		if now.session != "" && reply.Error != nil && noSession.Match(reply.Error) {
			t.checkSession(ctx)
		}
	}
	return err
}

// lose tells the receiver, once, that the transport is of no more use.
func (t *transport) lose(err error) {
	if old := t.update(func(s *state) { s.lost = true }); !old.lost && t.life.Err() == nil {
		t.receiver.Closed(err)
	}
}

func (t *transport) Close() {
	t.closing.Do(func() {
		if t.current().lost {
			timer := time.AfterFunc(lostGrace, t.end)
			t.sending.Wait()
			timer.Stop()
		}
		t.mu.Lock()
		t.end()
		t.mu.Unlock()
		t.sending.Wait()
		t.running.Wait()
		t.endSession()
		t.wire.CloseIdleConnections()
	})
}
