package httpmcp

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/codec/jsonrpc"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/codec/mcpheader"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/rawjson"
)

// Bounds on the lists that the transport reads for itself. A call goes ahead without.
const (
	maxTools    = 100_000
	maxPages    = 1000
	listTimeout = 10 * time.Second
)

// toolHeaders remembers which arguments of each tool are mirrored in headers.
type toolHeaders struct {
	turn    chan struct{} // held while the list is fetched
	fetches atomic.Int64  // how many fetches have ended
	lastID  atomic.Int64

	mu    sync.Mutex
	tools map[string]tool
}

type tool struct {
	params  []mcpheader.Param
	invalid error
}

func newToolHeaders() *toolHeaders {
	return &toolHeaders{turn: make(chan struct{}, 1), tools: make(map[string]tool)}
}

func (h *toolHeaders) get(name string) (tool, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	found, ok := h.tools[name]
	return found, ok
}

// put returns what it replaces.
func (h *toolHeaders) put(name string, found tool) tool {
	h.mu.Lock()
	defer h.mu.Unlock()
	old, known := h.tools[name]
	if !known && len(h.tools) >= maxTools {
		clear(h.tools) // a refused call brings back what is needed
	}
	h.tools[name] = found
	return old
}

// learn notes the tools in a page of the list, and returns it without invalid ones.
func (t *transport) learn(page rawjson.Object) rawjson.Object {
	var valid []rawjson.Value
	dropped := false
	for item := range page.Get("tools").Elements() {
		name := item.Get("name").Text()
		params, err := mcpheader.Params(item.Get("inputSchema"))
		old := t.tools.put(name, tool{params, err})
		if err == nil {
			valid = append(valid, item)
		} else if dropped = true; old.invalid == nil {
			t.log.Warn("left out a tool with an invalid definition", "server", t.name, "tool", name, "error", err)
		}
	}
	if !dropped {
		return page
	}
	return page.With("tools", rawjson.Array(valid...))
}

// paramsOf returns the mirrored parameters of the tool that call names. A tool that
// the list does not have is taken to have none, until the server says otherwise.
func (t *transport) paramsOf(ctx context.Context, call *jsonrpc.Message, stale bool) ([]mcpheader.Param, error) {
	name, fetches := call.Params.Get("name").Text(), t.tools.fetches.Load()
	found, known := t.tools.get(name)
	if stale || found.invalid != nil || !known && fetches == 0 {
		select {
		case t.tools.turn <- struct{}{}:
			if t.tools.fetches.Load() == fetches && t.fetchTools(ctx, call.Params.Get("_meta")) {
				t.tools.fetches.Add(1)
			}
			<-t.tools.turn
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return nil, core.Ended(ctx)
		}
		found, _ = t.tools.get(name)
	}
	if found.invalid != nil {
		return nil, t.errorf(core.ToolNotFound, "defines the tool %q wrongly, so it is left out: %v", name, found.invalid)
	}
	return found.params, nil
}

// fetchTools reads the list as the caller with this _meta sees it, and reports
// whether the server had its chance to answer.
func (t *transport) fetchTools(ctx context.Context, meta rawjson.Value) bool {
	bounded, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	keep := func(key string) rawjson.Member { return rawjson.M(key, meta.Get(key)) }
	params := rawjson.Object{rawjson.M("_meta", rawjson.Obj(keep(core.MetaVersion), keep(core.MetaCapabilities), keep(core.MetaClientInfo)))}
	for seen := map[string]bool{}; len(seen) < maxPages; {
		id := rawjson.String("headers-" + strconv.FormatInt(t.tools.lastID.Add(1), 10))
		list := &jsonrpc.Message{ID: id, Method: core.ListTools, Params: params}
		reply, err := t.sendModern(bounded, list, meta.Get(core.MetaVersion).Text())
		if err != nil {
			return ctx.Err() == nil && !core.Is(err, core.ServerUnavailable)
		}
		next := reply.Result.Get("nextCursor")
		if !next.IsString() || seen[next.Text()] {
			break
		}
		seen[next.Text()] = true
		params = params.With("cursor", next)
	}
	return true
}
