package events

import (
	"context"
	"slices"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// maxBatch is the most events that one poll asks for.
const maxBatch = 1000

// poll asks the server for events until that fails, and sends them as its stream would.
func (f *follower) poll(ctx context.Context) error {
	for open := false; ; {
		req := f.request(mcp.PollEvents)
		req.Params = req.Params.Without("heartbeatMs").With("maxEvents", rawjson.Int(f.batch))
		req.LaterRound = true // the rate limit has counted the stream
		from := f.cursor
		result, err := f.polls.Handle(ctx, req)
		f.note(result, err)
		switch {
		case core.Is(err, core.ReplyTooLarge) && f.batch > 1:
			f.batch /= 10
			if from == nil && f.begun { // the server has moved on
				f.activate(f.active(nil, true))
			}
			continue
		case err != nil:
			return err
		case !result.Body.Get("events").IsArray():
			return core.Errorf(core.BadServerReply, "the reply to %s has no list of events", mcp.PollEvents).Ran()
		}
		f.failures = 0
		count, err := f.deliver(ctx, result.Body, open)
		if err != nil {
			return err
		}
		open = true
		// A server that says it has more and gets nowhere must not keep the bridge spinning.
		progressed := string(f.cursor) != string(from) || f.cursor == nil && count > 0
		if result.Body.Get("hasMore").IsTrue() && progressed {
			continue
		}
		if err := f.idle(ctx, interval(result.Body.Get("nextPollMs"), shortestWait)); err != nil {
			return err
		}
	}
}

// deliver passes on a poll's result, and returns how many events it had. Its cursor stands after
// all of them, so each but the last gets the cursor that the poll began at.
func (f *follower) deliver(ctx context.Context, page rawjson.Object, open bool) (int, error) {
	events := slices.Collect(page.Get("events").Elements())
	events = slices.DeleteFunc(events, func(v rawjson.Value) bool { return !v.IsObject() })
	from, to := f.cursor, cursorOf(page)
	if len(events) == 0 || to == nil {
		from = to
	}
	if truncated := page.Get("truncated").IsTrue(); !open || truncated || to == nil && f.cursor != nil {
		f.activate(f.active(from, truncated))
	}
	for i, event := range events {
		if i == len(events)-1 {
			from = to
		}
		f.advance(mcp.NoteEvent, event.Object().With("cursor", orNull(from)))
		if f.req.Backlog.Full() {
			if err := f.req.Backlog.AwaitRoom(ctx, f.heartbeat); err != nil {
				return 0, err
			}
		}
	}
	if string(to) != string(f.cursor) {
		f.beat(to)
	}
	return len(events), nil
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
