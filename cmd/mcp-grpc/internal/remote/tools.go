package remote

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"

	"github.com/mcp-grpc/mcp-grpc/cmd/mcp-grpc/internal/arguments"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"

	"github.com/mcp-grpc/mcp-grpc/cmd/mcp-grpc/internal/exit"

	"github.com/mcp-grpc/mcp-grpc/cmd/mcp-grpc/internal/console"
)

// The most characters in the cells of the table of tools.
const (
	argumentsWidth   = 36
	descriptionWidth = 72
)

func toolsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tools [NAME]",
		Short: "List the tools of a running bridge, or describe one",
		Long:  "List the tools of a running bridge. Optional arguments are in [brackets]; --json has the whole schemas.",
	}
	r := addFlags(cmd)
	cmd.Flags().BoolVar(&r.noInput, "no-input", false, "list what a caller that takes no questions sees")
	cmd.Args = atMostOne
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return r.withConn(cmd.Context(), func(ctx context.Context, conn *grpc.ClientConn) error {
			list, err := r.list(ctx, conn)
			if err != nil {
				return err
			}
			if len(args) == 1 {
				return r.describe(cmd.OutOrStdout(), list, args[0])
			}
			show := printToolTable
			if r.json {
				show = printToolJSON
			}
			err = show(cmd.OutOrStdout(), list)
			for _, m := range list.GetMissingServers() {
				cmd.PrintErrln("warning:", missingText("tool", m))
			}
			if err == nil && len(list.GetTools()) == 0 && len(list.GetMissingServers()) > 0 {
				return exit.With(exit.Unreachable, nil)
			}
			return err
		})
	}
	return cmd
}

func printToolJSON(out io.Writer, list *pb.ListToolsResponse) error {
	tools, err := itemsJSON(list.GetTools())
	if err != nil {
		return err
	}
	return console.PrintJSON(out, map[string]any{"tools": tools, "missingServers": missingJSON(list.GetMissingServers()), "revision": list.GetRevision()}, "  ")
}

func printToolTable(out io.Writer, list *pb.ListToolsResponse) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SERVER\tTOOL\tARGUMENTS\tDESCRIPTION")
	for _, tool := range list.GetTools() {
		schema := arguments.ReadSchema(tool.GetInputSchemaJson())
		keys := schema.Required()
		for _, key := range schema.Keys() {
			if !slices.Contains(keys, key) {
				keys = append(keys, "["+key+"]")
			}
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", console.OneLine(tool.GetServer()), console.OneLine(tool.GetName()),
			shorten(cmp.Or(strings.Join(keys, " "), "-"), argumentsWidth), summary(tool))
	}
	return table.Flush()
}

func summary(tool *pb.Tool) string {
	return shorten(cmp.Or(tool.GetDescription(), tool.GetTitle()), descriptionWidth)
}

// shorten is oneLine in at most width characters.
func shorten(text string, width int) string {
	line := []rune(console.OneLine(text))
	if len(line) > width {
		line = append(line[:width-1], '…')
	}
	return string(line)
}
