package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/mcp-grpc/mcp-grpc/bridge/client"
	"github.com/mcp-grpc/mcp-grpc/cmd/mcp-grpc/internal/arguments"
	"github.com/mcp-grpc/mcp-grpc/cmd/mcp-grpc/internal/console"
	"github.com/mcp-grpc/mcp-grpc/cmd/mcp-grpc/internal/exit"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

const maxArgumentBytes = 64 << 20

var logLevels = []string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}

// toolCall is one run of `mcp-grpc call`.
type toolCall struct {
	*Bridge
	file, dir, logLevel string
	key                 string
	quiet, asTask       bool

	out     io.Writer
	console *console.Console
}

func callCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "call TOOL [key=value | key:=JSON]…",
		Short: "Call a tool on a running bridge",
		Long: "Call a tool on a running bridge. Values get the type that the tool's schema asks for; repeat a key for a list.\n\n" +
			"Exit status: 2 wrong usage, 3 the tool failed, 4 not found, 5 unreachable, 6 denied, 7 timed out, 130 interrupted.",
		Example: "  mcp-grpc call echo message=hello\n" +
			"  mcp-grpc call book city=Lisbon\n" +
			"  echo '{\"a\": 1, \"b\": 2}' | mcp-grpc call add --args - --json",
	}
	c, f := &toolCall{Bridge: addFlags(cmd)}, cmd.Flags()
	f.StringVarP(&c.file, "args", "f", "", "read the arguments as a JSON object from `FILE`, or - for standard input")
	f.StringVarP(&c.dir, "out", "o", "", "save images, audio and blobs in `DIR` (default: the current one)")
	f.StringVar(&c.logLevel, "log-level", "", "show the server's logs from this `LEVEL` up: "+strings.Join(logLevels, ", "))
	f.BoolVarP(&c.quiet, "quiet", "q", false, "show no progress")
	f.BoolVar(&c.noInput, "no-input", false, "tell the server that no question can be answered")
	f.StringVar(&c.key, "idempotency-key", "", "run the call once, however often it is made with this `KEY`")
	f.BoolVar(&c.asTask, "task", false, "start the call as a task, print its id and return")
	_ = cmd.RegisterFlagCompletionFunc("log-level", cobra.FixedCompletions(logLevels, cobra.ShellCompDirectiveNoFileComp))
	cmd.ValidArgsFunction = c.completeCall
	cmd.Args = func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) == 0 || args[0] == "":
			return exit.With(exit.Usage, errors.New("name the tool to call; `mcp-grpc tools` lists them"))
		case c.logLevel != "" && !slices.Contains(logLevels, c.logLevel):
			return exit.With(exit.Usage, fmt.Errorf("--log-level is one of %s", strings.Join(logLevels, ", ")))
		case c.key == "" && f.Changed("idempotency-key"): // as from a shell variable that is not set
			return exit.With(exit.Usage, errors.New("--idempotency-key is empty, so a retry would run the call again"))
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c.attach(cmd)
		given, err := c.readArguments(cmd.Context(), args[1:])
		if err == nil && c.dir != "" {
			err = os.MkdirAll(c.dir, 0o755)
		}
		if cmd.Context().Err() != nil {
			return exit.With(exit.Interrupted, nil)
		} else if err != nil {
			return exit.With(exit.Usage, err)
		}
		return c.withConn(cmd.Context(), func(ctx context.Context, conn *grpc.ClientConn) error { return c.run(ctx, conn, args[0], given) })
	}
	return cmd
}

func (c *toolCall) attach(cmd *cobra.Command) {
	c.out, c.console = cmd.OutOrStdout(), console.New(os.Stdin, os.Stderr)
}

func (c *toolCall) readArguments(ctx context.Context, words []string) (arguments.Arguments, error) {
	var object []byte
	if c.file != "" {
		source := os.Stdin
		if c.file != "-" {
			file, err := os.Open(c.file)
			if err != nil {
				return arguments.Arguments{}, err
			}
			defer file.Close()
			source = file
		}
		var err error
		text := transform.NewReader(console.Reader(ctx, source), unicode.BOMOverride(transform.Nop))
		if object, err = io.ReadAll(io.LimitReader(text, maxArgumentBytes+1)); err != nil {
			return arguments.Arguments{}, err
		}
		if len(object) > maxArgumentBytes {
			return arguments.Arguments{}, errors.New("the arguments are larger than 64 MiB")
		}
	}
	return arguments.Parse(object, words)
}

