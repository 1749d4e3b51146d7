package mcpserver

import (
	"context"
	"hash/crc32"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/jsonrpc"
)

// checksum adds one page of a list to the sum of those before it. It is the same in every process.
// [core.Revision] would miss a new prefix, since an item's hash is from before it gets one.
func checksum(before int64, page []core.Item) int64 {
	sum := uint32(before)
	for _, item := range page {
		sum = crc32.Update(sum, crc32.IEEETable, item.JSON)
	}
	return int64(sum)
}

// noteTools remembers a page of tools that the client is given.
func (c *legacyClient) noteTools(ctx context.Context, m *jsonrpc.Message, page core.Result) {
	c.mu.Lock()
	last := c.listed
	if m.Params.Get("cursor").Text() == "" {
		c.listed = 0
	}
	c.listed = checksum(c.listed, page.List.Items)
	changed := c.listed != last
	c.mu.Unlock()
	if changed && page.Body.Get("nextCursor").Text() == "" {
		c.keep(ctx)
	}
}

// forgetTools notes that a list has failed, which may leave the client with no tools.
func (c *legacyClient) forgetTools(ctx context.Context) {
	c.mu.Lock()
	changed := c.listed >= 0
	c.listed = -1
	c.mu.Unlock()
	if changed {
		c.keep(ctx)
	}
}

// knowsTools reports whether the client has been given its tools as they are now.
func (c *legacyClient) knowsTools(ctx context.Context, t target) bool {
	c.mu.Lock()
	listed := c.listed
	c.mu.Unlock()
	if listed < 0 {
		return false
	}
	lookup := t.request(mcp.ListTools)
	lookup.Internal = true
	tools, err := core.Items(ctx, c.h, lookup, core.MaxPages)
	return err == nil && checksum(0, tools) == listed
}
