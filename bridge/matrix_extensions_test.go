package bridge_test

import (
	"bufio"
	"context"
	"crypto/sha256"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/convert"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

// extensionRPCs gives the RPC and the REST route of each MCP method.
var extensionRPCs = map[string]struct{ rpc, route string }{
	"skills/list":              {"SkillService.ListSkills", "skills"},
	"skills/get":               {"SkillService.GetSkill", "skills:get?uri=URI"},
	"resources/directory/read": {"SkillService.ReadDirectory", "skills:readDirectory?uri=URI"},
	"resources/read":           {"ResourceService.ReadResource", "resources:read?uri=URI"},
	"events/list":              {"EventService.ListEvents", "events"},
	"events/poll":              {"EventService.PollEvents", "events/NAME:poll"},
	"events/subscribe":         {"EventService.SubscribeEvents", "events/NAME:subscribe"},
	"events/unsubscribe":       {"EventService.UnsubscribeEvents", "events/NAME:unsubscribe"},
}

// extensionFront reaches skills and events in MCP's own terms. A failure is its reason, or its JSON-RPC code.
type extensionFront struct {
	name    string
	request func(r *rig, method, params string) (result any, failure string)
	// stream returns a function that waits for the next message.
	stream func(ctx context.Context, r *rig, params string) func() *pb.StreamEventsResponse
}

// contractFront converts to and from the contract's messages for a function that sends them.
func contractFront(send func(r *rig, method, path string, req, resp proto.Message) *pb.Error) func(*rig, string, string) (any, string) {
	return func(r *rig, method, params string) (any, string) {
		name := protoreflect.FullName("mcpgrpc.v1." + extensionRPCs[method].rpc)
		rpc := must(protoregistry.GlobalFiles.FindDescriptorByName(name))(r.t).(protoreflect.MethodDescriptor)
		req := must(protoregistry.GlobalTypes.FindMessageByName(rpc.Input().FullName()))(r.t).New()
		resp := must(protoregistry.GlobalTypes.FindMessageByName(rpc.Output().FullName()))(r.t).New().Interface()
		fromJSON(params, req.Interface())
		req.Set(rpc.Input().Fields().ByName("server"), protoreflect.ValueOfString("s"))
		if e := send(r, method, fmt.Sprintf("/%s/%s", name.Parent(), name.Name()), req.Interface(), resp); e.GetJsonRpc() != nil {
			return nil, fmt.Sprint(e.GetJsonRpc().GetCode())
		} else if e != nil {
			return nil, reasonOf(e)
		}
		return decode(string(must(convert.ToJSON(resp))(r.t))), ""
	}
}

func streamRequest(params string) *pb.StreamEventsRequest {
	req := fromJSON(params, new(pb.StreamEventsRequest))
	req.Server = "s"
	return req
}

var eventData = regexp.MustCompile(`"data":\{[^{}]*\}`)

// keepDigits moves an event's data in a REST reply, which is exact, to where protojson does not round it.
func keepDigits(reply string) []byte {
	if strings.Contains(reply, `"dataJson"`) {
		return []byte(reply)
	}
	return []byte(eventData.ReplaceAllStringFunc(reply, func(member string) string {
		return `"dataJson":` + encode(strings.TrimPrefix(member, `"data":`))
	}))
}

// postJSON sends a message as protobuf's JSON, or a GET for nil.
func postJSON(r *rig, path string, req, resp proto.Message) *pb.Error {
	method, body := "GET", ""
	if req != nil {
		method, body = "POST", protojson.Format(req)
	}
	status, text := r.Fetch(r.t, method, path, body, "Content-Type", "application/json")
	if status == 200 {
		equal(r.t, protojson.Unmarshal(keepDigits(text), resp), nil)
		return nil
	}
	e, details := new(pb.Error), at(decode(text), "details", 0)
	if debug := at(details, "debug"); debug != nil { // as Connect has it
		details = debug
	}
	equal(r.t, protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal([]byte(encode(details)), e), nil)
	return e
}

var extensionFronts = []extensionFront{
	{"grpc", contractFront(func(r *rig, _, path string, req, resp proto.Message) *pb.Error {
		return detail(r.Dial(r.t).Invoke(r.ctx, path, req, resp))
	}), func(ctx context.Context, r *rig, params string) func() *pb.StreamEventsResponse {
		stream := must(pb.NewEventServiceClient(r.Dial(r.t)).StreamEvents(ctx, streamRequest(params)))(r.t)
		return func() *pb.StreamEventsResponse { return must(stream.Recv())(r.t) }
	}},
	{"connect", contractFront(func(r *rig, _, path string, req, resp proto.Message) *pb.Error {
		return postJSON(r, path, req, resp)
	}), func(ctx context.Context, r *rig, params string) func() *pb.StreamEventsResponse {
		events := connect.NewClient[pb.StreamEventsRequest, pb.StreamEventsResponse](closingClient, r.HTTP+pb.EventService_StreamEvents_FullMethodName)
		stream := must(events.CallServerStream(ctx, connect.NewRequest(streamRequest(params))))(r.t)
		r.t.Cleanup(func() { _ = stream.Close() })
		return func() *pb.StreamEventsResponse {
			if !stream.Receive() {
				r.t.Fatal(stream.Err())
			}
			return stream.Msg()
		}
	}},
	{"rest", contractFront(func(r *rig, method, _ string, req, resp proto.Message) *pb.Error {
		fields, route := protoJSON(req), extensionRPCs[method].route
		if !strings.Contains(route, "NAME") {
			req = nil
		}
		route = strings.NewReplacer("NAME", str(fields, "name"), "URI", url.QueryEscape(str(fields, "uri"))).Replace(route)
		return postJSON(r, "/v1/servers/s/"+route, req, resp)
	}), func(ctx context.Context, r *rig, params string) func() *pb.StreamEventsResponse {
		req := streamRequest(params)
		resp := must(r.Do(ctx, "POST", "/v1/servers/s/events/"+req.GetName()+":watch", protojson.Format(req)))(r.t)
		r.t.Cleanup(func() { _ = resp.Body.Close() })
		lines := bufio.NewReader(resp.Body)
		return func() *pb.StreamEventsResponse {
			line, m := must(lines.ReadString('\n'))(r.t), new(pb.StreamEventsResponse)
			if err := protojson.Unmarshal(keepDigits(encode(at(decode(line), "result"))), m); err != nil {
				r.t.Fatal(line)
			}
			return m
		}
	}},
	{"mcp", func(r *rig, method, params string) (any, string) {
		response := r.connect("http", modern, "", "").request(r.ctx, method, decode(params).(object))
		if code := at(response, "error", "code"); code != nil {
			return nil, fmt.Sprint(code)
		}
		return at(response, "result"), ""
	}, func(ctx context.Context, r *rig, params string) func() *pb.StreamEventsResponse {
		h := r.connect("http", modern, "", "")
		h.workers.Go(func() { h.request(ctx, "events/stream", decode(params).(object)) })
		return func() *pb.StreamEventsResponse {
			var note any
			select {
			case note = <-h.notes:
			case <-ctx.Done():
				r.t.Fatal("no notification came")
			}
			params := at(note, "params").(object)
			equal(r.t, integer(params, "_meta", "io.modelcontextprotocol/subscriptionId"), 1)
			delete(params, "_meta")
			m := &pb.StreamEventsResponse{Cursor: new(str(params, "cursor"))}
			switch {
			case str(note, "method") == "notifications/events/event":
				m.Kind = &pb.StreamEventsResponse_Event{Event: fromJSON(encode(params), new(pb.Event))}
			case params["truncated"] == true:
				m.Kind = &pb.StreamEventsResponse_Gap{Gap: fromJSON(encode(params), new(pb.EventsActive))}
			default:
				m.Kind = &pb.StreamEventsResponse_Active{Active: fromJSON(encode(params), new(pb.EventsActive))}
			}
			return m
		}
	}},
}

// outline returns a message's kind, or its event's id, and its cursor.
func outline(m *pb.StreamEventsResponse) string {
	kind := string(m.ProtoReflect().WhichOneof(m.ProtoReflect().Descriptor().Oneofs().Get(0)).Name())
	if m.GetEvent() != nil {
		kind = m.GetEvent().GetEventId()
	}
	return kind + "@" + m.GetCursor()
}

func (f extensionFront) result(r *rig, method, params string) any {
	r.t.Helper()
	result, failure := f.request(r, method, params)
	if failure != "" {
		r.t.Fatalf("%s: %s", method, failure)
	}
	return result
}

const exactEvent = `{"eventId":"e5","name":"tick","timestamp":"2026-01-02T03:04:05Z","x-vendor":true,` +
	`"data":{"n":5,"big":9007199254740993,"asked":9007199254740995}`

// The server has had five events, and has forgotten the first two.
var extensionBehaviours = []struct {
	name  string
	check func(t *testing.T, r *rig, f extensionFront)
}{
	{"lists skills whose files match their digests", func(t *testing.T, r *rig, f extensionFront) {
		skills := at(f.result(r, "skills/list", `{}`), "skills")
		files := at(skills, 0, "resources").([]any)
		equal(t, len(files), 2)
		for _, file := range files {
			text := str(f.result(r, "resources/read", encode(object{"uri": at(file, "uri")})), "contents", 0, "text")
			equal(t, str(file, "digest"), fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(text))))
			equal(t, integer(file, "size"), len(text))
		}
		sameJSON(t, at(skills, 1), `{"uri":"skill://live/SKILL.md","resources":"dynamic","x-vendor":true,`+
			`"frontmatter":{"name":"live","description":"The test skill live.","metadata":{"build":9007199254740993}}}`)
	}},
	{"gets a skill that is not listed, and reads a directory", func(t *testing.T, r *rig, f extensionFront) {
		equal(t, str(f.result(r, "skills/get", `{"uri":"skill://hidden/SKILL.md"}`), "skill", "frontmatter", "name"), "hidden")
		sameJSON(t, at(f.result(r, "resources/directory/read", `{"uri":"skill://refunds"}`), "resources", 1),
			`{"uri":"skill://refunds/references","name":"references","mimeType":"inode/directory"}`)
		_, failure := f.request(r, "skills/get", `{"uri":"skill://none/SKILL.md"}`)
		equal(t, failure, "-32602")
	}},
	{"lists and polls events, with every digit", func(t *testing.T, r *rig, f extensionFront) {
		listed := at(f.result(r, "events/list", `{}`), "events", 1)
		sameJSON(t, []any{at(listed, "name"), at(listed, "delivery")}, `["alarm.raised",["push","poll","webhook"]]`)
		page := f.result(r, "events/poll", `{"name":"tick","cursor":"c4","arguments":{"exact":9007199254740995}}`)
		sameJSON(t, []any{at(page, "events"), at(page, "cursor"), at(page, "hasMore")}, `[[`+exactEvent+`}],"c5",false]`)
	}},
	{"tells an empty cursor from none", func(t *testing.T, r *rig, f extensionFront) {
		page := f.result(r, "events/poll", `{"name":"tick","cursor":"","maxEvents":1}`)
		sameJSON(t, []any{at(page, "truncated"), at(page, "cursor"), at(page, "hasMore")}, `[true,"c3",true]`)
		sameJSON(t, at(f.result(r, "events/poll", `{"name":"tick","cursor":null}`), "events"), `[]`)
	}},
	{"streams from a cursor, with every digit", func(t *testing.T, r *rig, f extensionFront) {
		ctx, cancel := context.WithCancel(r.ctx)
		defer cancel()
		next := f.stream(ctx, r, `{"name":"tick","cursor":"c4","heartbeatMs":45000,"arguments":{"exact":9007199254740995}}`)
		sameJSON(t, toJSON(next().GetActive()), `{"cursor":"c4","truncated":false,"heartbeatMs":45000}`)
		sameJSON(t, toJSON(next().GetEvent()), exactEvent+`,"cursor":"c5"}`)
	}},
	{"reports a gap", func(t *testing.T, r *rig, f extensionFront) {
		ctx, cancel := context.WithCancel(r.ctx)
		defer cancel()
		next := f.stream(ctx, r, `{"name":"tick","cursor":"c0"}`)
		equal(t, []string{outline(next()), outline(next())}, []string{"gap@c2", "e3@c3"})
	}},
	{"tells no expiry from no wish, for a webhook", func(t *testing.T, r *rig, f extensionFront) {
		subject := `"name":"tick","delivery":{"url":"https://example.com/` + f.name + `"`
		for ttl, expires := range map[string]bool{``: true, `,"ttlMs":null`: false, `,"ttlMs":0`: true} {
			params := `{` + subject + `,"mode":"webhook","secret":"whsec_x"}` + ttl + `}`
			got := f.result(r, "events/subscribe", params).(object)
			sameJSON(t, got["x-params"], params)
			refresh, isStated := got["refreshBefore"]
			equal(t, []bool{isStated, refresh != nil}, []bool{true, expires})
		}
		f.result(r, "events/unsubscribe", `{`+subject+`}}`)
		_, failure := f.request(r, "events/unsubscribe", `{`+subject+`}}`)
		equal(t, failure == "-32023" || failure == "-32603", true) // from a legacy server, that code is not MCP's
	}},
}

// TestMatrixOfSkillsAndEvents runs every behaviour over every front and every back end.
func TestMatrixOfSkillsAndEvents(t *testing.T) {
	t.Parallel()
	for _, back := range backEnds {
		t.Run(back.name, func(t *testing.T) {
			t.Parallel()
			shared := startOne(t, back.revision, func(_ *bridge.Config, s *config.Server) { s.Protocol = back.revision },
				"-skills", "one", "-events", "push,poll,webhook", "-backlog", "5", "-forgotten", "2")
			if back.via != nil {
				shared = start(t, harness.One(back.via(shared)))
			}
			extensions := must(shared.servers.Discover(shared.ctx, &pb.DiscoverRequest{}))(t).GetCapabilities().GetExtensions().AsMap()
			sameJSON(t, []any{extensions["io.modelcontextprotocol/skills"], extensions["io.modelcontextprotocol/events"]}, `[{"directoryRead":true},{}]`)
			for _, f := range extensionFronts {
				for _, b := range extensionBehaviours {
					t.Run(f.name+"/"+b.name, func(t *testing.T) {
						r := *shared
						r.t, r.ctx = t, harness.Context(t)
						b.check(t, &r, f)
					})
				}
			}
		})
	}
}
