package events_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/middleware/events"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

func object(format string, args ...any) rawjson.Object {
	v, err := rawjson.Clean(fmt.Appendf(nil, format, args...))
	if err != nil {
		panic(err)
	}
	return v.Object()
}

// step is what the server does with one request.
type step func(context.Context, *core.Request) (core.Result, error)

func fails(reason core.Reason) step {
	return func(context.Context, *core.Request) (core.Result, error) {
		return core.Result{}, core.Errorf(reason, "no")
	}
}

func refuses(code int) step {
	return func(context.Context, *core.Request) (core.Result, error) {
		return core.Result{}, core.FromServer(object(`{"code":%d,"message":"no"}`, code).JSON(), "")
	}
}

func page(text string) step {
	return func(context.Context, *core.Request) (core.Result, error) {
		return core.Result{Body: object("%s", text)}, nil
	}
}

func hangs(ctx context.Context, _ *core.Request) (core.Result, error) {
	<-ctx.Done()
	return core.Result{}, core.Ended(ctx)
}

// pushes sends notifications, each written as "KIND PARAMS", and ends as then does.
func pushes(then step, notes ...string) step {
	return func(ctx context.Context, req *core.Request) (core.Result, error) {
		for _, note := range notes {
			kind, params, _ := strings.Cut(note, " ")
			req.Send("notifications/events/"+kind, object("%s", params))
		}
		return then(ctx, req)
	}
}

func follow(server core.HandlerFunc, req *core.Request, send func(core.Notification) error) error {
	req.Caller, req.Method, req.Paced = new(core.Caller), mcp.StreamEvents, true
	_, err := core.Stream(context.Background(), events.New(server)(server), req, send)
	return err
}

func outline(n core.Notification) string {
	kind := strings.TrimPrefix(n.Method, "notifications/events/")
	if n.Params.Get("truncated").IsTrue() {
		kind = "gap"
	}
	return strings.TrimSuffix(kind+n.Params.Get("eventId").Text()+"@"+n.Params.Get("cursor").Text(), "@")
}

