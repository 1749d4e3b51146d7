package pool

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/store"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/fair"
)

const (
	// maxCallerStates bounds the pairs of a caller and a server that are remembered. A principal that was
	// forgotten is told that its state is gone, as after a restart.
	maxCallerStates = 100_000
	// markLifetime is how long after a bridge's start the next one knows that a principal had state.
	markLifetime = 400 * 24 * time.Hour
	// tellingTime is how long the first call that meets a loss holds its error, so that the calls which
	// were sent with it fail too.
	tellingTime = 200 * time.Millisecond
)

var (
	errReplaced  = errors.New("a reload changed the server's config")
	errRestarted = errors.New("the bridge was restarted")
)

// States records which process holds each owner's state on each server, so that no loss goes
// unreported. It outlasts the pools that a reload puts in one another's place.
type States struct {
	// marks has a record for each principal that has had state, for the bridge's next run.
	marks *store.Store
	log   *slog.Logger
	// address is where the bridge listens. It tells a restart from another bridge with the same state directory.
	address atomic.Pointer[string]

	mu       sync.Mutex
	sessions map[*core.Session]map[string]*state // by server
	callers  *simplelru.LRU[stateKey, *state]
	// writes are the turns of calls that write, by server. A server's old and new processes share them.
	writes map[string]*fair.Semaphore
}

type stateKey struct{ server, principal, credentials string }

// state is one owner's state on one server.
type state struct {
	// process is the life of the link that holds it, or nil if there is none or its loss has been reported.
	process context.Context
	// conn is the life of that link's connection, which is first to end in a crash.
	conn context.Context
	// precious says that the server has state session.
	precious bool
	// earlier asks the store about an earlier run.
	earlier sync.Once
	// loss is the cause of the last loss, and told when its owner first heard of it. No call that began
	// before then can know of it.
	loss error
	told time.Time
}

// NewStates returns an empty record.
func NewStates(marks *store.Store, log *slog.Logger) *States {
	callers, _ := simplelru.NewLRU[stateKey, *state](maxCallerStates, nil) // it fails only for a size of 0
	return &States{marks: marks, log: log, sessions: map[*core.Session]map[string]*state{}, callers: callers, writes: map[string]*fair.Semaphore{}}
}

func (t *States) writeTurn(server string) *fair.Semaphore {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.writes[server] == nil {
		t.writes[server] = new(fair.Semaphore)
		t.writes[server].Resize(1)
	}
	return t.writes[server]
}

// SetAddress says where the bridge listens.
func (t *States) SetAddress(address string) { t.address.Store(&address) }

// of returns an owner's record, or with add a new one, or nil. The caller holds t.mu.
func (t *States) of(server string, o owner, add bool) *state {
	if o.session == nil {
		k := stateKey{server, o.principal, o.credentials}
		s, _ := t.callers.Get(k)
		if s == nil && add {
			s = new(state)
			t.callers.Add(k, s)
		}
		return s
	}
	s := t.sessions[o.session][server]
	if s != nil || !add {
		return s
	}
	if t.sessions[o.session] == nil {
		t.sessions[o.session] = map[string]*state{}
		context.AfterFunc(o.session.Life, func() {
			t.mu.Lock()
			defer t.mu.Unlock()
			delete(t.sessions, o.session)
		})
	}
	s = new(state)
	t.sessions[o.session][server] = s
	return s
}

// check returns an error if an owner's state was on another link than current, which may be nil. For a
// session that does not renew the loss is final. Any other owner is told, and then goes on afresh.
func (t *States) check(server string, o owner, current *link, isCall bool, began time.Time) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.of(server, o, false)
	gone := s != nil && s.process != nil && (current == nil || s.process != current.life)
	switch {
	case gone && o.session != nil && !o.session.Renew:
		return core.Errorf(core.SessionLost, "the session's state on server %q is gone: %v; create a new session", server, s.cause())
	case s == nil || !isCall:
		return nil
	case gone:
		s.process, s.loss, s.told = nil, s.cause(), time.Now().Add(tellingTime)
	}
	return s.untold(server, o, began)
}

// cause returns why the state's process has ended.
func (s *state) cause() error {
	cause := cmp.Or(context.Cause(s.process), context.Cause(s.conn))
	if cause == nil || errors.Is(cause, errClosed) {
		return errReplaced
	}
	return cause
}

// untold returns the error for a call that began before its owner could know of a loss, or else nil.
func (s *state) untold(server string, o owner, began time.Time) error {
	switch {
	case !began.Before(s.told):
		return nil
	case o.session != nil:
		return core.Errorf(core.SessionLost, "the session's state on server %q is gone: %v; the next call starts afresh", server, s.loss)
	}
	return core.Errorf(core.SessionLost, "this call did not run, since whatever server %q kept in memory for this caller is gone: %v; "+
		"the next call starts afresh (if the server keeps nothing in memory, set state: shared; if it writes a file, add concurrency: 1)", server, s.loss)
}

// awaitTelling returns once an owner may hear of its loss.
func (t *States) awaitTelling(server string, o owner) {
	var told time.Time
	t.mu.Lock()
	if s := t.of(server, o, false); s != nil {
		told = s.told
	}
	t.mu.Unlock()
	time.Sleep(time.Until(told))
}

// checkEarlierRun returns an error for the first calls of a principal or a host's session, if it had state before
// the bridge was restarted.
func (t *States) checkEarlierRun(ctx context.Context, server string, o owner, began time.Time) error {
	t.mu.Lock()
	s := t.of(server, o, true)
	t.mu.Unlock()
	s.earlier.Do(func() {
		if t.mark(context.WithoutCancel(ctx), server, o) {
			t.mu.Lock()
			defer t.mu.Unlock()
			s.loss, s.told = errRestarted, time.Now().Add(tellingTime)
		}
	})
	t.mu.Lock()
	defer t.mu.Unlock()
	return s.untold(server, o, began)
}

// mark notes that an owner has state, and reports whether an earlier run had noted that.
func (t *States) mark(ctx context.Context, server string, o owner) bool {
	if o.session != nil && o.session.NoteState != nil {
		return o.session.NoteState(ctx, server)
	}
	address := t.address.Load()
	if o.principal == "" || address == nil {
		return false
	}
	name := strings.Join([]string{"state", *address, server, o.principal, o.credentials}, "\x00")
	earlier, _ := t.marks.Get(ctx, name) // an error shows in the write
	if _, err := t.marks.Put(ctx, name, []byte{markVersion}, markLifetime); err != nil {
		t.log.Warn("after a restart, callers will not be told that their state on servers is gone; set stateDir to a directory that can be written", "error", err)
	}
	return earlier.Value != nil
}

// markVersion is all that a mark holds.
const markVersion = 1

// ran notes that a call has run on a link. Reported says that the call's own error tells of the link's end.
func (t *States) ran(server string, o owner, l *link, precious, reported bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.of(server, o, true)
	switch {
	case !reported, o.session != nil && !o.session.Renew:
		s.process, s.conn, s.precious = l.life, l.conn.Life(), precious
	case s.process == l.life:
		s.process, s.loss, s.told = nil, s.cause(), time.Now()
	}
}

// sessionsOn counts the sessions that have state on a link.
func (t *States) sessionsOn(server string, l *link) (count int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, states := range t.sessions {
		if s := states[server]; s != nil && s.process == l.life {
			count++
		}
	}
	return count
}

// KeepsState reports whether a session has state on a server with state session.
func (t *States) KeepsState(session *core.Session) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.sessions[session] {
		if s.precious && s.process != nil {
			return true
		}
	}
	return false
}
