//go:build linux

package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

// caller calls a tool, and says which replica nginx chose. Its errors name their reason.
type caller func(context.Context, *pb.CallToolRequest) (_ *pb.CallToolResponse, replica string, _ error)

func overGRPC(tools pb.ToolServiceClient) caller {
	return func(ctx context.Context, req *pb.CallToolRequest) (*pb.CallToolResponse, string, error) {
		var header metadata.MD
		resp, err := tools.CallTool(ctx, req, grpc.Header(&header))
		if err != nil {
			return nil, "", fmt.Errorf("%w %v", err, status.Convert(err).Details())
		}
		return resp, strings.Join(header.Get("x-replica"), ""), nil
	}
}

func overREST(e harness.Endpoint) caller {
	return func(ctx context.Context, req *pb.CallToolRequest) (*pb.CallToolResponse, string, error) {
		body := proto.CloneOf(req)
		body.Server, body.Name = "", ""
		resp, err := e.Do(ctx, "POST", "/v1/servers/"+req.Server+"/tools/"+req.Name+":call", string(must(protojson.Marshal(body))))
		if err != nil {
			return nil, "", err
		}
		defer resp.Body.Close()
		text, err := io.ReadAll(resp.Body)
		if err != nil || resp.StatusCode != 200 {
			return nil, "", errors.Join(err, fmt.Errorf("%s: %s", resp.Status, text))
		}
		out := new(pb.CallToolResponse)
		return out, resp.Header.Get("X-Replica"), protojson.Unmarshal(text, out)
	}
}

func (r *rig) callers() []caller { return []caller{overGRPC(r.tools), overREST(r.Endpoint)} }

func (call caller) echo(ctx context.Context, server, tag string) error {
	resp, _, err := call(ctx, &pb.CallToolRequest{Server: server, Name: "echo", ArgumentsJson: fmt.Sprintf(`{"tag": %q}`, tag)})
	if err == nil && resp.GetResult().GetStructuredContent().GetStructValue().AsMap()["tag"] != tag {
		err = fmt.Errorf("the echo of %s is %v", tag, resp)
	}
	return err
}

// question is a call that waits for its answer.
type question struct {
	answer       *pb.CallToolRequest
	tag, replica string
}

func (call caller) ask(ctx context.Context, server, tag string) (question, error) {
	req := &pb.CallToolRequest{Server: server, Name: "ask", ArgumentsJson: fmt.Sprintf(`{"tag": %q}`, tag), Context: &pb.RequestContext{
		Capabilities: &pb.ClientCapabilities{Elicitation: &pb.ElicitationCapability{Form: &structpb.Struct{}}},
	}}
	resp, replica, err := call(ctx, req)
	if err != nil {
		return question{}, err
	}
	for key, asked := range resp.GetInputRequired().GetInputRequests() {
		if asked.GetElicit().GetMessage() != tag {
			break
		}
		req.RequestState = resp.GetInputRequired().RequestState
		req.InputResponses = map[string]*pb.InputResponse{key: {Kind: &pb.InputResponse_Elicit{Elicit: &pb.ElicitResult{
			Action: pb.ElicitAction_ELICIT_ACTION_ACCEPT, Content: must(structpb.NewStruct(object{"name": tag})),
		}}}}
		return question{req, tag, replica}, nil
	}
	return question{}, fmt.Errorf("the question for %s is %v", tag, resp)
}

// answer checks that the server got this very answer, and says whether it went in by another replica.
func (call caller) answer(ctx context.Context, q question) (moved bool, err error) {
	resp, replica, err := call(ctx, q.answer)
	if content := resp.GetResult().GetContent(); err == nil && (len(content) != 1 || !strings.Contains(content[0].GetText().GetText(), fmt.Sprintf(`{"name":%q}`, q.tag))) {
		err = fmt.Errorf("the result for %s is %v", q.tag, resp)
	}
	return replica != q.replica, err
}

// watcher keeps a list of tools, as a client would.
type watcher struct {
	tools    map[string]bool
	revision string
	stream   grpc.ServerStreamingClient[pb.WatchToolsResponse]
}

// connect opens a stream, and returns its replica and its first message.
func (w *watcher) connect(ctx context.Context, tools pb.ToolServiceClient) (replica string, first *pb.WatchToolsResponse, err error) {
	if w.stream, err = tools.WatchTools(ctx, &pb.WatchToolsRequest{Revision: &w.revision}); err != nil {
		return "", nil, err
	}
	first, err = w.next()
	header, _ := w.stream.Header() // next has the error
	return strings.Join(header.Get("x-replica"), ""), first, err
}

func (w *watcher) next() (*pb.WatchToolsResponse, error) {
	change, err := w.stream.Recv()
	if err != nil {
		return nil, err
	}
	if change.GetError() != nil {
		return nil, fmt.Errorf("%v", change.GetError())
	}
	if change.GetSnapshot() {
		w.tools = map[string]bool{}
	}
	for _, tool := range change.GetAdded() {
		w.tools[tool.GetServer()+"/"+tool.GetName()] = true
	}
	for _, tool := range change.GetRemoved() {
		delete(w.tools, tool.GetServer()+"/"+tool.GetName())
	}
	w.revision = change.GetRevision()
	return change, nil
}

// differs returns an error unless the watcher has the list that the bridge has.
func (w *watcher) differs(ctx context.Context, tools pb.ToolServiceClient) error {
	list, err := tools.ListTools(ctx, &pb.ListToolsRequest{})
	if err != nil {
		return err
	}
	want := map[string]bool{}
	for _, tool := range list.GetTools() {
		want[tool.GetServer()+"/"+tool.GetName()] = true
	}
	if len(want) == 0 || !maps.Equal(w.tools, want) || w.revision != list.GetRevision() {
		return fmt.Errorf("the watcher has %s %v, want %s %v", w.revision, slices.Sorted(maps.Keys(w.tools)), list.GetRevision(), slices.Sorted(maps.Keys(want)))
	}
	return nil
}
