package httpmcp

import (
	"bytes"
	"regexp"
	"slices"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/backend"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/jsonrpc"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// skip deals with an event that cannot be delivered, of which the two ends are known.
// It returns why if that fails the request whose stream it is.
func (t *transport) skip(head, tail []byte, own rawjson.Value, why *core.Error) error {
	id, hasMethod := envelope(head, tail)
	switch {
	case own != nil && (id != nil || why.Reason == core.ReplyTooLarge && !hasMethod):
		return why
	case id != nil && !hasMethod:
		t.receiver.Unreadable(id, why)
	default:
		t.log.Warn("skipped a message from a server", "server", t.name, "error", why)
		backend.Skipped(t.receiver, slices.Concat(head, tail), own)
	}
	return nil
}

// The TypeScript SDK writes the id after the result.
var lastID = regexp.MustCompile(`[,{]\s*"id"\s*:\s*(-?\d+|"[\w.:/-]*")\s*(,\s*"jsonrpc"\s*:\s*"2\.0"\s*)?}\s*$`)

// envelope finds a message's id, and whether it has a method, from its two ends.
func envelope(head, tail []byte) (id rawjson.Value, hasMethod bool) {
	found := jsonrpc.Sniff(head)
	const enough = 256
	if match := lastID.FindSubmatch(tail[max(0, len(tail)-enough):]); found.ID == nil && match != nil {
		found.ID, _ = rawjson.Clean(bytes.Clone(match[1]))
	}
	return found.ID, found.HasMethod
}
