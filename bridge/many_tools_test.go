package bridge_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	rpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

// reflectFiles returns the files that declare some symbols, with their imports. It has a client's default bound on a message.
func reflectFiles(t testing.TB, conn *grpc.ClientConn, symbols ...string) *descriptorpb.FileDescriptorSet {
	stream := must(rpb.NewServerReflectionClient(conn).ServerReflectionInfo(t.Context(), grpc.MaxCallRecvMsgSize(4<<20)))(t)
	set, has := new(descriptorpb.FileDescriptorSet), map[string]bool{}
	ask := func(request *rpb.ServerReflectionRequest) {
		equal(t, stream.Send(request), nil)
		response := must(stream.Recv())(t)
		equal(t, response.GetErrorResponse().GetErrorMessage(), "")
		for _, wire := range response.GetFileDescriptorResponse().GetFileDescriptorProto() {
			file := new(descriptorpb.FileDescriptorProto)
			equal(t, proto.Unmarshal(wire, file), nil)
			if !has[file.GetName()] {
				set.File, has[file.GetName()] = append(set.File, file), true
			}
		}
	}
	for _, symbol := range symbols {
		ask(&rpb.ServerReflectionRequest{MessageRequest: &rpb.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: symbol}})
	}
	for i := 0; i < len(set.GetFile()); i++ {
		for _, path := range set.GetFile()[i].GetDependency() {
			if !has[path] {
				ask(&rpb.ServerReflectionRequest{MessageRequest: &rpb.ServerReflectionRequest_FileByFilename{FileByFilename: path}})
			}
		}
	}
	equal(t, stream.CloseSend(), nil)
	_, err := stream.Recv()
	equal(t, err, io.EOF)
	return set
}

func TestAServiceTooLargeForOneMessageIsReflectedInParts(t *testing.T) {
	t.Parallel()
	const tools, prefix = 2600, "mcpgrpc.tools.s0.v1."
	r := start(t, harness.ManyTools(t, 1, tools))
	must(r.Check(r.ctx))(t)
	conn := r.Dial(t)
	set := reflectFiles(t, conn, prefix+"Tools", prefix+"StreamingTools.GetRecord7", prefix+"GetRecord7Request.limit")
	equal(t, proto.Size(set) > 4<<20, true)
	files := must(protodesc.NewFiles(set))(t)
	for _, name := range []protoreflect.FullName{prefix + "Tools", prefix + "StreamingTools"} {
		equal(t, must(files.FindDescriptorByName(name))(t).(protoreflect.ServiceDescriptor).Methods().Len(), tools)
	}

	stream := must(rpb.NewServerReflectionClient(conn).ServerReflectionInfo(r.ctx))(t)
	for question, want := range map[string]string{
		`{"fileContainingSymbol":"` + prefix + `GetRecord7Request.missing"}`: "errorResponse",
		`{"fileContainingSymbol":"` + prefix + `Tools.Missing"}`:             "errorResponse",
		`{"fileByFilename":"mcpgrpc/tools/s0/v1/messages_99.proto"}`:         "errorResponse",
		`{"allExtensionNumbersOfType":"` + prefix + `Missing"}`:              "errorResponse",
		`{"allExtensionNumbersOfType":"` + prefix + `GetRecord7Request"}`:    "allExtensionNumbersResponse",
	} {
		request := new(rpb.ServerReflectionRequest)
		equal(t, protojson.Unmarshal([]byte(question), request), nil)
		equal(t, stream.Send(request), nil)
		contains(t, protojson.Format(must(stream.Recv())(t)), want)
	}
}

