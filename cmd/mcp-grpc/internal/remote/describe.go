package remote

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/mcp-grpc/mcp-grpc/cmd/mcp-grpc/internal/arguments"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"

	"github.com/mcp-grpc/mcp-grpc/cmd/mcp-grpc/internal/console"
)

// describe prints one tool of a list.
func (r *Bridge) describe(out io.Writer, list *pb.ListToolsResponse, name string) error {
	tool, err := findTool(list, name)
	switch {
	case err != nil:
		return err
	case tool == nil:
		return notListed("tool", list.GetTools(), list.GetMissingServers(), name)
	case r.json:
		tools, err := itemsJSON([]*pb.Tool{tool})
		if err != nil {
			return err
		}
		return console.PrintJSON(out, tools[0], "  ")
	}
	heading := console.OneLine(fmt.Sprintf("%s, on %s", tool.GetName(), tool.GetServer()))
	if tool.GetAnnotations().GetReadOnlyHint() {
		heading += " (read-only)"
	} else if tool.GetAnnotations().GetDestructiveHint() {
		heading += " (destructive)"
	}
	if err := printText(out, strings.TrimSpace(heading+"\n\n"+tool.GetDescription())); err != nil {
		return err
	}
	if err := printProperties(out, "ARGUMENT", tool.GetInputSchemaJson()); err != nil {
		return err
	}
	return printProperties(out, "RESULT", tool.GetOutputSchemaJson())
}

func printProperties(out io.Writer, title, schemaJSON string) error {
	schema := arguments.ReadSchema(schemaJSON)
	rows, required := [][]string{{title, "TYPE", "DEFAULT", "DESCRIPTION"}}, schema.Required()
	for _, key := range schema.Keys() {
		property := schema.Property(key)
		kind, about := property.TypeName(), property.Description()
		if choices := property.Choices(); choices != nil && kind != "boolean" {
			about += " One of: " + strings.Join(choices, ", ") + "."
		}
		if slices.Contains(required, key) {
			kind += ", required"
		}
		rows = append(rows, []string{key, kind, property.Default(), about})
	}
	if len(rows) == 1 {
		return nil
	}
	fmt.Fprintln(out)
	return printTable(out, rows)
}
