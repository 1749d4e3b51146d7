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
)

// Send makes a poll. Unless that fails, it also returns the life of the connection that answered.
type Send func() (core.Result, context.Context, error)

// Source is whom a server takes a poll to come from. Readers of one source share their events.
type Source struct {
	// Account is equal for polls that may move the same position.
	Account any
	// Session tells apart the sessions of one account. Each may have a position and events of its own,
	// so none is given another's events. It gets a gap in their place.
	Session any
}

// Table has the readers of all servers. It outlasts a reload, which may restart a server.
type Table struct {
	mu        sync.Mutex
	positions map[positionKey]*position
	pollers   fair.Shares
	room      room
}

type positionKey struct {
	account any
	// subject is a hash of the event's name and arguments.
	subject [sha256.Size]byte
}

// position is how far an account has read on a server. It lasts while it has feeds.
type position struct {
	feeds map[any]*feed
	// moves counts the polls that took events, or may have.
	moves int
}

type feedKey struct {
	positionKey
	session any
}

// feed is the polls of one source. It lasts while it has readers.
type feed struct {
	key feedKey
	// moves is the position's count, as of the last answer.
	moves int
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
	// stop ends the wait for the end of its stream or session.
	stop func() bool
}

// New returns an empty table. What waits in it counts against the budget.
func New(budget core.QueueBudget) *Table {
	return &Table{positions: map[positionKey]*position{}, room: room{budget: budget, queues: map[*queue]bool{}}}
}

// Close forgets every reader.
func (t *Table) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range t.positions {
		for _, f := range p.feeds {
			for who, r := range f.readers {
				t.forget(f, who, r)
			}
		}
	}
}

func keysOf(from Source, req *core.Request) (feedKey, readerKey) {
	arguments := req.Params.Get("arguments")
	if !arguments.Stated() {
		arguments = rawjson.EmptyObject
	}
	subject := rawjson.Array(rawjson.String(req.Name()), rawjson.Canonical(arguments))
	who := readerKey{principal: req.Caller.Principal, session: req.Session, stream: req.PollFor}
	if req.PollFor == nil && req.LaterRound {
		who.forwarded = req.Caller.RequestID
	}
	return feedKey{positionKey{from.Account, sha256.Sum256(subject)}, from.Session}, who
}

// Poll serves a poll. One with a cursor counts too, since a type that has none ignores it.
func (t *Table) Poll(ctx context.Context, from Source, req *core.Request, send Send) (core.Result, error) {
	key, who := keysOf(from, req)
	if f, r, answers := t.find(key, who, !req.Params.Get("cursor").Stated()); f != nil {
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
	p, f := t.feed(key)
	switch {
	case err == nil && !result.Body.Get("cursor").Stated() && result.Body.Get("events").IsArray():
		result.Body = t.share(p, f, who, result.Body, conn)
	case err == nil: // the type has cursors
		t.forget(f, who, f.readers[who])
	case core.AsError(err).MayHaveRun && core.RPCCode(err) != mcp.CodeInvalidParams:
		p.moves++
		f.moves++
		for _, r := range f.readers {
			r.add([]rawjson.Value{gap})
		}
	}
	return result, err
}

// feed returns a key's position and feed. Those that are new stay out of the table until a reader joins.
func (t *Table) feed(key feedKey) (*position, *feed) {
	p := t.positions[key.positionKey]
	if p == nil {
		p = new(position)
	}
	f := p.feeds[key.session]
	if f == nil {
		f = &feed{key: key, moves: p.moves}
	}
	return p, f
}

// find returns a feed and its count of answers, if the type is known to have no cursors.
// The reader is nil if it is new and may not join, or there is no room for it.
func (t *Table) find(key feedKey, who readerKey, mayJoin bool) (_ *feed, _ *reader, answers int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	p, f := t.feed(key)
	switch {
	case len(f.readers) == 0:
		return nil, nil, 0
	case !mayJoin && f.readers[who] == nil:
		return f, nil, 0
	}
	return f, t.join(p, f, who), f.answers
}

// waiting returns a reply from what others' polls have brought, or nil if the server is to be asked.
func (t *Table) waiting(f *feed, r *reader, answers int, req *core.Request) rawjson.Object {
	t.mu.Lock()
	defer t.mu.Unlock()
	if r == nil || !r.hasEvents() && f.answers == answers {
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
func (t *Table) share(p *position, f *feed, who readerKey, reply rawjson.Object, conn context.Context) rawjson.Object {
	f.answers++
	f.nextPollMs = slices.Clone(reply.Get("nextPollMs"))
	lost := f.answeredBy(conn) || reply.Get("truncated").IsTrue() || f.moves != p.moves
	for range reply.Get("events").Elements() {
		p.moves++
		break
	}
	f.moves = p.moves
	r := t.join(p, f, who)
	if r == nil || len(f.readers) > 1 {
		var news []rawjson.Value
		if lost {
			news = append(news, gap)
		}
		for event := range reply.Get("events").Elements() {
			news = append(news, slices.Clone(event))
		}
		t.tellOthers(f, who, news)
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

func (t *Table) tellOthers(f *feed, who readerKey, news []rawjson.Value) {
	if len(news) == 0 {
		return
	}
	for other, r := range f.readers {
		if other != who {
			r.add(news)
		}
	}
	for other := range f.readers {
		t.room.spareStreams(other.principal)
	}
}

// join returns a reader, which it adds if need be, or nil if there is no room. The caller holds t.mu.
func (t *Table) join(p *position, f *feed, who readerKey) *reader {
	lifetime := pollerLifetime + mcp.Interval(f.nextPollMs, 0)
	if r := f.readers[who]; r != nil {
		if r.expiry != nil {
			r.expiry.Reset(lifetime)
		}
		return r
	}
	if who.stream == nil && !t.pollers.Take(who.principal, 1, maxPollers) {
		return nil
	}
	r := &reader{queue: queue{room: &t.room, principal: who.principal}}
	forget := func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.forget(f, who, r)
	}
	life := who.stream
	if life == nil {
		r.expiry, life = time.AfterFunc(lifetime, forget), context.Background()
		if who.session != nil {
			life = who.session.Life
		}
	}
	r.stop = context.AfterFunc(life, forget)
	if p.feeds == nil {
		p.feeds = map[any]*feed{}
	}
	if f.readers == nil {
		f.readers, f.turn = map[readerKey]*reader{}, make(chan struct{}, 1)
	}
	t.positions[f.key.positionKey], p.feeds[f.key.session], f.readers[who] = p, f, r
	return r
}

// forget removes a reader, unless it is gone already. The caller holds t.mu.
func (t *Table) forget(f *feed, who readerKey, r *reader) {
	if r == nil || f.readers[who] != r {
		return
	}
	r.stop()
	r.clear()
	if r.expiry != nil {
		r.expiry.Stop()
		t.pollers.Add(who.principal, -1)
	}
	delete(f.readers, who)
	p := t.positions[f.key.positionKey]
	if len(f.readers) == 0 {
		delete(p.feeds, f.key.session)
	}
	if len(p.feeds) == 0 {
		delete(t.positions, f.key.positionKey)
	}
}
