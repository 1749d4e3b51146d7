// Package polls gives every reader all events of a type that has no cursors.
//
// For such a type the server keeps the position itself: one for each account, name and arguments.
// Each poll moves it, so readers that reach the server as one account would take each other's events.
// Here a poll's events are also kept for the other readers, and each loss that can be seen is a gap.
package polls

import (
	"context"
	"crypto/sha256"
	"slices"
	"sync"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/fair"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

const (
	// maxPollers bounds the readers that are no streams. Streams have a bound of their own.
	maxPollers = 10_000
	// pollerLifetime is how long one is remembered after its next poll was due.
	pollerLifetime = 5 * time.Minute
	longestWait    = 24 * time.Hour
)

// Send makes a poll. Unless that fails, it also returns the life of the connection that answered.
type Send func() (core.Result, context.Context, error)

// Table has the readers of all servers. It outlasts a reload, which may restart a server.
type Table struct {
	budget core.QueueBudget

	mu      sync.Mutex
	feeds   map[feedKey]*feed
	pollers fair.Shares
}

type feedKey struct {
	account any
	// subject is a hash of the event's name and arguments.
	subject [sha256.Size]byte
}

// feed is one position on a server. It lasts while it has readers.
type feed struct {
	key feedKey
	// turn lets one poll out at a time, which keeps the events in order.
	turn    chan struct{}
	readers map[readerKey]*reader
	// answers counts the server's answers, and nextPollMs is from the last of them.
	answers    int
	nextPollMs rawjson.Value
	// conns are the connections that have answered. The position ends with them.
	conns []context.Context
}

type readerKey struct {
	principal string
	session   *core.Session
	stream    context.Context
	// forwarded is the request id of a stream that another replica serves.
	forwarded string
}

type reader struct {
	queue
	// expiry is nil for a stream, which is forgotten when it ends.
	expiry *time.Timer
	stop   func() bool
}

// New returns an empty table. What waits in it counts against the budget.
func New(budget core.QueueBudget) *Table { return &Table{budget: budget, feeds: map[feedKey]*feed{}} }

// Close forgets every reader.
func (t *Table) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, f := range t.feeds {
		for who, r := range f.readers {
			t.forget(f, who, r)
		}
	}
}

func keysOf(account any, req *core.Request) (feedKey, readerKey) {
	arguments := req.Params.Get("arguments")
	if !arguments.Stated() {
		arguments = rawjson.EmptyObject
	}
	subject := rawjson.Array(rawjson.String(req.Name()), rawjson.Canonical(arguments))
	who := readerKey{principal: req.Caller.Principal, session: req.Session, stream: req.PollFor}
	if req.PollFor == nil && req.LaterRound {
		who.forwarded = req.Caller.RequestID
	}
	return feedKey{account, sha256.Sum256(subject)}, who
}

// Poll serves a poll that has no cursor. Account must be equal for just those requests that
// the server cannot tell apart.
func (t *Table) Poll(ctx context.Context, account any, req *core.Request, send Send) (core.Result, error) {
	key, who := keysOf(account, req)
	if f, r, answers := t.find(key, who); r != nil {
		select {
		case f.turn <- struct{}{}:
			defer func() { <-f.turn }()
		case <-ctx.Done():
			return core.Result{}, core.EndedWhile(ctx, "it waited for another poll of the same events")
		}
		if body := t.waiting(f, r, answers, req); body != nil {
			return core.Result{Body: body}, nil
		}
	}
	result, conn, err := send()
	t.mu.Lock()
	defer t.mu.Unlock()
	f := t.feeds[key]
	switch {
	case err == nil && !result.Body.Get("cursor").Stated() && result.Body.Get("events").IsArray():
		result.Body = t.share(key, who, result.Body, conn)
	case f == nil:
	case err == nil: // the type has cursors after all
		t.forget(f, who, f.readers[who])
	case core.AsError(err).MayHaveRun && core.RPCCode(err) != mcp.CodeInvalidParams:
		f.tellOthers(who, []rawjson.Value{gap})
	}
	return result, err
}