func TestWhatIsKeptOfAListFollowsTheCallerAndTheConfig(t *testing.T) {
	t.Parallel()
	const adaKey, bobKey = "the-key-of-ada-who-sees-all", "the-key-of-bob-who-sees-less"
	cfg := harness.ManyTools(t, 2, 3)
	cfg.Auth.APIKeys = map[string]string{"ada": adaKey, "bob": bobKey}
	rules := func(hidden string) []config.Rule {
		return []config.Rule{{Principals: []string{"*"}}, {Principals: []string{"key:bob"}, Deny: true, Tools: []string{hidden}}}
	}
	cfg.Rules, cfg.StateDir = rules("get_record_1"), t.TempDir()
	r := start(t, cfg)
	// sees returns the methods that each way of asking tells a caller of.
	sees := func(key string, want ...string) {
		t.Helper()
		conn := r.Dial(t, grpc.WithStreamInterceptor(func(ctx context.Context, d *grpc.StreamDesc, c *grpc.ClientConn, method string, next grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
			return next(metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+key), d, c, method, opts...)
		}))
		invoke := func(method string) error {
			return conn.Invoke(r.as(key).ctx, "/mcpgrpc.tools.s0.v1.Tools/"+method, new(emptypb.Empty), new(emptypb.Empty))
		}
		_, document := r.Fetch(t, "GET", "/openapi.json", "", "Authorization", "Bearer "+key)
		equal(t, json.Valid([]byte(document)), true)
		reflected, suggested := reflectFiles(t, conn, "mcpgrpc.tools.s0.v1.Tools").String(), invoke("GetRecord").Error()
		for _, method := range []string{"GetRecord0", "GetRecord1", "GetRecord2", "GetRecordX"} {
			shown := slices.Contains(want, method)
			equal(t,
				[]any{method, strings.Contains(document, "s0_"+method), strings.Contains(reflected, method), strings.Contains(suggested, method), invoke(method) == nil},
				[]any{method, shown, shown, shown, shown})
		}
	}
	reload := func() {
		cfg.GRPC, cfg.HTTP = r.GRPC, strings.TrimPrefix(r.HTTP, "http://")
		equal(t, r.Reload(cfg), nil)
	}
	for range 2 {
		sees(adaKey, "GetRecord0", "GetRecord1", "GetRecord2")
		sees(bobKey, "GetRecord0", "GetRecord2")
	}
	cfg.Rules = rules("get_record_2")
	reload()
	sees(bobKey, "GetRecord0", "GetRecord1")

	server := cfg.Servers["s0"]
	server.ToolOverrides = map[string]config.ToolOverride{"get_record_0": {Name: "get_record_x"}}
	cfg.Servers = map[string]config.Server{"s0": server}
	reload()
	sees(adaKey, "GetRecordX", "GetRecord1", "GetRecord2")
	sees(bobKey, "GetRecordX", "GetRecord1")
}

// BenchmarkManyTools has 1,000 and 10,000 tools, on one server and on servers of 100 each. The
// lists have been read. A first request is the first of its kind that a bridge gets.
func BenchmarkManyTools(b *testing.B) {
	for _, size := range []struct{ servers, tools int }{{1, 1000}, {1, 10_000}, {10, 100}, {100, 100}} {
		var running *harness.Bridge
		var conn *grpc.ClientConn
		restart := func(b *testing.B) {
			cfg := harness.ManyTools(b, size.servers, size.tools)
			if strings.Contains(b.Name(), "UnderRules") {
				cfg.Rules = []config.Rule{{Principals: []string{"*"}}, {Deny: true, Tools: []string{"delete_*"}}}
			}
			running = harness.Start(b, cfg)
			conn = running.Dial(b)
			must(running.Check(b.Context()))(b)
		}
		call := func(b *testing.B, i int, method string, want codes.Code) {
			path := fmt.Sprintf("/mcpgrpc.tools.s%d.v1.Tools/%s%d", i%size.servers, method, i/size.servers%size.tools)
			equal(b, status.Code(conn.Invoke(b.Context(), path, new(emptypb.Empty), new(emptypb.Empty))), want)
		}
		reflectAll := func(b *testing.B, _ int) {
			services := make([]string, size.servers)
			for i := range services {
				services[i] = fmt.Sprintf("mcpgrpc.tools.s%d.v1.Tools", i)
			}
			reflectFiles(b, conn, services...)
		}
		openAPI := func(b *testing.B, _ int) {
			response := must(running.Do(b.Context(), "GET", "/openapi.json", ""))(b)
			b.ReportMetric(float64(must(io.Copy(io.Discard, response.Body))(b))/1e6, "MB")
			equal(b, []any{response.Body.Close(), response.StatusCode}, []any{nil, 200})
		}
		for _, c := range []struct {
			name  string
			first bool
			run   func(b *testing.B, i int)
		}{
			{"KnownMethod", false, func(b *testing.B, _ int) { call(b, 0, "GetRecord", codes.OK) }},
			{"NewMethod", false, func(b *testing.B, i int) { call(b, i, "GetRecord", codes.OK) }},
			{"NewMethodUnderRules", false, func(b *testing.B, i int) { call(b, i, "GetRecord", codes.OK) }},
			{"UnknownMethod", false, func(b *testing.B, i int) { call(b, i, "GetRecrod", codes.NotFound) }},
			{"FirstReflection", true, reflectAll},
			{"Reflection", false, reflectAll},
			{"FirstOpenAPI", true, openAPI},
			{"OpenAPI", false, openAPI},
		} {
			b.Run(fmt.Sprintf("%s/%dx%d", c.name, size.servers, size.tools), func(b *testing.B) {
				if restart(b); !c.first {
					c.run(b, 0)
				}
				for i := 1; b.Loop(); i++ {
					if c.run(b, i); c.first {
						b.StopTimer()
						running.Stop()
						restart(b)
						b.StartTimer()
					}
				}
			})
		}
	}
}
