package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode"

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

// toolsJSON returns tools as MCP writes them, each with the member "server".
func toolsJSON(tools []*pb.Tool) ([]map[string]json.RawMessage, error) {
	list := make([]map[string]json.RawMessage, len(tools))
	for i, tool := range tools {
		text, err := convert.ToJSON(tool)
		if err == nil {
			err = json.Unmarshal(text, &list[i])
		}
		if err == nil {
			list[i]["server"], err = json.Marshal(tool.GetServer())
		}
		if err != nil {
			return nil, fmt.Errorf("the tool %q: %w", tool.GetName(), err)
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