func TestScripts(t *testing.T) {
	noPush, died, closes := refuses(mcp.CodeUnsupported), fails(core.ServerDied), page(`{}`)
	const a, b = `{"eventId":"A"}`, `{"eventId":"B"}`
	for name, c := range map[string]struct {
		params   string
		pushOnly bool
		// Once the script has run out, the caller is denied.
		script []step
		// asked has each request's method, cursor, other limits and the whole second that it came in.
		asked, told string
		ends        core.Reason
	}{
		"a stream goes on from its cursor": {
			params: `{"cursor":"0"}`,
			script: []step{pushes(died, `active {"cursor":"0"}`, `event {"eventId":"A","cursor":"1"}`), died, pushes(closes, `active {"cursor":"1"}`)},
			asked:  "stream@0 stream@1 stream@1 stream@1", told: "active@0 eventA@1 error error active@1 error",
		},
		"an interruption with no cursor is a gap": {
			script: []step{pushes(died, `active {"cursor":null}`, "event "+a), pushes(fails(core.PermissionDenied), `active {"cursor":null}`)},
			asked:  "stream stream", told: "active eventA error gap",
		},
		"a server's own failure ends with its next message": {
			script: []step{pushes(fails(core.PermissionDenied), `active {"cursor":"0"}`, "error {}", "error {}", `heartbeat {"cursor":"0"}`, `heartbeat {"cursor":"0"}`)},
			asked:  "stream", told: "active@0 error error active@0 heartbeat@0 heartbeat@0",
		},
		"and with no cursor is a gap": {
			script: []step{pushes(fails(core.PermissionDenied), `active {"cursor":null}`, "error {}", "event "+a)},
			asked:  "stream", told: "active error gap eventA",
		},
		"but a host gets only what the server said": {
			pushOnly: true, script: []step{pushes(fails(core.PermissionDenied), `active {"cursor":null}`, "error {}", "event "+a)},
			asked: "stream", told: "active error eventA",
		},
		"a cursor that the server has no use for is a gap": {
			params: `{"cursor":"0"}`, script: []step{pushes(fails(core.PermissionDenied), `active {"cursor":null}`)},
			asked: "stream@0", told: "gap",
		},
		"a stream with no confirmation still starts with one": {
			params: `{"cursor":"0"}`, script: []step{pushes(fails(core.PermissionDenied), `event {"eventId":"A","cursor":"1"}`)},
			asked: "stream@0", told: "active@0 eventA@1",
		},
		"a silent stream is opened again, and the oldest event wanted stays the same": {
			params: `{"cursor":"0","maxAgeMs":1000}`, script: []step{pushes(hangs, `active {"cursor":"0","heartbeatMs":5000}`)},
			asked: "stream@0,age=1s stream@0,age=16s,at=15s", told: "active@0 error",
		},
		"a failure at the start is the caller's": {
			script: []step{fails(core.ServerUnavailable)}, asked: "stream", ends: core.ServerUnavailable,
		},
		"a termination is final, whatever its code": {
			script: []step{pushes(hangs, `active {"cursor":"0"}`, `terminated {"error":{"code":-32026}}`)},
			asked:  "stream", told: "active@0 terminated", ends: core.ServerError,
		},
		"push only neither polls": {
			pushOnly: true, script: []step{noPush}, asked: "stream", ends: core.ServerError,
		},
		"nor outlasts a failure": {
			pushOnly: true, script: []step{pushes(died, `active {"cursor":"0"}`)}, asked: "stream", told: "active@0", ends: core.ServerDied,
		},
		"only a page's last event has its cursor": {
			params: `{"cursor":"0"}`,
			script: []step{noPush, page(`{"events":[` + a + `,` + b + `],"cursor":"2","hasMore":true,"truncated":true}`), page(`{"events":[],"cursor":"3"}`)},
			asked:  "stream@0 poll@0 poll@2 poll@3,at=1s", told: "gap@0 eventA@0 eventB@2 heartbeat@3",
		},
		"polls wait as the server says, with heartbeats between": {
			params: `{"heartbeatMs":2000}`, script: []step{refuses(-32014), page(`{"events":[],"cursor":"0","nextPollMs":5000}`)},
			asked: "stream poll poll@0,at=5s", told: "active@0 heartbeat@0 heartbeat@0",
		},
		"a server that gets nowhere is not polled in a loop": {
			params: `{"cursor":"0"}`, script: []step{noPush, page(`{"events":[],"cursor":"0","hasMore":true,"nextPollMs":0}`)},
			asked: "stream@0 poll@0 poll@0,at=1s", told: "active@0",
		},
		"a poll that loses the cursor is a gap": {
			params: `{"cursor":"0"}`, script: []step{noPush, page(`{"events":[` + a + `],"cursor":"1","hasMore":true}`), page(`{"events":[` + b + `]}`)},
			asked: "stream@0 poll@0 poll@1 poll,at=1s", told: "active@0 eventA@1 gap eventB",
		},
		"polls outlast a failure, and ask for less after a large reply": {
			params: `{"cursor":"0"}`,
			script: []step{noPush, page(`{"events":[` + a + `],"cursor":"1","hasMore":true}`), refuses(mcp.CodeInternal), fails(core.ReplyTooLarge), page(`{"events":[],"cursor":"1"}`)},
			asked:  "stream@0 poll@0 poll@1 poll@1 poll@1,max=100 poll@1,max=100,at=1s", told: "active@0 eventA@1 error active@1",
		},
		"a polled event that cannot be read is a gap": {
			params: `{"cursor":"0"}`, script: []step{noPush, page(`{"events":["A",` + b + `],"cursor":"2"}`)},
			asked: "stream@0 poll@0 poll@2,at=1s", told: "gap@0 eventB@2",
		},
		"a reply with no events is no quiet poll": {
			script: []step{noPush, page(`{"cursor":"9"}`)}, asked: "stream poll", ends: core.BadServerReply,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var asked, told []string
				start, script := time.Now(), append(c.script, fails(core.PermissionDenied))
				server := func(ctx context.Context, req *core.Request) (core.Result, error) {
					asked = append(asked, describe(req, time.Since(start)))
					return script[len(asked)-1](ctx, req)
				}
				req := &core.Request{Options: core.Options{PushOnly: c.pushOnly}}
				if c.params != "" {
					req.Params = object("%s", c.params)
				}
				err := follow(server, req, func(n core.Notification) error {
					told = append(told, outline(n))
					return nil
				})
				if c.ends == "" {
					c.ends = core.PermissionDenied
				}
				if strings.Join(asked, " ") != c.asked || strings.Join(told, " ") != c.told || !core.Is(err, c.ends) {
					t.Errorf("asked %q\ntold %q\nand ended with %v", asked, told, err)
				}
			})
		})
	}
}

