package sessions

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/store"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

const (
	// A replica looks every checkEvery whether a session that is in use is still its own. It may have been
	// cut off, and taken for gone.
	checkEvery = 5 * time.Second
	// locateTimeout is how long a request waits to learn where its session is.
	locateTimeout = 250 * time.Millisecond
)

var (
	errUnknown = core.Errorf(core.SessionNotFound, "the session has ended or is not known; initialize again")
	errMoved   = core.Errorf(core.ShuttingDown, "the session has just moved to another replica; send the request again")
)

// Resume returns a host's session with the front's part of its record, and takes it up if this replica does not
// have it open. The session must be the caller's, and for that server.
func (t *Table) Resume(ctx context.Context, who *core.Caller, id, server string) (_ *core.Session, host rawjson.Value, idleTimeout time.Duration, _ error) {
	// One at a time, so that a record which was read before the session's end cannot open it again.
	found, err, _ := t.resuming.Do(string(rawjson.Strings([]string{id, who.Principal, server})), func() (any, error) {
		return t.resume(context.WithoutCancel(ctx), who, id, server)
	})
	if err != nil {
		return nil, nil, 0, err
	}
	s := found.(*session)
	s.writing.Lock()
	defer s.writing.Unlock()
	return &s.Session, rawjson.Value(s.record.Host), s.timeout, nil
}

func (t *Table) resume(ctx context.Context, who *core.Caller, id, server string) (*session, error) {
	t.mu.Lock()
	s, ending := t.sessions[id], t.ending[id] != nil
	t.mu.Unlock()
	switch {
	case s != nil && s.kept.Load() && s.principal == who.Principal && s.server == server:
		return s, nil
	case s != nil, ending:
		return nil, errUnknown
	}
	r, _, err := t.readFor(ctx, who, id)
	switch {
	case err != nil:
		return nil, err
	case r.Server != server:
		return nil, errUnknown
	case t.isElsewhere(r):
		return nil, errMoved
	}
	s = t.newSession(&core.Request{
		Caller: who, Server: server, Capabilities: mcp.ParseCapabilities(rawjson.Value(r.Capabilities)), ClientInfo: rawjson.Value(r.ClientInfo),
		Params: rawjson.Object{rawjson.M("concurrent", rawjson.True), rawjson.M("renew", rawjson.True), rawjson.M("host", rawjson.String(mcp.HostOnHTTP))},
	})
	s.id, s.record, s.lost, s.resumed = id, *r, slices.Clone(r.Stateful), true
	s.kept.Store(true)
	s.stored.Store(true)
	if err := t.add(s); err != nil {
		return nil, err
	}
	t.leave(s)
	return s, nil
}

// readFor returns the record of a caller's session, if that is open.
func (t *Table) readFor(ctx context.Context, who *core.Caller, id string) (*record, store.Record, error) {
	r, stored, err := t.read(ctx, id)
	switch {
	case err != nil && t.SharedStore: // a client that is told 404 gives the session up
		t.Log.Warn("a session could not be looked up", "error", err)
		return nil, stored, core.Errorf(core.StoreUnavailable, "the session cannot be looked up just now; send the request again")
	case r == nil || r.Closed || r.Principal != who.Principal:
		return nil, stored, errUnknown
	}
	return r, stored, nil
}

// Has reports whether a session is open on this replica.
func (t *Table) Has(id string) bool { return t.find(id) != nil }

// Locate returns the address of the replica that holds a host's session, or "" for this one. Known is
// false if only the session's id can tell.
func (t *Table) Locate(ctx context.Context, who *core.Caller, id string) (replica string, known bool) {
	t.mu.Lock()
	s := t.sessions[id]
	trusted := s != nil && time.Since(s.checked) < checkEvery
	if s != nil && !trusted {
		s.checked = time.Now()
	}
	t.mu.Unlock()
	if trusted {
		return "", true
	}
	ctx, cancel := context.WithTimeout(ctx, locateTimeout)
	defer cancel()
	r, _, _ := t.read(ctx, id) // without the store, a session is where it was
	if s != nil {
		t.yield(s, r)
	}
	if t.isElsewhere(r) && r.Principal == who.Principal {
		return r.Replica, true
	}
	return "", s != nil || r != nil
}

// Adopt makes this replica the holder of a host's session whose replica is gone, for [Table.Resume] to take
// up. If another has come first, it returns that one's address.
func (t *Table) Adopt(ctx context.Context, who *core.Caller, id, gone string) (replica string, _ error) {
	for {
		r, stored, err := t.readFor(ctx, who, id)
		switch {
		case err != nil:
			return "", err
		case !t.isElsewhere(r):
			return "", nil
		case r.Replica != gone:
			return r.Replica, nil
		}
		r.Replica = t.Address
		err = t.replace(ctx, id, stored, r.text(), t.Limits().SessionIdleTimeout)
		if err != nil && !errors.Is(err, store.ErrChanged) {
			t.Log.Warn("a session could not be taken up", "error", err)
			return "", core.Errorf(core.StoreUnavailable, "the session cannot be taken up just now; send the request again")
		}
	}
}
