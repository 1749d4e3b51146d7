package mcpserver

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/jsonrpc"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

func TestAClientThatComesBackIsNotToldOfToolsThatItHas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tools := func(name string) []core.Item { return []core.Item{{JSON: rawjson.String(name)}} }
		var now atomic.Value
		now.Store("listed")
		var told []string
		server := core.HandlerFunc(func(_ context.Context, req *core.Request) (core.Result, error) {
			if req.Method == mcp.ListTools {
				return core.Result{List: &core.List{Items: tools(now.Load().(string))}}, nil
			}
			req.Send(mcp.NoteAcknowledged, mcp.Filter{Tools: true}.Params())
			for _, name := range []string{"listed", "other", "listed"} { // the first is a server that was slow to start
				now.Store(name)
				req.Send(mcp.NoteToolsChanged, nil)
				synctest.Wait()
			}
			return core.Result{}, nil
		})
		c := &legacyClient{session: &session{h: server}, listed: checksum(0, tools("listed"))}
		c.watched.Store(true)
		c.setIdle(func(*jsonrpc.Message) error {
			told = append(told, now.Load().(string))
			return nil
		})
		if err := c.watch(t.Context(), target{caller: new(core.Caller)}, func() {}); err != nil {
			t.Fatal(err)
		}
		if want := []string{"other", "listed"}; !slices.Equal(told, want) {
			t.Errorf("it was told of %q, want %q", told, want)
		}
	})
}
