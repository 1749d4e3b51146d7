package bridge_test

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
	"github.com/mcp-grpc/mcp-grpc/internal/testport"
	"github.com/mcp-grpc/mcp-grpc/internal/testservice"
)

var serviceProtos = filepath.Join("..", "internal", "testservice", "proto")

// startService starts a bridge on a plain gRPC service with reflection. Change may be nil.
func startService(t *testing.T, change func(*config.Server)) (*rig, *testservice.Service) {
	t.Parallel()
	service := testservice.Start(t, "v1")
	server := orders(service)
	if change != nil {
		change(&server)
	}
	return start(t, harness.One(server)), service
}

func TestServiceDescriptors(t *testing.T) {
	t.Parallel()
	services := map[string]*testservice.Service{}
	for _, version := range []string{"v1", "v1alpha", ""} {
		services[version] = testservice.Start(t, version)
	}
	set := filepath.Join(t.TempDir(), "shop.binpb")
	equal(t, os.WriteFile(set, must(proto.Marshal(services[""].DescriptorSet()))(t), 0o600), nil)
	all := []string{"shop.v1.Orders/*"}
	for name, c := range map[string]struct {
		reflection           string
		methods, descriptors []string
		tools                int
		failure              string
	}{
		"v1alpha":             {"v1alpha", all, nil, 7, ""},
		"a set":               {"", all, []string{set}, 7, ""},
		"a directory":         {"", all, []string{serviceProtos}, 7, ""},
		"one file":            {"", all, []string{filepath.Join(serviceProtos, "shop", "v1", "orders.proto")}, 7, ""},
		"only what matches":   {"v1", []string{"*/E*", "*/Echo", "shop.v2.*"}, nil, 2, ""},
		"star":                {"v1", []string{"*"}, nil, 7, ""},
		"health by name":      {"v1", []string{"grpc.health.v1.Health/Check"}, nil, 1, ""},
		"no methods":          {"v1", nil, nil, 0, "its services are shop.v1.Orders; to use one's methods as tools, give --method 'shop.v1.Orders/*'"},
		"no methods, files":   {"", nil, []string{set}, 0, "no methods are named; its services are google.longrunning.Operations, shop.v1.Orders"},
		"nothing to go by":    {"", nil, nil, 0, "add --method PATTERN and --descriptors PATH"},
		"no reflection":       {"", all, nil, 0, "has no reflection; give its .proto files or a descriptor set with --descriptors PATH"},
		"a leading slash":     {"v1", []string{"/shop.v1.Orders/Echo"}, nil, 1, ""},
		"a misspelt service":  {"v1", []string{"Orders/*"}, nil, 0, `the pattern "Orders/*" matches no method; its services are shop.v1.Orders`},
		"a misspelt method":   {"v1", []string{"shop.v1.Orders/Exprot"}, nil, 0, `did you mean "Export"`},
		"a file that is gone": {"", all, []string{"gone.proto"}, 0, "gone.proto"},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, harness.One(config.Server{URL: services[c.reflection].URL, Methods: c.methods, Descriptors: c.descriptors}))
			report := must(r.Check(r.ctx))(t)[0]
			contains(t, report.Error, c.failure)
			equal(t, []any{report.Tools, report.Error == "", report.ToolBytes > 300*c.tools}, []any{c.tools, c.failure == "", c.tools > 0})
			if c.tools > 1 {
				sameJSON(t, r.say("Orders_Echo", `{"id":1}`), `{"id":"1"}`)
				r.fail("Health_Check", "", "TOOL_NOT_FOUND")
			}
		})
	}
}

func TestServiceThatIsDown(t *testing.T) {
	t.Parallel()
	url := "grpc://" + testport.Reserve(t)
	for _, descriptors := range [][]string{nil, {serviceProtos}} {
		r := start(t, harness.One(config.Server{URL: url, Methods: []string{"*"}, Descriptors: descriptors}))
		e := r.fail("Orders_Echo", "", "SERVER_UNAVAILABLE")
		contains(t, e.GetMessage(), "cannot be reached", "refused")
		equal(t, e.GetMayHaveRun(), false)
	}
}