func describe(req *core.Request, at time.Duration) string {
	text := strings.TrimSuffix(strings.TrimPrefix(req.Method, "events/")+"@"+req.Params.Get("cursor").Text(), "@")
	if age, ok := req.Params.Get("maxAgeMs").Int(); ok {
		text += fmt.Sprintf(",age=%ds", age/1000)
	}
	if most, ok := req.Params.Get("maxEvents").Int(); ok && most != 1000 {
		text += fmt.Sprintf(",max=%d", most)
	}
	if at >= time.Second {
		text += fmt.Sprint(",at=", at.Truncate(time.Second))
	}
	return text
}

// flood pushes the events after the cursor without a pause. Its cursor moves once for each batch.
func flood(total, batch int, padding string) core.HandlerFunc {
	return func(ctx context.Context, req *core.Request) (core.Result, error) {
		var from int
		_, _ = fmt.Sscan(req.Params.Get("cursor").Text(), &from)
		req.Send(mcp.NoteEventsActive, object(`{"cursor":"%d"}`, from))
		for n := from + 1; n <= total && ctx.Err() == nil; n++ {
			req.Send(mcp.NoteEvent, object(`{"eventId":"%d","cursor":"%d","padding":"%s"}`, n, n/batch*batch, padding))
		}
		if ctx.Err() != nil {
			return hangs(ctx, req)
		}
		return fails(core.PermissionDenied)(ctx, req)
	}
}

func TestAReaderThatLagsGetsEachEventOnce(t *testing.T) {
	for padding, total := range map[string]int{"": 3 * core.MaxQueuedEvents, strings.Repeat("x", 10_000): 5000} {
		synctest.Test(t, func(t *testing.T) {
			var others []string
			seen := 0
			err := follow(flood(total, 100, padding), new(core.Request), func(n core.Notification) error {
				time.Sleep(time.Second) // of the bubble's clock
				if n.Params.Get("eventId").Is(fmt.Sprint(seen + 1)) {
					seen++
				} else {
					others = append(others, outline(n))
				}
				return nil
			})
			if seen != total || !slices.Equal(others, []string{"active@0"}) || !core.Is(err, core.PermissionDenied) {
				t.Errorf("got %d of %d events, %d other messages, and %v", seen, total, len(others), err)
			}
		})
	}
}

func TestASlowReaderIsEnded(t *testing.T) {
	const total = 2 * core.MaxQueuedEvents
	for name, c := range map[string]struct {
		batch int
		after time.Duration
	}{"when it has read nothing for a heartbeat": {1, 30 * time.Second}, "at once if the stream cannot be paused": {2 * total, 0}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start, ended, sent := time.Now(), make(chan time.Duration, 1), 0
				server := flood(total, c.batch, "")
				observed := core.HandlerFunc(func(ctx context.Context, req *core.Request) (core.Result, error) {
					defer func() { ended <- time.Since(start) }()
					return events.New(server)(server).Handle(ctx, req)
				})
				req := &core.Request{Caller: new(core.Caller), Method: mcp.StreamEvents, Options: core.Options{Paced: true}}
				_, err := core.Stream(t.Context(), observed, req, func(core.Notification) error {
					time.Sleep(time.Hour)
					sent++
					return nil
				})
				if after := <-ended; after != c.after || sent > 1 || !core.Is(err, core.SlowReader) {
					t.Errorf("it ended after %v and %d messages, with %v", after, sent, err)
				}
			})
		})
	}
}
