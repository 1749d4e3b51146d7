package events

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// missedHeartbeats is how many a stream may miss before it counts as dead.
const missedHeartbeats = 3

// errPaused ends a server's stream for a reader that has fallen behind. MCP has no way to hold
// a stream back, and on stdio it shares a pipe with other callers' replies.
var errPaused = errors.New("the stream waits for its reader")

// termination is the error with which a server has ended a subscription for good.
type termination struct{ cause *core.Error }

func (t termination) Error() string { return t.cause.Error() }
func (t termination) Unwrap() error { return t.cause }

// pushed is one events/stream request to the server.
type pushed struct {
	*follower
	cancel context.CancelCauseFunc

	mu sync.Mutex
	// open says that the server has confirmed the stream, and ended why the bridge has left it.
	open  bool
	ended error
	// watchdog ends the stream after so much silence.
	watchdog *time.Timer
	silence  time.Duration
}

// push passes on the server's own stream until it ends.
func (f *follower) push(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	p := &pushed{follower: f, cancel: cancel, silence: missedHeartbeats * max(f.heartbeat, defaultHeartbeat)}
	p.watchdog = time.AfterFunc(p.silence, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.end(core.Errorf(core.ServerDied, "the server sent no event or heartbeat for %v", p.silence))
	})
	defer p.watchdog.Stop()
	req := f.request(mcp.StreamEvents)
	req.Notify = p.receive
	result, err := f.streams.Handle(ctx, req)

	p.mu.Lock()
	defer p.mu.Unlock()
	f.note(result, err)
	// A rule that ends the stream says so as a server would, but its error has the bridge's own reason.
	if p.ended != nil && !core.Is(err, core.PermissionDenied) {
		return p.ended
	}
	return err
}

func (p *pushed) end(why error) {
	if p.ended == nil {
		p.ended = why
		p.cancel(core.Errorf(core.Cancelled, "%v", why))
	}
}

// confirm says for the server that its stream is in place.
func (p *pushed) confirm(truncated bool) {
	p.open = true
	p.activate(p.active(p.cursor, truncated).With("heartbeatMs", rawjson.Int(p.silence.Milliseconds()/missedHeartbeats)))
}

func (p *pushed) receive(n core.Notification) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended != nil {
		return // it comes again after the cursor
	}
	p.routed.Server = n.Server
	switch n.Method {
	case mcp.NoteEventsActive:
		p.open = true
		p.silence = missedHeartbeats * interval(n.Params.Get("heartbeatMs"), defaultHeartbeat)
		p.activate(n.Params)
	case mcp.NoteEvent, mcp.NoteEventsHeartbeat:
		if !p.open || p.interrupted { // the server has left out its confirmation, or has recovered
			p.confirm(false)
		}
		// Only a cursor that has just moved is known to stand after all that was passed on.
		if moved := p.advance(n.Method, n.Params); moved && p.req.Backlog.Full() {
			p.end(errPaused)
		}
	case mcp.NoteSkipped:
		p.confirm(true)
	case mcp.NoteEventsError:
		p.send(n.Method, n.Params)
		p.interrupted = !p.req.PushOnly // a host reads the server's messages itself
	case mcp.NoteEventsTerminated:
		p.send(n.Method, n.Params)
		if !p.req.PushOnly { // or else the stream's own outcome follows
			p.end(termination{core.FromServer(n.Params.Get("error"), "")})
		}
	}
	p.watchdog.Reset(p.silence)
}
