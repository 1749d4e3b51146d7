package events_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/middleware/events"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/budget"
)

// pages can only be polled, and has as many events as it is asked for, up to a total.
func pages(total int, padding string) core.HandlerFunc {
	return func(ctx context.Context, req *core.Request) (core.Result, error) {
		if req.Method == mcp.StreamEvents {
			return refuses(mcp.CodeUnsupported)(ctx, req)
		}
		var n int
		_, _ = fmt.Sscan(req.Params.Get("cursor").Text(), &n)
		if n == total {
			return fails(core.PermissionDenied)(ctx, req)
		}
		var listed []string
		for most, _ := req.Params.Get("maxEvents").Int(); n < total && len(listed) < int(most); {
			n++
			listed = append(listed, fmt.Sprintf(`{"eventId":"%d","padding":"%s"}`, n, padding))
		}
		return page(fmt.Sprintf(`{"events":[%s],"cursor":"%d","hasMore":true}`, strings.Join(listed, ","), n))(ctx, req)
	}
}

func TestUnreadStreamsKeepToTheirPrincipalsShare(t *testing.T) {
	const limit, total, unread = 4 << 20, 300, 20
	padding := strings.Repeat("x", 10_000)
	for name, c := range map[string]struct {
		unread, read core.HandlerFunc
		most         int
	}{
		"pushed":                                {flood(total, 1, padding), flood(total, 1, padding), limit / 2},
		"with a cursor that rarely moves":       {flood(total, 100, padding), flood(total, 1, padding), limit / 2},
		"polled":                                {pages(total/2, padding), pages(total, padding), limit / 2},
		"with one page that takes all the room": {pages(total, padding), pages(total, padding), limit},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				shared := budget.New(limit, limit)
				stream := func(principal string, server core.Handler, send func(core.Notification) error) error {
					counted := core.HandlerFunc(func(ctx context.Context, req *core.Request) (core.Result, error) {
						req.Backlog.CountIn(shared, principal)
						return events.New(server)(server).Handle(ctx, req)
					})
					req := &core.Request{Caller: new(core.Caller), Method: mcp.StreamEvents, Params: object(`{"cursor":"0"}`)}
					req.Paced = true
					_, err := core.Stream(t.Context(), counted, req, send)
					return err
				}
				var streams sync.WaitGroup
				for range unread {
					streams.Go(func() {
						_ = stream("idle", c.unread, func(core.Notification) error {
							time.Sleep(time.Hour)
							return nil
						})
					})
					synctest.Wait()
				}
				if used := shared.Used(); used < limit/8 || used > c.most {
					t.Errorf("the unread streams count %d bytes of %d", used, limit)
				}
				seen := 0
				err := stream("busy", c.read, func(n core.Notification) error {
					time.Sleep(time.Millisecond)
					if n.Params.Get("eventId").Is(fmt.Sprint(seen + 1)) {
						seen++
					} else if outline(n) != "active@0" {
						t.Errorf("after event %d came %s", seen, outline(n))
					}
					return nil
				})
				if seen != total {
					t.Errorf("another principal got %d of %d events, and %v", seen, total, err)
				}
				if streams.Wait(); shared.Used() != 0 {
					t.Errorf("%d bytes still count", shared.Used())
				}
			})
		})
	}
}

func TestPollsGrowAgainAfterALargeEvent(t *testing.T) {
	const total = 2000
	polls, serve := 0, pages(total, "")
	err := follow(func(ctx context.Context, req *core.Request) (core.Result, error) {
		polls++
		if most, _ := req.Params.Get("maxEvents").Int(); most > 1 && req.Params.Get("cursor").Is("0") {
			return fails(core.ReplyTooLarge)(ctx, req)
		}
		return serve(ctx, req)
	}, &core.Request{Params: object(`{"cursor":"0"}`)}, func(core.Notification) error { return nil })
	if !core.Is(err, core.PermissionDenied) || polls > 30 {
		t.Errorf("%d events took %d polls, and ended with %v", total, polls, err)
	}
}
