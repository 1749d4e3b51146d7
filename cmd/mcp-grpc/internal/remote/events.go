package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/mcp-grpc/mcp-grpc/bridge/client"
	"github.com/mcp-grpc/mcp-grpc/bridge/convert"
	"github.com/mcp-grpc/mcp-grpc/cmd/mcp-grpc/internal/arguments"
	"github.com/mcp-grpc/mcp-grpc/cmd/mcp-grpc/internal/console"
	"github.com/mcp-grpc/mcp-grpc/cmd/mcp-grpc/internal/exit"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

// eventReader is one run of `mcp-grpc events`.
type eventReader struct {
	*toolCall
	cmd                *cobra.Command
	cursor, cursorPath string
	maxAge             time.Duration
	count              int
}

func eventsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "events [NAME [key=value | key:=JSON]…]",
		Short: "List the types of event of a running bridge, or follow one",
		Long: "List the types of event of a running bridge, or print the events of one as lines of JSON. " +
			`Where events may have been lost it prints {"type":"gap"}. It outlasts restarts of the bridge.`,
		Example: "  mcp-grpc events\n  mcp-grpc events order.placed region=eu --cursor-file orders.cursor",
	}
	r, f := &eventReader{toolCall: addReading(cmd), cmd: cmd}, cmd.Flags()
	f.StringVar(&r.cursor, "cursor", "", "start after this `CURSOR` (default: now)")
	f.StringVar(&r.cursorPath, "cursor-file", "", "keep the cursor in `FILE`, and resume from it if it has one")
	f.DurationVar(&r.maxAge, "max-age", 0, "when resuming, skip the events that are older than this `TIME`")
	f.IntVar(&r.count, "count", 0, "stop after `N` events")
	cmd.Args = func(_ *cobra.Command, args []string) error {
		for _, name := range []string{"cursor", "cursor-file", "max-age", "count"} {
			switch {
			case !f.Changed(name):
			case len(args) == 0:
				return exit.With(exit.Usage, fmt.Errorf("--%s needs the name of an event; `mcp-grpc events` lists them", name))
			case f.Lookup(name).Value.String() == "": // as from a shell variable that is not set
				return exit.With(exit.Usage, fmt.Errorf("--%s is empty", name))
			}
		}
		if r.maxAge < 0 || r.count < 1 && f.Changed("count") {
			return exit.With(exit.Usage, errors.New("--max-age must not be negative, and --count is at least 1"))
		}
		return nil
	}
	cmd.RunE = r.runs(r.run)
	return cmd
}

func (r *eventReader) run(ctx context.Context, conn *grpc.ClientConn, args []string) error {
	list, err := allPages(r.cmd, func(cursor *string) (*pb.ListEventsResponse, error) {
		return pb.NewEventServiceClient(conn).ListEvents(ctx, &pb.ListEventsRequest{Server: r.server, Cursor: cursor, Context: r.requestContext()})
	})
	if err != nil {
		return err
	}
	if len(args) == 0 {
		return r.printTypes(list)
	}
	req, err := r.request(list, args[0], args[1:])
	if err != nil {
		return err
	}
	if r.cursorPath == "" {
		return r.follow(ctx, conn, req, nil)
	}
	file, err := openCursorFile(r.cursorPath, req)
	if err != nil {
		return exit.With(exit.Usage, err)
	}
	req.Cursor = cmp.Or(file.saved.Cursor, req.Cursor)
	err = r.follow(ctx, conn, req, file)
	return cmp.Or(file.close(), err)
}

func (r *eventReader) printTypes(list *pb.ListEventsResponse) error {
	if r.json {
		return printList(r.out, "events", list.GetEvents(), list.GetMissingServers())
	}
	rows := [][]string{{"SERVER", "EVENT", "DELIVERY", "DESCRIPTION"}}
	for _, e := range list.GetEvents() {
		var modes []string
		for _, mode := range e.GetDelivery() {
			modes = append(modes, word(mode, "DELIVERY_MODE_"))
		}
		rows = append(rows, []string{e.GetServer(), e.GetName(), strings.Join(modes, ","), shorten(e.GetDescription(), descriptionWidth)})
	}
	return printTable(r.out, rows)
}

func (r *eventReader) request(list *pb.ListEventsResponse, name string, words []string) (*pb.StreamEventsRequest, error) {
	listed, err := findItem("event", list.GetEvents(), (*pb.EventType).GetName, name)
	if err != nil {
		return nil, err
	}
	if listed == nil && r.server == "" {
		return nil, notListed("event", list.GetEvents(), list.GetMissingServers(), name)
	}
	req := &pb.StreamEventsRequest{Server: cmp.Or(r.server, listed.GetServer()), Name: name, Context: r.requestContext()}
	if r.cursor != "" {
		req.Cursor = new(r.cursor)
	}
	if r.cmd.Flags().Changed("max-age") {
		req.MaxAge = durationpb.New(r.maxAge)
	}
	given, err := arguments.Parse(nil, words)
	if err == nil {
		req.ArgumentsJson, err = r.typeArguments(given, name, listed.GetInputSchemaJson())
	}
	if err != nil {
		return nil, exit.With(exit.Usage, err)
	}
	return req, nil
}

// follow prints events, and keeps each cursor in file, unless that is nil, once all before it are printed.
func (r *eventReader) follow(ctx context.Context, conn *grpc.ClientConn, req *pb.StreamEventsRequest, file *cursorFile) error {
	begun, printed := false, 0
	for m, err := range client.Events(ctx, conn, req) {
		// To be stopped, or to have followed for as long as it was told to, is no failure.
		if code := status.Code(err); begun && (code == codes.Canceled && ctx.Err() != nil || code == codes.DeadlineExceeded && r.timeout > 0) {
			return nil
		}
		repeated := file != nil && file.repeats(m)
		if err == nil && !repeated {
			err = r.printMessage(m)
		}
		if err == nil && file != nil {
			err = file.keep(m, repeated)
		}
		begun = true
		if m.GetEvent() != nil && !repeated {
			printed++
		}
		if err != nil || r.count > 0 && printed == r.count {
			return err
		}
	}
	return nil
}

func (r *eventReader) printMessage(m *pb.StreamEventsResponse) error {
	switch kind := m.GetKind().(type) {
	case *pb.StreamEventsResponse_Event:
		text, err := convert.ToJSON(kind.Event)
		if err != nil {
			return err
		}
		return console.PrintJSON(r.out, json.RawMessage(text), "")
	case *pb.StreamEventsResponse_Gap:
		r.cmd.PrintErrln("warning: there is a gap, in which events may have been lost")
		return console.PrintJSON(r.out, map[string]any{"type": "gap", "cursor": m.Cursor}, "")
	case *pb.StreamEventsResponse_Interruption:
		r.cmd.PrintErrln("interrupted:", console.OneLine(kind.Interruption.GetError().GetMessage()))
	}
	return nil
}
