package backend

import (
	"regexp"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/jsonrpc"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

var eventMethod = regexp.MustCompile(`"notifications\\?/events\\?/`)

// Skipped tells r of a notification that could not be read, if it may have been an event.
// Text is what was kept of it, or nil. Related is as for [Receiver.Receive].
func Skipped(r Receiver, text []byte, related rawjson.Value) {
	if text == nil || eventMethod.Match(text) {
		r.Receive(&jsonrpc.Message{Method: mcp.NoteSkipped}, related)
	}
}