func (c *toolCall) run(ctx context.Context, conn *grpc.ClientConn, name string, given arguments.Arguments) error {
	list, err := c.list(ctx, conn)
	if err != nil {
		return err
	}
	tool, err := findTool(list, name)
	if err != nil {
		return err
	}
	// A tool that is not listed may still exist, and if not the bridge says so.
	req := &pb.CallToolRequest{Server: cmp.Or(tool.GetServer(), c.server), Name: name, Context: c.requestContext()}
	req.Context.LogLevel = pb.LogLevel(pb.LogLevel_value["LOG_LEVEL_"+strings.ToUpper(c.logLevel)])
	req.Context.Progress = new(!c.quiet)
	req.Context.Capabilities.Extensions = member("io.modelcontextprotocol/tasks", structpb.NewStructValue(&structpb.Struct{}))
	if c.asTask {
		req.Context.Meta = member("mcpgrpc/asTask", structpb.NewBoolValue(true))
	}
	if c.key != "" {
		ctx = client.WithIdempotencyKey(ctx, c.key)
	}
	if req.ArgumentsJson, err = c.typeArguments(given, name, tool.GetInputSchemaJson()); err != nil {
		return exit.With(exit.Usage, err)
	}
	asker := &asker{console: c.console, who: console.OneLine(cmp.Or(req.Server, "The server"))}
	outcome, err := client.Call(ctx, conn, req, client.Callbacks{Answer: asker.answer, Progress: c.showProgress, Log: c.showLog})
	switch task := outcome.GetTask(); {
	case task == nil:
	case c.asTask && c.json:
		return c.show(c.out, task, nil)
	case c.asTask:
		return printText(c.out, task.GetTaskId())
	case c.key != "": // it goes on for a retry
		outcome, err = c.follow(ctx, conn, task.GetTaskId(), asker)
	default:
		outcome, err = c.finish(ctx, conn, task.GetTaskId(), asker)
	}
	c.console.Clear()
	switch {
	case errors.Is(err, console.ErrInterrupted):
		return exit.With(exit.Interrupted, err)
	case client.ErrorOf(err).GetReason() == pb.ErrorReason_ERROR_REASON_SERVER_REQUIRED:
		return notListed("tool", list.GetTools(), list.GetMissingServers(), name)
	case err != nil:
		return err
	}
	return c.print(name, outcome)
}

// typeArguments returns arguments as JSON with the types that a schema asks for, and warns of those that it lacks.
func (c *toolCall) typeArguments(given arguments.Arguments, name, schema string) (string, error) {
	text, unlisted, err := given.JSON(arguments.ReadSchema(schema))
	for _, key := range unlisted {
		c.console.Println(console.OneLine(fmt.Sprintf("warning: %s lists no argument %q", name, key)))
	}
	return text, err
}

func member(name string, value *structpb.Value) *structpb.Struct {
	return &structpb.Struct{Fields: map[string]*structpb.Value{name: value}}
}

// findTool returns the one tool with that name, or nil if none is listed.
func findTool(list *pb.ListToolsResponse, name string) (*pb.Tool, error) {
	return findItem("tool", list.GetTools(), (*pb.Tool).GetName, name)
}

// findItem is [findTool] for any kind of item.
func findItem[T listItem](noun string, items []T, nameOf func(T) string, name string) (found T, err error) {
	var servers []string
	for _, item := range items {
		if nameOf(item) == name && !slices.Contains(servers, item.GetServer()) {
			found, servers = item, append(servers, item.GetServer())
		}
	}
	if len(servers) > 1 {
		var none T
		return none, exit.With(exit.Usage, fmt.Errorf("several servers have the %s %q; choose one with --server: %s", noun, name, strings.Join(servers, ", ")))
	}
	return found, nil
}

func notListed[T interface{ GetName() string }](noun string, items []T, missing []*pb.MissingServer, name string) error {
	code, text := exit.NotFound, fmt.Sprintf("no server lists the %s %q", noun, name)
	nearest, within := "", max(2, len(name)/3)+1
	for _, item := range items {
		if other := item.GetName(); len(other) < len(name)+within {
			if distance := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(other)); distance < within {
				nearest, within = other, distance
			}
		}
	}
	if nearest != "" {
		text += fmt.Sprintf("; did you mean %q?", nearest)
	}
	for _, m := range missing { // one of which may have it
		code, text = exit.Unreachable, text+"\n"+missingText(noun, m)
	}
	return exit.With(code, errors.New(text))
}

func (c *toolCall) showProgress(p *pb.Progress) {
	c.console.Progress(p.GetProgress(), p.GetTotal(), console.OneLine(p.GetMessage()))
}

func (c *toolCall) showLog(m *pb.LogMessage) {
	text := m.GetData().GetStringValue()
	if text == "" {
		encoded, _ := protojson.Marshal(m.GetData()) // no data is no text
		text = string(encoded)
	}
	level := strings.ToLower(strings.TrimPrefix(m.GetLevel().String(), "LOG_LEVEL_"))
	c.console.Println(level + ": " + console.Printable(text))
}
