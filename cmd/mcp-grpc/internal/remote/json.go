package remote

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/mcp-grpc/mcp-grpc/bridge/convert"
	"github.com/mcp-grpc/mcp-grpc/cmd/mcp-grpc/internal/console"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

type listItem interface {
	proto.Message
	GetServer() string
}

// itemsJSON returns the items of a list as MCP writes them, each with the member "server".
func itemsJSON[T listItem](items []T) ([]map[string]json.RawMessage, error) {
	list := make([]map[string]json.RawMessage, len(items))
	for i, item := range items {
		text, err := convert.ToJSON(item)
		if err == nil {
			err = json.Unmarshal(text, &list[i])
		}
		if err == nil {
			list[i]["server"], err = json.Marshal(item.GetServer())
		}
		if err != nil {
			return nil, fmt.Errorf("item %d of the list, from %q: %w", i+1, item.GetServer(), err)
		}
	}
	return list, nil
}

// printList prints a list as JSON, with its items under the given name.
func printList[T listItem](out io.Writer, name string, items []T, missing []*pb.MissingServer) error {
	list, err := itemsJSON(items)
	if err != nil {
		return err
	}
	return console.PrintJSON(out, map[string]any{name: list, "missingServers": missingJSON(missing)}, "  ")
}

func missingJSON(servers []*pb.MissingServer) []map[string]string {
	list := make([]map[string]string, len(servers))
	for i, m := range servers {
		reason := strings.TrimPrefix(m.GetError().GetReason().String(), "ERROR_REASON_")
		list[i] = map[string]string{"server": m.GetServer(), "reason": reason, "message": m.GetError().GetMessage()}
	}
	return list
}