func TestServiceLostDuringACall(t *testing.T) {
	r, service := startService(t, nil)
	var stopping sync.WaitGroup
	defer stopping.Wait()
	stopping.Go(func() {
		awaitEvent(t, service, "Hang a")
		service.Stop()
	})
	equal(t, r.fail("Orders_Hang", `{"tag":"a"}`, "SERVER_DIED").GetMayHaveRun(), true)
	equal(t, service.Count("Hang a"), 1)
}

func TestRedeployedService(t *testing.T) {
	r, service := startService(t, func(s *config.Server) { s.PollInterval = 200 * time.Millisecond })
	h := r.connect("stdio", legacy, "", "")
	names := func() string { return encode(h.result("tools/list", "{}")) }
	contains(t, names(), "Orders_Echo")
	h.result("tools/call", `{"name":"Orders_Echo"}`)
	service.Deploy(t, strings.NewReplacer("rpc Echo", "rpc Copy", "int64 id = 1;", "int64 id = 1; optional string note = 9;").Replace)
	h.awaitNote("notifications/tools/list_changed")
	contains(t, names(), "Orders_Copy")
	sameJSON(t, at(h.result("tools/call", `{"name":"Orders_Copy","arguments":{"note":"new"}}`), "structuredContent"), `{"id":"0","note":"new"}`)
	r.fail("Orders_Echo", "", "TOOL_NOT_FOUND")
}

func TestServiceHasTypedMethods(t *testing.T) {
	r, _ := startService(t, nil)
	files, warnings, err := r.ProtoFiles(r.ctx)
	equal(t, []any{len(warnings), err}, []any{0, nil})
	contains(t, string(bytes.Join(slices.Collect(maps.Values(files)), nil)), "rpc OrdersEcho(", "rpc OrdersChat(")
	status, text := r.Fetch(t, "POST", "/tools/s/Orders_Echo", `{"display_name":"a"}`)
	equal(t, status, 200)
	sameJSON(t, text, `{"id":"0","displayName":"a"}`)
}

func TestServiceNewerThanItsFiles(t *testing.T) {
	r, service := startService(t, func(s *config.Server) { s.Descriptors = []string{serviceProtos} })
	service.Deploy(t, strings.NewReplacer("display_name = 2", "display_name = 20").Replace)
	result := must(r.tools.CallTool(r.ctx, request("Orders_List", `{"count":1}`, "")))(t).GetResult()
	contains(t, result.GetContent()[1].GetText().GetText(), "fields that its descriptors do not have")
}

func TestServiceGetsCredentialsAndTrace(t *testing.T) {
	r, service := startService(t, func(s *config.Server) {
		s.Headers, s.ForwardHeaders = map[string]string{"Authorization": "Bearer bridge"}, []string{"X-User"}
	})
	const trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	var callers sync.WaitGroup
	for i := range 16 {
		callers.Go(func() {
			user := fmt.Sprint("user", i)
			as := r.with("x-user", user).with("x-other", "no").with("traceparent", trace)
			_, err := as.tools.CallTool(as.ctx, request("Orders_Fail", `{"code":16,"tag":"`+user+`"}`, ""))
			md := service.Metadata(user)
			got := slices.Concat(md["authorization"], md["x-user"], md["x-other"], md["traceparent"])
			if status.Code(err) != codes.Unauthenticated || !slices.Equal(got, []string{"Bearer bridge", user, trace}) || service.Count("Fail "+user) != 1 || service.Count("deadline "+user) != 1 {
				t.Errorf("%s: %v, %v, %d calls", user, err, md, service.Count("Fail "+user))
			}
		})
	}
	callers.Wait()
}

