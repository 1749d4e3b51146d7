package router

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
)

// retryList is how long a watcher waits to read a list again that could not be read.
const retryList = 2 * time.Second

// watcher turns "the list may have changed" into what changed. It reads lists as its own
// caller, so it sees what that caller may, and holds the catalog's lists without a copy.
// At rest it has one goroutine for each server.
type watcher struct {
	req *core.Request

	mu sync.Mutex
	// lists and missing are how things stand; sent and sentMissing what the caller knows.
	lists, sent map[string][]core.Item
	missing     map[string]*core.Error
	sentMissing []string
	begun       bool
	awaited     int
	present     func(core.Item) core.Item
}

func (r *Router) watchTools(ctx context.Context, req *core.Request) error {
	w := &watcher{req: req, lists: map[string][]core.Item{}, missing: map[string]*core.Error{}}
	return r.acrossReloads(ctx, w.serve)
}

func (w *watcher) serve(ctx context.Context, fail context.CancelCauseFunc, t *table) error {
	servers, sole, err := t.selected(w.req)
	if err != nil {
		return err
	}
	gone := func(name string) bool {
		return !slices.ContainsFunc(servers, func(s *route) bool { return s.Name == name })
	}
	w.mu.Lock()
	// A list that has not been sent yet was read under rules that may no longer hold.
	maps.DeleteFunc(w.lists, func(name string, _ []core.Item) bool { return gone(name) || !w.begun })
	maps.DeleteFunc(w.missing, func(name string, _ *core.Error) bool { return gone(name) })
	w.awaited, w.present = len(servers), func(item core.Item) core.Item { return item }
	if t.merges(w.req) {
		w.present = func(item core.Item) core.Item {
			return t.presentItem(mcp.Of(mcp.ListTools), item, t.presenter(ctx, w.req, directoryLifetime))
		}
	}
	w.publish()
	w.mu.Unlock()

	if sole {
		fail(w.follow(ctx, servers[0], fail))
		return core.Ended(ctx)
	}
	var group sync.WaitGroup
	for _, s := range servers {
		group.Go(func() { fail(w.follow(ctx, s, nil)) })
	}
	if core.Sleep(ctx, listTimeout) == nil {
		w.mu.Lock()
		for _, s := range servers {
			if _, listed := w.lists[s.Name]; !listed && w.missing[s.Name] == nil {
				w.missing[s.Name] = core.Errorf(core.ServerUnavailable, "server %q is starting or slow", s.Name)
			}
		}
		w.awaited = 0
		w.publish()
		w.mu.Unlock()
	}
	<-ctx.Done()
	group.Wait()
	return core.Ended(ctx)
}

// follow reads a server's list whenever its catalog says so. If failFirst is set, a list
// that cannot be read at the start ends the watch.
func (w *watcher) follow(ctx context.Context, s *route, failFirst context.CancelCauseFunc) error {
	ctx, cancel := context.WithCancel(ctx)
	var readers sync.WaitGroup
	defer readers.Wait()
	defer cancel()
	var mu sync.Mutex
	reading, counted := false, false
	told := make(chan struct{}, 1)
	read := func() {
		for ctx.Err() == nil {
			mu.Lock()
			if len(told) == 0 {
				reading = false
				mu.Unlock()
				return
			}
			<-told
			mu.Unlock()
			for !w.read(ctx, s, &counted, failFirst) && ctx.Err() == nil {
				select {
				case <-told:
				case <-time.After(retryList):
				case <-ctx.Done():
				}
			}
		}
	}
	req := w.req.Lookup(mcp.FollowTools)
	req.Notify = func(core.Notification) {
		mu.Lock()
		defer mu.Unlock()
		select {
		case told <- struct{}{}:
		default:
		}
		if !reading {
			reading = true
			readers.Go(read)
		}
	}
	_, err := s.serve(ctx, req)
	return err
}

// read reports whether it could read the list. A server that is lost keeps the tools that
// it last had, and is named as missing.
func (w *watcher) read(ctx context.Context, s *route, counted *bool, failFirst context.CancelCauseFunc) bool {
	result, err := s.serve(ctx, w.req.Lookup(mcp.ListTools))
	if unsupported(err) {
		result, err = core.Result{List: new(core.List)}, nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case ctx.Err() != nil:
		return false
	case err == nil:
		w.lists[s.Name] = result.List.Items
		delete(w.missing, s.Name)
	case failFirst != nil && (!w.begun || core.Is(err, core.SessionLost)):
		failFirst(err)
		return false
	default:
		w.missing[s.Name] = core.AsError(err)
	}
	if !*counted {
		*counted = true
		w.awaited--
	}
	w.publish()
	return err == nil
}

// publish sends whatever the caller does not know yet.
func (w *watcher) publish() {
	if !w.begun && w.awaited > 0 {
		return
	}
	whole := core.Change{Revision: core.Revision(slices.Collect(maps.Values(w.lists))...)}
	missing := slices.Sorted(maps.Keys(w.missing))
	for _, name := range missing {
		whole.Missing = append(whole.Missing, core.Missing{Server: name, Err: w.missing[name]})
	}
	if w.begun || !w.req.Params.Get("revision").Is(whole.Revision) {
		whole.Snapshot = !w.begun
		names := slices.AppendSeq(slices.Collect(maps.Keys(w.lists)), maps.Keys(w.sent))
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			diff(&whole, w.sent[name], w.lists[name])
		}
	}
	if w.begun && len(whole.Added)+len(whole.Changed)+len(whole.Removed) == 0 && slices.Equal(missing, w.sentMissing) {
		return
	}
	w.begun, w.sent, w.sentMissing = true, maps.Clone(w.lists), missing
	for part := range inParts(whole, w.present) {
		w.req.Notify(core.Notification{Server: w.req.Server, Method: mcp.NoteToolsDelta, Change: part})
	}
}
