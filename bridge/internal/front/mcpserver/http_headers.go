package mcpserver

import (
	"context"
	"net/http"
	"strings"
	"sync"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/mcpheader"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// checkHeaders makes sure that a modern request's headers say what its body does, since
// a proxy in front of the bridge may have acted on them.
func (f *Front) checkHeaders(ctx context.Context, header http.Header, req *core.Request) error {
	mismatch := func(name string) error {
		return protocolError(mcp.CodeHeaderMismatch, "the "+name+" header is missing, or differs from the body")
	}
	for name, values := range header {
		if len(values) > 1 && strings.HasPrefix(name, "Mcp-") {
			return protocolError(mcp.CodeHeaderMismatch, "the "+name+" header is repeated")
		}
	}
	if header.Get(mcpheader.Version) == "" {
		return mismatch(mcpheader.Version)
	}
	if header.Get(mcpheader.Method) != req.Method {
		return mismatch(mcpheader.Method)
	}
	method := mcp.Of(req.Method)
	if method.Is(mcp.NameHeader) {
		if name, err := mcpheader.Decode(header.Get(mcpheader.Name)); err != nil || name != req.Name() {
			return mismatch(mcpheader.Name)
		}
	}
	if !method.Is(mcp.ArgumentHeaders) {
		return nil
	}
	found, err := f.Handler.Handle(ctx, req.Lookup(method.About.Get(), rawjson.M("name", req.Params.Get("name"))))
	if err != nil {
		return nil //nolint:nilerr // the call itself will say what is wrong, if anything is
	}
	if err := mcpheader.Check(header, f.headers.of(found.List.Items[0]), req.Params.Get("arguments")); err != nil {
		return protocolError(mcp.CodeHeaderMismatch, err.Error())
	}
	return nil
}

const maxCachedTools = 4096

// headerCache remembers which arguments each tool mirrors in headers.
type headerCache struct {
	mu     sync.Mutex
	byHash map[[2]uint64][]mcpheader.Param
}

func (c *headerCache) of(tool core.Item) []mcpheader.Param {
	c.mu.Lock()
	defer c.mu.Unlock()
	params, known := c.byHash[tool.Hash]
	if !known {
		if c.byHash == nil || len(c.byHash) >= maxCachedTools {
			c.byHash = map[[2]uint64][]mcpheader.Param{}
		}
		params, _ = mcpheader.Params(tool.JSON.Get("inputSchema")) // clients mirror nothing for an invalid annotation
		c.byHash[tool.Hash] = params
	}
	return params
}
