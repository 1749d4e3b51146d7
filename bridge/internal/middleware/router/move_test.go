package router

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
)

func TestAMoveDuringAReloadChangesNoTools(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, server, session := New(), newFake("x", true), &core.Session{Life: t.Context()}
		slow := core.HandlerFunc(func(ctx context.Context, req *core.Request) (core.Result, error) {
			wait := time.Second // of the bubble's clock
			if req.Session == session {
				wait *= 2 // its own process starts after the shared one
			}
			if req.Method == mcp.ListTools {
				_ = core.Sleep(ctx, wait)
			}
			return server.Handle(ctx, req)
		})
		shared := func(*core.Request) core.View { return core.View{Shared: true} }
		load := func() {
			r.Set([]core.Server{
				{Name: "a", Handler: slow, Describe: describe, View: shared},
				{Name: "b", Handler: slow, Describe: describe, View: shared},
			}, func(*core.Caller, string) bool { return true })
			synctest.Wait()
		}
		load()
		notes := make(chan string, 16)
		req := &core.Request{Caller: new(core.Caller), Merged: true, Method: mcp.Listen, Params: mcp.Filter{Tools: true}.Params()}
		req.Session, req.Notify = session, func(n core.Notification) { notes <- n.Method }
		go func() { _, _ = r.Handle(t.Context(), req) }()
		<-notes // the acknowledgement

		load()
		for _, watch := range session.Watches.All() {
			watch.Move("b", func() {})
		}
		if time.Sleep(time.Minute); len(notes) > 0 {
			t.Errorf("it was told %s", <-notes)
		}
	})
}
