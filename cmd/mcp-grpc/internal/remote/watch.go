package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/mcp-grpc/mcp-grpc/bridge/client"
	"github.com/mcp-grpc/mcp-grpc/cmd/mcp-grpc/internal/console"
	"github.com/mcp-grpc/mcp-grpc/cmd/mcp-grpc/internal/exit"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

// The pause before a watch connects again doubles from the first of these to the second.
const (
	firstWatchPause = 100 * time.Millisecond
	lastWatchPause  = 5 * time.Second
)

// watcher is one run of `mcp-grpc watch`.
type watcher struct {
	*Bridge
	cmd      *cobra.Command
	revision string
	// started is set by the first change, and lost while there is no stream after that.
	started, lost bool
	// known is the tools by server and name, with which a later snapshot is compared.
	known   map[string]*pb.Tool
	missing []string
}

func watchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "watch",
		Short: "Follow the tools of a running bridge as they change",
		Long:  "Print the tools of a running bridge, and then each one that is added (+), changed (~) or removed (-). It outlasts restarts of the bridge.",
	}
	w := &watcher{Bridge: addFlags(cmd), cmd: cmd, known: map[string]*pb.Tool{}}
	w.noInput = true
	cmd.Flags().StringVar(&w.revision, "revision", "", "skip the first list if this is still its `REVISION`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return exit.IgnoreIfStopped(cmd.Context(), w.withConn(cmd.Context(), w.run))
	}
	return cmd
}

func (w *watcher) run(ctx context.Context, conn *grpc.ClientConn) error {
	pause := firstWatchPause
	for {
		err := w.follow(ctx, conn)
		if w.started && w.timeout > 0 && status.Code(err) == codes.DeadlineExceeded {
			return nil // it has watched for as long as it was told to
		}
		if !w.started || !isTransient(err) {
			return err
		}
		if !w.lost {
			w.lost, pause = true, firstWatchPause
			w.cmd.PrintErrln("reconnecting:", console.OneLine(status.Convert(err).Message()))
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(max(pause/2+rand.N(pause/2), client.ErrorOf(err).GetRetryAfter().AsDuration())):
			pause = min(2*pause, lastWatchPause)
		}
	}
}

func isTransient(err error) bool {
	code := status.Code(err)
	return errors.Is(err, io.EOF) || code == codes.Unavailable || code == codes.ResourceExhausted || code == codes.Internal
}

// follow shows the changes of one stream. A change in several messages counts only when it is whole.
func (w *watcher) follow(ctx context.Context, conn *grpc.ClientConn) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	req := &pb.WatchToolsRequest{Server: w.server, Context: w.requestContext()}
	if w.revision != "" {
		req.Revision = new(w.revision)
	}
	stream, err := pb.NewToolServiceClient(conn).WatchTools(ctx, req)
	if err != nil {
		return err
	}
	for change := new(pb.WatchToolsResponse); ; {
		m, err := stream.Recv()
		if err != nil {
			return err
		}
		if proto.Merge(change, m); len(change.GetAdded())+len(change.GetChanged())+len(change.GetRemoved()) > 2*maxListedTools {
			return fmt.Errorf("a change has more than %d tools; name a server with --server", 2*maxListedTools)
		}
		if m.GetMore() || m.GetError() != nil {
			continue
		}
		if w.lost {
			w.cmd.PrintErrln("reconnected")
		}
		if err := w.show(change); err != nil {
			return err
		}
		w.started, w.lost, w.revision, change = true, false, change.GetRevision(), new(pb.WatchToolsResponse)
	}
}

func (w *watcher) show(change *pb.WatchToolsResponse) error {
	var missing []string
	for _, m := range change.GetMissingServers() {
		if missing = append(missing, m.GetServer()); !slices.Contains(w.missing, m.GetServer()) {
			w.cmd.PrintErrln("warning:", missingText("tool", m))
		}
	}
	same := w.started && change.GetRevision() == w.revision && slices.Equal(missing, w.missing)
	w.missing = missing
	switch {
	case same:
		return nil
	case w.json:
		return printChangeJSON(w.cmd.OutOrStdout(), change)
	}
	_, err := io.WriteString(w.cmd.OutOrStdout(), w.apply(change))
	return err
}

// apply updates what is known, and returns a line for each difference.
func (w *watcher) apply(change *pb.WatchToolsResponse) string {
	var lines strings.Builder
	gone := map[string]*pb.Tool{}
	if change.GetSnapshot() {
		gone = maps.Clone(w.known)
	}
	for _, name := range change.GetRemoved() {
		gone[name.GetServer()+" "+name.GetName()] = nil
	}
	for i, tool := range slices.Concat(change.GetAdded(), change.GetChanged()) {
		key, mark := tool.GetServer()+" "+tool.GetName(), "+"
		before := w.known[key]
		if before != nil || i >= len(change.GetAdded()) {
			mark = "~"
		}
		if !proto.Equal(before, tool) {
			lines.WriteString(strings.TrimSpace(mark+" "+console.OneLine(key)+"  "+summary(tool)) + "\n")
		}
		w.known[key] = tool
		delete(gone, key)
	}
	for _, key := range slices.Sorted(maps.Keys(gone)) {
		delete(w.known, key)
		lines.WriteString("- " + console.OneLine(key) + "\n")
	}
	return lines.String()
}

func printChangeJSON(out io.Writer, change *pb.WatchToolsResponse) error {
	added, addedErr := itemsJSON(change.GetAdded())
	changed, changedErr := itemsJSON(change.GetChanged())
	if err := errors.Join(addedErr, changedErr); err != nil {
		return err
	}
	removed := make([]map[string]string, len(change.GetRemoved()))
	for i, name := range change.GetRemoved() {
		removed[i] = map[string]string{"server": name.GetServer(), "name": name.GetName()}
	}
	return console.PrintJSON(out, map[string]any{
		"snapshot": change.GetSnapshot(), "added": added, "changed": changed, "removed": removed,
		"revision": change.GetRevision(), "missingServers": missingJSON(change.GetMissingServers()),
	}, "")
}