func TestServiceStreamBounds(t *testing.T) {
	r, service := startService(t, nil)
	for arguments, want := range map[string]struct {
		responses int
		truncated string
	}{
		`{}`:                              {0, ""},
		`{"count":1500}`:                  {1000, "had reached 1000 (_maxResponses)"},
		`{"count":9,"bytes":1000000}`:     {5, "had reached 4194304 bytes"},
		`{"hang":true,"_maxSeconds":0.5}`: {0, "500ms had passed (_maxSeconds)"},
		`{"count":2,"code":5}`:            {2, "The stream failed."},
	} {
		result := decode(toJSON(must(r.tools.CallTool(r.ctx, request("Orders_List", arguments, "")))(t).GetResult()))
		content := at(result, "structuredContent")
		contains(t, str(content, "truncated"), want.truncated)
		equal(t, []any{len(at(content, "responses").([]any)), at(content, "truncated") == nil}, []any{want.responses, want.truncated == ""})
		equal(t, at(result, "isError") == true && strings.Contains(str(result, "content", 0, "text"), "NOT_FOUND"), strings.Contains(arguments, "code"))
	}
	// More than flow control holds, in both directions at once.
	big := strings.Repeat(`{"card":"`+strings.Repeat("x", 20_000)+`"},`, 100)
	equal(t, len(at(decode(r.say("Orders_Chat", `{"requests":[`+big+`{}]}`)), "responses").([]any)), 101)
	equal(t, service.Count("List "), 5)
}

func TestServiceDeadlines(t *testing.T) {
	r, service := startService(t, func(s *config.Server) { s.Timeout = 3 * time.Second })
	r.patient().say("Orders_Echo", "")
	r.ctx = t.Context() // with no deadline of its own
	var calls sync.WaitGroup
	results := map[string]chan string{}
	for _, method := range []string{"List", "Export", "Hang"} {
		result := make(chan string, 1)
		results[method] = result
		calls.Go(func() {
			response, err := r.tools.CallTool(r.ctx, request("Orders_"+method, `{"tag":"slow","count":1,"hang":true}`, ""))
			result <- textOf(response.GetResult()) + reasonOf(detail(err))
		})
	}
	calls.Wait()
	contains(t, <-results["List"], `"responses":[{"id":"1"`, "deadline was near")
	contains(t, <-results["Export"], `operation "slow" was started and may still be running`)
	contains(t, <-results["Hang"], "DEADLINE_EXCEEDED")
	equal(t, service.Count("CancelOperation slow"), 0)
}

func TestOperations(t *testing.T) {
	r, service := startService(t, nil)
	begin := func(arguments string) *pb.Task {
		return must(r.tools.CallTool(r.ctx, request("Orders_Export", arguments, withTasks)))(t).GetTask()
	}
	task := begin(`{"tag":"a","count":1}`)
	contains(t, task.GetStatusMessage(), `"count":1`)
	sameJSON(t, textOf(r.awaitTask(task.GetTaskId(), pb.TaskStatus_TASK_STATUS_COMPLETED).GetResult()), `{"id":"7"}`)

	result := r.awaitTask(begin(`{"tag":"b","count":1,"code":9}`).GetTaskId(), pb.TaskStatus_TASK_STATUS_COMPLETED).GetResult()
	equal(t, result.GetIsError(), true)
	contains(t, textOf(result), "FAILED_PRECONDITION")

	id := begin(`{"tag":"c","hang":true}`).GetTaskId()
	must(r.tasks.CancelTask(r.ctx, &pb.CancelTaskRequest{TaskId: id}))(t)
	r.awaitTask(id, pb.TaskStatus_TASK_STATUS_CANCELLED)

	equal(t, begin(`{"tag":"done at once"}`), nil)

	ctx, cancel := context.WithCancel(r.ctx)
	stream := must(r.tools.CallToolStream(ctx, request("Orders_Export", `{"tag":"d","hang":true}`, "")))(t)
	contains(t, must(stream.Recv())(t).GetProgress().GetMessage(), "shop.v1.Job")
	cancel()
	awaitEvent(t, service, "CancelOperation d")
}
