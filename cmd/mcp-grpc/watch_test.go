package main

import (
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"

	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
	"github.com/mcp-grpc/mcp-grpc/internal/testport"

	"github.com/mcp-grpc/mcp-grpc/cmd/mcp-grpc/internal/exit"
)

func TestWatchOutlastsARestart(t *testing.T) {
	t.Parallel()
	first := harness.Serve(t, nil, "--grpc", testport.Reserve(t))
	c := terminalAt(t, first.GRPC)
	text, lines := c.run("", "watch"), c.run("", "watch", "--json")
	text.out.Await(t, "+ demo toggle")
	lines.out.Await(t, `"snapshot":true`)
	c.run("", "call", "toggle").ends(0)
	text.out.Await(t, "+ demo time")
	lines.out.Await(t, `"name":"time","server":"demo"}],"changed":[]`)
	lines.interrupt().ends(0)

	if err := first.Cmd.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	<-first.Exited
	harness.Serve(t, nil, "--grpc", first.GRPC)
	text.out.Await(t, "- demo time\n")
	text.interrupt().ends(0, "reconnected")

	terminalAt(t, hangUp(t)).run("", "watch").ends(exit.Unreachable)
}

// fickle breaks off its first stream in the middle of a change, and refuses its third.
type fickle struct {
	pb.UnimplementedToolServiceServer
	streams atomic.Int32
}

func (f *fickle) WatchTools(req *pb.WatchToolsRequest, stream pb.ToolService_WatchToolsServer) error {
	script := map[string][]string{
		"": {
			`{"snapshot": true, "added": [A], "more": true}`, `{"added": [B], "revision": "1"}`,
			`{"removed": [A], "more": true}`, `{"error": {"message": "stopping"}}`,
		},
		"1": {`{"revision": "1"}`, `{"snapshot": true, "added": [A, {"server": "s", "name": "b", "description": "new"}], "revision": "2"}`},
	}[req.GetRevision()]
	if f.streams.Add(1) == 3 {
		return status.Error(codes.PermissionDenied, "last revision "+req.GetRevision())
	}
	for _, text := range script {
		m := new(pb.WatchToolsResponse)
		text = strings.NewReplacer("A", `{"server": "s", "name": "a"}`, "B", `{"server": "s", "name": "b"}`).Replace(text)
		if err := protojson.Unmarshal([]byte(text), m); err != nil {
			return err
		}
		if err := stream.Send(m); err != nil {
			return err
		}
	}
	return status.Error(codes.Unavailable, "stopping")
}

func TestWatchResumesFromItsLastWholeChange(t *testing.T) {
	t.Parallel()
	got := terminalAt(t, serveTools(t, new(fickle))).run("", "watch").ends(exit.Denied, "last revision 2")
	if want := "+ s a\n+ s b\n~ s b  new\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
