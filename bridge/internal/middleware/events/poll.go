package events

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// maxBatch is the most events that one poll asks for.
const maxBatch = 1000

// smallPage is the size below which the next poll may ask for twice as many events.
const smallPage = 32 << 10

// poll asks the server for events until that fails, and sends them as its stream would.
func (f *follower) poll(ctx context.Context) error {
	for open := false; ; {
		p, err := f.fetch(ctx)
		if err == nil {
			err = f.deliver(p, open)
		}
		if (core.Is(err, core.ReplyTooLarge) || errors.Is(err, core.ErrNoQueueRoom)) && f.batch > 1 {
			f.batch = max(f.batch/10, 1)
			if f.cursor == nil && f.begun { // the server has moved on
				f.activate(f.active(nil, true))
			}
			continue
		}
		if err != nil {
			return err
		}
		open, f.failures = true, 0
		// One large event must not slow the stream for good. With no cursor, a reply that is too large is a gap.
		if p.hasMore && p.size < smallPage && f.cursor != nil {
			f.batch = min(2*f.batch, maxBatch)
		}
		if f.req.Backlog.Full() {
			if err := f.req.Backlog.AwaitRoom(ctx, f.heartbeat); err != nil {
				return err
			}
		}
		if !p.hasMore {
			if err := f.idle(ctx, p.wait); err != nil {
				return err
			}
		}
	}
}

// page is a poll's result. It shares no memory with the reply, which nothing counts any more.
type page struct {
	// events each have their cursor. From stands before them, and to after them.
	events   []rawjson.Object
	from, to rawjson.Value
	// size is that of the events together.
	size               int
	truncated, hasMore bool
	wait               time.Duration
}

// fetch polls once. The reply's cursor stands after all its events, so each but the last gets
// the cursor that the poll began at.
func (f *follower) fetch(ctx context.Context) (*page, error) {
	req := f.request(mcp.PollEvents)
	req.Params = req.Params.Without("heartbeatMs").With("maxEvents", rawjson.Int(f.batch))
	req.LaterRound = true // the rate limit has counted the stream
	req.PollFor = ctx
	result, err := f.polls.Handle(ctx, req)
	f.note(result, err)
	if err != nil {
		return nil, err
	}
	reply := result.Body
	if !reply.Get("events").IsArray() {
		return nil, core.Errorf(core.BadServerReply, "the reply to %s has no list of events", mcp.PollEvents).Ran()
	}
	listed := slices.Collect(reply.Get("events").Elements())
	events := slices.DeleteFunc(listed, func(v rawjson.Value) bool { return !v.IsObject() })
	p := &page{
		from: f.cursor, to: cursorOf(reply), wait: interval(reply.Get("nextPollMs"), shortestWait),
		truncated: reply.Get("truncated").IsTrue() || len(events) < len(listed),
	}
	if len(events) == 0 || p.to == nil {
		p.from = p.to
	}
	for i, event := range events {
		cursor := p.from
		if i == len(events)-1 {
			cursor = p.to
		}
		params := slices.Clone(event).Object().With("cursor", orNull(cursor))
		p.events = append(p.events, params)
		p.size += params.Size()
	}
	// A server that says it has more and gets nowhere must not keep the bridge spinning.
	progressed := string(p.to) != string(f.cursor) || p.to == nil && len(events) > 0
	p.hasMore = progressed && reply.Get("hasMore").IsTrue()
	return p, nil
}

// deliver passes on all of a page's events, or none.
func (f *follower) deliver(p *page, open bool) error {
	events := p.events
	p.events = nil // from here on only the backlog keeps them
	if !open || p.truncated || p.to == nil && f.cursor != nil {
		f.activate(f.active(p.from, p.truncated))
	}
	if !f.req.Backlog.Reserve(p.size) {
		return core.ErrNoQueueRoom
	}
	for _, event := range events {
		f.advance(mcp.NoteEvent, event)
	}
	if string(p.to) != string(f.cursor) {
		f.beat(p.to)
	}
	return nil
}

func (f *follower) beat(cursor rawjson.Value) {
	f.advance(mcp.NoteEventsHeartbeat, rawjson.Object{rawjson.M("cursor", orNull(cursor))})
}

// idle waits for the next poll, and sends the heartbeats that fall due meanwhile.
func (f *follower) idle(ctx context.Context, wait time.Duration) error {
	for next := time.Now().Add(wait); ; f.beat(f.cursor) {
		due := f.lastSent.Add(f.heartbeat)
		if due.After(next) {
			return core.Sleep(ctx, time.Until(next))
		}
		if err := core.Sleep(ctx, time.Until(due)); err != nil {
			return err
		}
	}
}
