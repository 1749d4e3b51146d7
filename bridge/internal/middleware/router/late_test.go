package router

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// holding is a server with one resource.
func holding(f *fake) core.Handler {
	return core.HandlerFunc(func(ctx context.Context, req *core.Request) (core.Result, error) {
		if req.Method == mcp.ReadResource && !req.Params.Get("uri").Is(f.lists) {
			return core.Result{}, core.Errorf(core.ResourceNotFound, "no such resource")
		}
		return f.Handle(ctx, req)
	})
}

func TestAResourceIsNotSaidToBeMissingWhileAServerStarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, starting := New(), newFake("test://b", false)
		r.Set([]core.Server{
			{Name: "a", Handler: holding(newFake("test://a", true)), Describe: describe},
			{Name: "b", Handler: holding(starting), Describe: describe},
		}, func(*core.Caller, string) bool { return true })
		read := func(uri string) error {
			req := &core.Request{Caller: new(core.Caller), Merged: true, Method: mcp.ReadResource}
			_, err := r.Handle(t.Context(), req.WithParam("uri", rawjson.String(uri)))
			return err
		}
		if err := read("test://b"); !core.Is(err, core.ServerUnavailable) || !strings.Contains(err.Error(), `"b"`) {
			t.Errorf("a resource of the server that starts: %v", err)
		}
		if err := read("test://a"); err != nil {
			t.Errorf("a resource of the other server: %v", err)
		}

		close(starting.up)
		time.Sleep(directoryLifetime) // of the bubble's clock
		if err := read("test://b"); err != nil {
			t.Errorf("once it has started: %v", err)
		}
		if err := read("test://none"); !core.Is(err, core.ResourceNotFound) {
			t.Errorf("a resource of no server: %v", err)
		}
	})
}

func TestASessionsSubscriptionWaitsForItsProcessToStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, server := New(), newFake("test://b", true)
		slow := core.HandlerFunc(func(ctx context.Context, req *core.Request) (core.Result, error) {
			if req.Method == mcp.Listen {
				time.Sleep(2 * listTimeout) // of the bubble's clock
			}
			return server.Handle(ctx, req)
		})
		r.Set([]core.Server{
			{Name: "a", Handler: newFake("test://a", true), Describe: describe},
			{Name: "b", Handler: slow, Describe: describe},
		}, func(*core.Caller, string) bool { return true })
		ctx, leave := context.WithCancel(t.Context())
		defer leave()
		req := &core.Request{Caller: new(core.Caller), Merged: true, Method: mcp.Listen, Params: mcp.Filter{URIs: []string{"test://b"}}.Params()}
		req.Session = &core.Session{Life: t.Context()}
		var agreed []string
		req.Notify = func(n core.Notification) {
			if n.Method == mcp.NoteAcknowledged {
				agreed = mcp.FilterOf(n.Params).URIs
				leave()
			}
		}
		if _, err := r.Handle(ctx, req); len(agreed) != 1 {
			t.Errorf("it agreed to %q, and ended with %v", agreed, err)
		}
	})
}

func TestAWatchOutlastsAReloadThatItHearsOfLate(t *testing.T) {
	for reason, want := range map[core.Reason]int{core.ServerUnavailable: 2, core.SessionLost: 1} {
		r, rounds := New(), 0
		set(r, nil, nil)
		err := r.acrossReloads(t.Context(), func(ctx context.Context, fail context.CancelCauseFunc, _ *table) error {
			fail(core.Errorf(reason, "its server says so first"))
			if rounds++; rounds == 1 {
				set(r, nil, nil)
			}
			return core.Ended(ctx)
		})
		if rounds != want || !core.Is(err, reason) {
			t.Errorf("%s: %d rounds, want %d; it ended with %v", reason, rounds, want, err)
		}
	}
}