// find returns a reader's feed and its count of answers, if the type is known to have no cursors.
func (t *Table) find(key feedKey, who readerKey) (_ *feed, _ *reader, answers int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	f := t.feeds[key]
	if f == nil {
		return nil, nil, 0
	}
	return f, t.join(f, who), f.answers
}

// waiting returns a reply from what others' polls have brought, or nil if the server is to be asked.
func (t *Table) waiting(f *feed, r *reader, answers int, req *core.Request) rawjson.Object {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !r.hasEvents() && f.answers == answers {
		return nil
	}
	most, _ := req.Params.Get("maxEvents").Int()
	truncated, events := r.takeGap(), r.take(int(most))
	return rawjson.Object{
		rawjson.M("events", rawjson.Array(events...)), rawjson.M("cursor", rawjson.Null),
		rawjson.M("truncated", rawjson.Bool(truncated)), rawjson.M("hasMore", rawjson.Bool(len(events) > 0)),
	}.With("nextPollMs", f.nextPollMs)
}

// share keeps a reply's events for the other readers, and returns the reply with any gap that its own has.
func (t *Table) share(key feedKey, who readerKey, reply rawjson.Object, conn context.Context) rawjson.Object {
	f := t.feeds[key]
	if f == nil {
		f = &feed{key: key, turn: make(chan struct{}, 1), readers: map[readerKey]*reader{}}
	}
	f.answers++
	f.nextPollMs = slices.Clone(reply.Get("nextPollMs"))
	lost := f.answeredBy(conn) || reply.Get("truncated").IsTrue()
	r := t.join(f, who)
	if r == nil || len(f.readers) > 1 {
		var news []rawjson.Value
		if lost {
			news = append(news, gap)
		}
		for event := range reply.Get("events").Elements() {
			news = append(news, slices.Clone(event))
		}
		f.tellOthers(who, news)
	}
	// A reader that there is no room for may lose its next events to another.
	if r == nil || r.takeGap() || lost {
		return reply.With("truncated", rawjson.True)
	}
	return reply
}

// answeredBy notes a connection, and reports whether one that answered before has ended since.
func (f *feed) answeredBy(conn context.Context) (ended bool) {
	before := len(f.conns)
	f.conns = slices.DeleteFunc(f.conns, func(life context.Context) bool { return life.Err() != nil })
	ended = len(f.conns) < before
	if !slices.Contains(f.conns, conn) {
		f.conns = append(f.conns, conn)
	}
	return ended
}

func (f *feed) tellOthers(who readerKey, news []rawjson.Value) {
	if len(news) == 0 {
		return
	}
	for other, r := range f.readers {
		if other != who {
			r.add(news)
		}
	}
}

// join returns a reader, which it adds if need be, or nil if there is no room. The caller holds t.mu.
func (t *Table) join(f *feed, who readerKey) *reader {
	ms, _ := f.nextPollMs.Int()
	lifetime := pollerLifetime + time.Duration(min(max(ms, 0), longestWait.Milliseconds()))*time.Millisecond
	if r := f.readers[who]; r != nil {
		if r.expiry != nil {
			r.expiry.Reset(lifetime)
		}
		return r
	}
	if who.stream == nil && !t.pollers.Take(who.principal, 1, maxPollers) {
		return nil
	}
	r := &reader{queue: queue{budget: t.budget, principal: who.principal}}
	forget := func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.forget(f, who, r)
	}
	if who.stream != nil {
		r.stop = context.AfterFunc(who.stream, forget)
	} else {
		r.expiry = time.AfterFunc(lifetime, forget)
		r.stop = r.expiry.Stop
	}
	t.feeds[f.key], f.readers[who] = f, r
	return r
}

// forget removes a reader, unless it is gone already. The caller holds t.mu.
func (t *Table) forget(f *feed, who readerKey, r *reader) {
	if r == nil || f.readers[who] != r {
		return
	}
	r.stop()
	r.close()
	if who.stream == nil {
		t.pollers.Add(who.principal, -1)
	}
	delete(f.readers, who)
	if len(f.readers) == 0 {
		delete(t.feeds, f.key)
	}
}
