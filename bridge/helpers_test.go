package bridge_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/convert"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	legacy, modern = harness.Legacy, harness.Modern

	everything = `{"elicitation":{"form":{},"url":{}},"sampling":{},"roots":{}}`
	formOnly   = `{"elicitation":{"form":{}}}`
	withTasks  = `{"elicitation":{"form":{}},"extensions":{"io.modelcontextprotocol/tasks":{}}}`
	ada        = `{"action":"accept","content":{"name":"Ada"}}`
)

// eachEra runs a test against a server of each era.
func eachEra(t *testing.T, test func(t *testing.T, revision string)) {
	t.Parallel()
	for _, revision := range []string{legacy, modern} {
		t.Run(revision, func(t *testing.T) {
			t.Parallel()
			test(t, revision)
		})
	}
}

// rig is a bridge with clients for it.
type rig struct {
	*harness.Bridge
	t        *testing.T
	ctx      context.Context
	tools    pb.ToolServiceClient
	servers  pb.ServerServiceClient
	sessions pb.SessionServiceClient
	tasks    pb.TaskServiceClient
	journal  harness.Journal
}

func start(t *testing.T, cfg bridge.Config, opts ...bridge.Option) *rig {
	return rigFor(t, harness.Start(t, cfg, opts...))
}

func startReady(t *testing.T, cfg bridge.Config) *rig {
	t.Helper()
	return rigFor(t, harness.StartReady(t, cfg))
}

func rigFor(t *testing.T, b *harness.Bridge) *rig {
	conn := b.Dial(t)
	return &rig{
		Bridge: b, t: t, ctx: harness.Context(t), tools: pb.NewToolServiceClient(conn), servers: pb.NewServerServiceClient(conn),
		sessions: pb.NewSessionServiceClient(conn), tasks: pb.NewTaskServiceClient(conn),
	}
}

// startOne starts a bridge on one test server, "s", that keeps a journal. Change may be nil.
func startOne(t *testing.T, revision string, change func(*bridge.Config, *config.Server), flags ...string) *rig {
	journal := harness.NewJournal(t)
	server := harness.Server(revision, append([]string{"-journal", string(journal)}, flags...)...)
	cfg := harness.One(server)
	if change != nil {
		change(&cfg, &server)
	}
	cfg.Servers["s"] = server
	r := start(t, cfg)
	r.journal = journal
	return r
}

// with returns a rig whose calls carry one more piece of metadata.
func (r *rig) with(key, value string) *rig {
	other := *r
	other.ctx = metadata.AppendToOutgoingContext(r.ctx, key, value)
	return &other
}

func (r *rig) as(key string) *rig { return r.with("authorization", "Bearer "+key) }

// patient gives calls a deadline of their own, which takes the place of a server's short timeout.
func (r *rig) patient() *rig {
	other := *r
	ctx, cancel := context.WithTimeout(r.ctx, harness.Patience)
	r.t.Cleanup(cancel)
	other.ctx = ctx
	return &other
}

// session returns a rig whose calls are in a new session, and that session's id.
func (r *rig) session(capabilities string) (*rig, string) {
	r.t.Helper()
	created := must(r.sessions.CreateSession(r.ctx, &pb.CreateSessionRequest{Server: "s", Context: declare(capabilities)}))(r.t)
	return r.with("mcp-grpc-session", created.GetSessionId()), created.GetSessionId()
}

func declare(capabilities string) *pb.RequestContext {
	context := &pb.RequestContext{JsonOnly: true}
	if capabilities != "" {
		context.Capabilities = fromJSON(capabilities, new(pb.ClientCapabilities))
	}
	return context
}

func fromJSON[M proto.Message](text string, m M) M {
	if err := convert.FromJSON([]byte(text), m); err != nil {
		panic(err)
	}
	return m
}

func toJSON(m proto.Message) string {
	text, err := convert.ToJSON(m)
	if err != nil {
		panic(err)
	}
	return string(text)
}

func request(tool, arguments, capabilities string) *pb.CallToolRequest {
	return &pb.CallToolRequest{Server: "s", Name: tool, ArgumentsJson: arguments, Context: declare(capabilities)}
}

// say calls a tool that must succeed, and returns its text.
func (r *rig) say(tool, arguments string) string {
	r.t.Helper()
	return textOf(must(r.tools.CallTool(r.ctx, request(tool, arguments, "")))(r.t).GetResult())
}

