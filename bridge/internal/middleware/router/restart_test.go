package router

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// restarting is a server as its pool shows it: each new process acknowledges the open subscriptions.
type restarting struct {
	mu sync.Mutex
	// tool is its one tool, or "" while it is down.
	tool      string
	listeners []*core.Request
	// replaced fails the open subscriptions, as a pool does that a reload has stopped.
	replaced chan struct{}
}

func (s *restarting) Handle(ctx context.Context, req *core.Request) (core.Result, error) {
	s.mu.Lock()
	tool := s.tool
	if req.Method == mcp.Listen {
		s.listeners = append(s.listeners, req)
	}
	s.mu.Unlock()
	switch {
	case req.Method == mcp.Listen:
		if tool != "" {
			req.Send(mcp.NoteAcknowledged, req.Params)
		}
		select {
		case <-ctx.Done():
			return core.Result{}, core.Ended(ctx)
		case <-s.replaced:
			return core.Result{}, core.Errorf(core.ServerUnavailable, "it has been stopped")
		}
	case tool == "":
		return core.Result{}, core.Errorf(core.ServerUnavailable, "it is down")
	}
	item := core.Item{Name: tool, JSON: rawjson.Obj(rawjson.M("name", rawjson.String(tool)))}
	item.Hash = core.HashItem(req.Server, item.JSON)
	return core.Result{List: &core.List{Items: []core.Item{item}}}, nil
}

func (s *restarting) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tool = ""
}

func (s *restarting) start(tool string) {
	s.mu.Lock()
	s.tool = tool
	listeners := slices.Clone(s.listeners)
	s.mu.Unlock()
	for _, req := range listeners {
		req.Send(mcp.NoteAcknowledged, req.Params)
	}
}

func TestWhatASubscriberIsToldOfARestart(t *testing.T) {
	const tools, prompts = mcp.NoteToolsChanged, mcp.NotePromptsChanged
	load := func(r *Router, s *restarting) {
		r.Set([]core.Server{{Name: "a", Handler: s, Describe: describe}}, func(*core.Caller, string) bool { return true })
		synctest.Wait()
	}
	for name, test := range map[string]struct {
		meanwhile func(context.Context, *Router, *restarting)
		tool      string
		want      []string
	}{
		"the same tools": {func(context.Context, *Router, *restarting) {}, "old", []string{prompts}},
		"other tools":    {func(context.Context, *Router, *restarting) {}, "new", []string{prompts, tools}},
		"a list has failed": {func(ctx context.Context, r *Router, _ *restarting) {
			_, _ = r.Handle(ctx, &core.Request{Caller: new(core.Caller), Server: "a", Method: mcp.ListTools})
		}, "old", []string{prompts, tools}},
		"a caller has given up its list": {func(ctx context.Context, r *Router, _ *restarting) {
			ctx, cancel := context.WithCancel(ctx)
			cancel()
			_, _ = r.Handle(ctx, &core.Request{Caller: new(core.Caller), Server: "a", Method: mcp.ListTools})
		}, "old", []string{prompts}},
		"a reload starts it slowly": {func(_ context.Context, r *Router, s *restarting) {
			for range 2 {
				load(r, s)
				s.replaced <- struct{}{} // the one that has waited longest
				time.Sleep(2 * listTimeout)
			}
		}, "old", []string{prompts}},
		"and with other tools": {func(_ context.Context, r *Router, s *restarting) {
			load(r, s)
			time.Sleep(2 * listTimeout)
		}, "new", []string{prompts, tools}},
		"a reload is under way": {func(_ context.Context, r *Router, s *restarting) {
			load(r, s)
		}, "old", []string{prompts}},
		"the last process sent a notice": {func(_ context.Context, _ *Router, s *restarting) {
			s.listeners[0].Send(tools, nil)
		}, "new", []string{prompts, tools, tools}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, server, notes := New(), &restarting{tool: "old", replaced: make(chan struct{})}, make(chan string, 16)
				load(r, server)
				req := &core.Request{Caller: new(core.Caller), Server: "a", Method: mcp.Listen, Params: mcp.Filter{Tools: true, Prompts: true}.Params()}
				req.Notify = func(n core.Notification) { notes <- n.Method }
				go func() { _, _ = r.Handle(t.Context(), req) }()
				time.Sleep(time.Minute) // of the bubble's clock
				if first := <-notes; first != mcp.NoteAcknowledged {
					t.Fatalf("first came %s", first)
				}

				server.stop()
				test.meanwhile(t.Context(), r, server)
				server.start(test.tool)
				time.Sleep(time.Minute)
				var got []string
				for len(notes) > 0 {
					got = append(got, <-notes)
				}
				if slices.Sort(got); !slices.Equal(got, test.want) {
					t.Errorf("got %q, want %q", got, test.want)
				}
			})
		})
	}
}
