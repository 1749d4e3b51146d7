package mcpserver

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// Sessions lets the sessions of legacy clients on HTTP outlast the replica that holds them.
type Sessions interface {
	// Keep stores a session, with what host returns.
	Keep(ctx context.Context, id string, host func() rawjson.Value)
	// Resume takes up a session that was stored.
	Resume(ctx context.Context, who *core.Caller, id, server string) (_ *core.Session, host rawjson.Value, idleTimeout time.Duration, _ error)
	// AwaitErased returns an error if a session has ended, but is still stored.
	AwaitErased(id string) error
}

var errUnknownSession = core.Errorf(core.SessionNotFound, "the session has ended or is not known; initialize again")

// stated returns what the client has stated once, and will not state again. Its members are part of a stored format.
func (c *legacyClient) stated() rawjson.Value {
	c.mu.Lock()
	defer c.mu.Unlock()
	return rawjson.Obj(
		rawjson.M("revision", rawjson.String(c.revision)),
		rawjson.M("tasks", rawjson.Bool(c.offersTasks)),
		rawjson.M("logLevel", rawjson.String(c.logLevel)),
		rawjson.M("listed", rawjson.Int(c.listed)),
		rawjson.M("subscriptions", rawjson.Strings(slices.Sorted(maps.Keys(c.subscriptions)))))
}

// keep stores what the client has stated, if its session can be taken up again.
func (c *legacyClient) keep(ctx context.Context) {
	if c.sessions != nil {
		c.sessions.Keep(ctx, c.target.caller.SessionID, c.stated)
	}
}

// resume takes up the session of a client that initialized before a restart, or on a replica that is gone.
func (f *Front) resume(ctx context.Context, t target, id string) (*httpClient, error) {
	if f.Sessions == nil {
		return nil, errUnknownSession
	}
	state, stated, idleTimeout, err := f.Sessions.Resume(ctx, t.caller, id, t.server)
	if err != nil {
		return nil, err
	}
	t.caller = t.caller.WithSession(id)
	legacy := f.newLegacyClient(&session{f.Handler, t, idleTimeout, state}, stated.Get("revision").Text())
	legacy.offersTasks, legacy.logLevel = stated.Get("tasks").IsTrue(), stated.Get("logLevel").Text()
	if listed, ok := stated.Get("listed").Int(); ok {
		legacy.listed = listed
	}
	legacy.watched.Store(true)
	// A late answer to a question of the earlier run must not fit a new one.
	legacy.lastAsked = 1<<20 + rand.Int64N(1<<30)
	c, err := f.register(legacy)
	if err != nil || c.legacyClient != legacy {
		return c, err
	}
	for uri := range stated.Get("subscriptions").Elements() {
		_, _, _ = c.startSubscription(t, uri.Text(), true) // it fails only if the session has ended
	}
	return c, nil
}