// fail calls a tool that must fail for a reason.
func (r *rig) fail(tool, arguments, reason string) *pb.Error {
	r.t.Helper()
	_, err := r.tools.CallTool(r.ctx, request(tool, arguments, ""))
	return wantReason(r.t, err, reason)
}

// info returns what the server's process has seen.
func (r *rig) info() any { return decode(r.say("info", "")) }

// ask makes a call that must come back with questions, and returns the request to answer them with.
func (r *rig) ask(req *pb.CallToolRequest) (*pb.CallToolRequest, map[string]*pb.InputRequest) {
	r.t.Helper()
	response := must(r.tools.CallTool(r.ctx, req))(r.t)
	if response.GetInputRequired() == nil {
		r.t.Fatalf("want questions, got %v", response)
	}
	next := proto.CloneOf(req)
	next.RequestState, next.InputResponses = response.GetInputRequired().RequestState, nil
	return next, response.GetInputRequired().GetInputRequests()
}

// answered returns req with one answer, in MCP's JSON, to each question.
func answered(req *pb.CallToolRequest, questions map[string]*pb.InputRequest, answer string) *pb.CallToolRequest {
	req = proto.CloneOf(req)
	req.InputResponses = map[string]*pb.InputResponse{}
	for key := range questions {
		req.InputResponses[key] = fromJSON(answer, new(pb.InputResponse))
	}
	return req
}

// awaitTask follows a task until it has a status.
func (r *rig) awaitTask(id string, status pb.TaskStatus) *pb.Task {
	r.t.Helper()
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	watch := must(r.tasks.WatchTask(ctx, &pb.WatchTaskRequest{TaskId: id}))(r.t)
	for {
		if task := must(watch.Recv())(r.t).GetTask(); task.GetStatus() == status {
			return task
		}
	}
}

func (r *rig) toolNames(server, capabilities string) (names []string) {
	r.t.Helper()
	req := &pb.ListToolsRequest{Server: server, Context: declare(capabilities)}
	for {
		page := must(r.tools.ListTools(r.ctx, req))(r.t)
		for _, tool := range page.GetTools() {
			names = append(names, tool.GetName())
		}
		if req.Cursor = page.NextCursor; req.Cursor == nil {
			return names
		}
	}
}

func (r *rig) server(name string) *pb.Server {
	r.t.Helper()
	for _, s := range must(r.servers.ListServers(r.ctx, &pb.ListServersRequest{}))(r.t).GetServers() {
		if s.GetName() == name {
			return s
		}
	}
	return nil
}

func textOf(result *pb.CallToolResult) string {
	if len(result.GetContent()) == 0 {
		return ""
	}
	return result.GetContent()[0].GetText().GetText()
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func detail(err error) *pb.Error {
	for _, d := range status.Convert(err).Details() {
		if e, ok := d.(*pb.Error); ok {
			return e
		}
	}
	return nil
}

func reasonOf(e *pb.Error) string { return strings.TrimPrefix(e.GetReason().String(), "ERROR_REASON_") }

func wantReason(t testing.TB, err error, reason string) *pb.Error {
	t.Helper()
	e := detail(err)
	if reasonOf(e) != reason {
		t.Fatalf("want %s, got %s: %v", reason, reasonOf(e), err)
	}
	return e
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %.600s\nwant %.600s", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func sameJSON(t testing.TB, got any, want string) {
	t.Helper()
	if text, ok := got.(string); ok {
		got = decode(text)
	}
	equal(t, encode(got), encode(decode(want)))
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("want %q in %.800s", part, text)
		}
	}
}

type object = map[string]any

func decode(text string) (value any) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if decoder.Decode(&value) != nil {
		return "not JSON: " + text
	}
	return value
}

func encode(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// at follows member names and indexes down from a decoded value.
func at(value any, path ...any) any {
	for _, step := range path {
		switch step := step.(type) {
		case string:
			parent, _ := value.(object)
			value = parent[step]
		case int:
			parent, _ := value.([]any)
			if step >= len(parent) {
				return nil
			}
			value = parent[step]
		}
	}
	return value
}

func str(value any, path ...any) string {
	if s, ok := at(value, path...).(string); ok {
		return s
	}
	if n, ok := at(value, path...).(json.Number); ok {
		return n.String()
	}
	return ""
}

func integer(value any, path ...any) int {
	n, _ := at(value, path...).(json.Number)
	i, _ := n.Int64()
	return int(i)
}

func protoJSON(m proto.Message) any { return decode(protojson.Format(m)) }

func kill(t testing.TB, pid int) {
	t.Helper()
	equal(t, must(os.FindProcess(pid))(t).Kill(), nil)
}
