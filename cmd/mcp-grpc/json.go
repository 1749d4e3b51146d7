package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode"

	"google.golang.org/protobuf/proto"

	"github.com/mcp-grpc/mcp-grpc/bridge/convert"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

// printJSON writes value with every character that could control a terminal as an escape,
// which leaves its meaning as it is. With no indent it is one line.
func printJSON(out io.Writer, value any, indent string) error {
	var encoded, safe bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	for _, r := range encoded.String() {
		if r > '~' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	_, err := safe.WriteTo(out)
	return err
}

type listItem interface {
	proto.Message
	GetServer() string
	GetName() string
}

// itemsJSON returns tools, resources or prompts as MCP writes them, each with the member "server".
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
			return nil, fmt.Errorf("%q: %w", item.GetName(), err)
		}
	}
	return list, nil
}

func missingJSON(servers []*pb.MissingServer) []map[string]string {
	list := make([]map[string]string, len(servers))
	for i, m := range servers {
		reason := strings.TrimPrefix(m.GetError().GetReason().String(), "ERROR_REASON_")
		list[i] = map[string]string{"server": m.GetServer(), "reason": reason, "message": m.GetError().GetMessage()}
	}
	return list
}
