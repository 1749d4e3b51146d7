package bridge_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
	"github.com/mcp-grpc/mcp-grpc/internal/testservice"
)

type (
	overrides = map[string]config.ToolOverride
	values    = map[string]json.RawMessage
)

// shop is a server whose tool "place" returns the params that it was called with.
func shop(t *testing.T, changes overrides) config.Server {
	const tools = `[{"name":"place","description":"Old.","inputSchema":{"type":"object","additionalProperties":false,"required":["tenantId","item"],
		"properties":{"tenantId":{"type":"string"},"item":{"type":"string"},"debugOptions":{"type":"object"},
			"shipping":{"anyOf":[{"$ref":"#/$defs/Shipping"},{"type":"null"}]},
			"lines":{"type":"array","items":{"type":"object","properties":{"sku":{"type":"string"},"currency":{"type":"string"}}}}},
		"$defs":{"Shipping":{"type":"object","required":["speed"],"properties":{"speed":{"type":"string"},"carrier":{"type":"string"}}}}}},
		{"name":"get","inputSchema":{"type":"object","properties":{"id":{"type":"string"}}}}]`
	server := scripted(t, modern, func(method string, params any) string {
		if method == "tools/list" {
			return `"result":{"ttlMs":60000,"tools":` + encode(decode(tools)) + `}`
		}
		return `"result":` + encode(object{"content": []any{object{"type": "text", "text": encode([]any{at(params, "name"), at(params, "arguments")})}}})
	})
	server.ToolOverrides, server.ValidateArguments = changes, "all"
	return server
}

var placeOrder = overrides{
	"*": {Fixed: values{"tenant_id": []byte(`"acme"`)}, Annotations: []byte(`{"readOnlyHint":true}`)},
	"place": {
		Name: "place_order", Description: "New.", Annotations: []byte(`{"readOnlyHint":false}`), Hide: []string{"debugOptions", "shipping.carrier"},
		Fixed: values{"lines.currency": []byte(`"EUR"`)}, Defaults: values{"shipping.speed": []byte(`"STANDARD"`)},
	},
}

func TestAToolIsShaped(t *testing.T) {
	t.Parallel()
	server := shop(t, placeOrder)
	server.Instructions = "Amounts are in cents."
	r := start(t, harness.One(server))
	h := r.connect("http", legacy, "", "")
	equal(t, str(h.handshake, "result", "instructions"), server.Instructions)
	sameJSON(t, at(h.result("tools/list", "{}"), "tools", 0), `{"name":"place_order","description":"New.","annotations":{"readOnlyHint":false},
		"inputSchema":{"type":"object","additionalProperties":false,"required":["item"],"properties":{"item":{"type":"string"},
			"shipping":{"anyOf":[{"type":"object","properties":{"speed":{"type":"string","default":"STANDARD"}}},{"type":"null"}]},
			"lines":{"type":"array","items":{"type":"object","properties":{"sku":{"type":"string"}}}}}}}`)
	sameJSON(t, r.say("place_order", `{"item":"tea"}`), `["place",{"item":"tea","tenantId":"acme","shipping":{"speed":"STANDARD"}}]`)
	sameJSON(t, r.say("place_order", `{"item":"tea","Shipping":{"carrier":"x"},"Shipping":{"speed":"FAST"},"lines":[{"sku":"a"}]}`),
		`["place",{"item":"tea","tenantId":"acme","shipping":{"speed":"FAST"},"lines":[{"sku":"a","currency":"EUR"}]}]`)
	sameJSON(t, r.say("get", ""), `["get",{}]`)
	for _, more := range []string{
		`"tenantId":"x"`, `"tenant_id":"x"`, `"TENANT-ID":null`, `"t\u0065nantId":"x"`, `"debug_options":{}`, `"shipping":{"Carrier":"x"}`,
		`"shipping.carrier":"x"`, `"shipping":"{\"carrier\":\"x\"}"`, `"shipping":{},"SHIPPING":{}`, `"lines":[{},{"currency":"USD"}]`,
	} {
		equal(t, r.fail("place_order", `{"item":"tea",`+more+`}`, "INVALID_ARGUMENTS").GetMayHaveRun(), false)
	}
	r.fail("get", `{"tenantId":"x"}`, "INVALID_ARGUMENTS")
	for _, name := range []string{"place", "Place", "Place_Order"} {
		r.fail(name, `{"item":"tea"}`, "TOOL_NOT_FOUND")
	}
	files, _, _ := r.ProtoFiles(r.ctx)
	typed := string(files["mcpgrpc/tools/s/v1/tools.proto"])
	equal(t, []bool{strings.Contains(typed, "rpc PlaceOrder"), strings.Contains(typed, "tenant")}, []bool{true, false})

	locked := harness.One(server)
	locked.ToolLock = filepath.Join(t.TempDir(), "lock")
	equal(t, os.WriteFile(locked.ToolLock, must(r.LockFile(r.ctx))(t), 0o600), nil)
	equal(t, r.Reload(locked), nil)
	contains(t, r.say("place_order", `{"item":"tea"}`), "acme")
}

func TestGuardsSeeBothNamesAndTheFinalArguments(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"place", "place_order"} {
		cfg := harness.One(shop(t, placeOrder))
		cfg.Rules = denying(config.Rule{Tools: []string{name}})
		equal(t, start(t, cfg).toolNames("s", ""), []string{"get"})

		server := shop(t, placeOrder)
		server.ConfirmTools = []string{name}
		r := start(t, harness.One(server))
		req, questions := r.ask(request("place_order", `{"item":"tea"}`, formOnly))
		contains(t, questions["1"].GetElicit().GetMessage(), `"tenantId": "acme"`, "STANDARD")
		contains(t, textOf(must(r.tools.CallTool(r.ctx, answered(req, questions, accept)))(t).GetResult()), `"place"`, "acme")
	}
}

func TestFixedValuesOutlastAHookThatLeavesThemOut(t *testing.T) {
	t.Parallel()
	var replacement atomic.Value
	r := start(t, harness.One(shop(t, placeOrder)), bridge.WithInterceptor(func(next bridge.CallFunc) bridge.CallFunc {
		return func(ctx context.Context, call *bridge.Call) (json.RawMessage, error) {
			call.Arguments = fmt.Append(nil, replacement.Load())
			return next(ctx, call)
		}
	}))
	for replaced, want := range map[string]string{
		`{"item":"pie","lines":[{"sku":"a"}]}`:             `{"item":"pie","tenantId":"acme","lines":[{"sku":"a","currency":"EUR"}]}`,
		`{"item":"pie","tenantId":null}`:                   `{"item":"pie","tenantId":"acme"}`,
		`{"item":"pie","tenant_id":"b","debugOptions":{}}`: `{"item":"pie","tenantId":"b","debugOptions":{}}`,
	} {
		replacement.Store(replaced)
		sameJSON(t, r.say("place_order", `{"item":"tea"}`), `["place",`+want+`]`)
	}
}

func TestAnOverrideThatDoesNotFitFailsItsServer(t *testing.T) {
	t.Parallel()
	for want, changes := range map[string]overrides{
		`"plaec", which matches no tool; did you mean "place"`:         {"plaec": {Description: "x"}},
		`"tenatId", which no tool "*" has; did you mean "tenantId"`:    {"*": {Fixed: values{"tenatId": []byte(`1`)}}},
		`"shipping.sped", which no tool "place" has; did you mean "sh`: {"place": {Hide: []string{"shipping.sped"}}},
		`"item.size", which no tool`:                                   {"place": {Hide: []string{"item.size"}}},
		`"debugOptions" a value that is no object`:                     {"place": {Fixed: values{"debugOptions": []byte(`"on"`)}}},
		`"lines" a value that is no array`:                             {"place": {Defaults: values{"lines": []byte(`{}`)}}},
		`hides "item", which "place" requires`:                         {"place": {Hide: []string{"item"}}},
		`the same name, "get"`:                                         {"place": {Name: "get"}},
		`renames "Place", which must be spelt "place"`:                 {"Place": {Name: "order"}},
	} {
		r := start(t, harness.One(shop(t, changes)))
		contains(t, r.fail("get", "", "SERVER_UNAVAILABLE").GetMessage(), want)
		equal(t, r.server("s").GetState(), pb.ServerState_SERVER_STATE_FAILED)
	}
}

func TestAHiddenFieldIsRefusedUnderItsProtobufName(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "orders.proto")
	equal(t, os.WriteFile(path, []byte(`syntax = "proto3"; package shop.v1; service Orders { rpc Echo(Order) returns (Order); }
		message Order { int64 id = 1; string display_name = 2 [json_name = "label"]; }`), 0o600), nil)
	server := orders(testservice.Start(t, "v1"))
	server.Descriptors, server.ToolOverrides = []string{path}, overrides{"Orders_Echo": {Hide: []string{"label"}}}
	r := start(t, harness.One(server))
	r.say("Orders_Echo", `{"id":1}`)
	r.fail("Orders_Echo", `{"display_name":"x"}`, "INVALID_ARGUMENTS")
}

// TestMatrixOfShaping holds overrides, _fields and maxResultBytes to every front.
func TestMatrixOfShaping(t *testing.T) {
	t.Parallel()
	server := orders(testservice.Start(t, "v1"))
	server.MaxResultBytes = 2048
	server.ToolOverrides = overrides{"Orders_Echo": {Name: "echo", Fixed: values{"display_name": []byte(`"acme"`)}, Defaults: values{"state": []byte(`"OPEN"`)}}}
	r := start(t, harness.One(server))
	eachFront(t, r, func(t *testing.T, s scene) {
		equal(t, slices.Contains(s.plain.list(), "echo"), true)
		sameJSON(t, s.plain.call(s.ctx, call{tool: "echo", arguments: `{"id":1}`}).text(), `{"id":"1","displayName":"acme","state":"OPEN"}`)
		sameJSON(t, s.plain.call(s.ctx, call{tool: "echo", arguments: `{"state":"PAID","_fields":["state"]}`}).text(), `{"state":"PAID"}`)
		equal(t, s.plain.call(s.ctx, call{tool: "echo", arguments: `{"display_name":"x"}`}).result, nil)
		o := s.plain.call(s.ctx, call{tool: "Orders_List", arguments: `{"count":20,"bytes":100}`})
		contains(t, str(o.result, "structuredContent", "_truncated"), "of 20 items")
		o = s.plain.call(s.ctx, call{tool: "Orders_List", arguments: `{"count":20,"bytes":100,"_fields":["responses.id"]}`})
		equal(t, str(o.result, "structuredContent", "responses", 19, "id"), "20")
	})
	_, body := r.Fetch(t, http.MethodPost, "/tools/s/echo", `{"_fields":["displayName"]}`)
	sameJSON(t, body, `{"displayName":"acme"}`)
	id := must(r.tools.CallTool(r.ctx, request("Orders_Export", `{"count":2,"_fields":["absent"]}`, withTasks)))(t).GetTask().GetTaskId()
	contains(t, toJSON(r.awaitTask(id, pb.TaskStatus_TASK_STATUS_COMPLETED)), "_fields was not applied")
}

// TestMatrixOfToolSearch holds the four tools to every front that is MCP, and each era of server.
func TestMatrixOfToolSearch(t *testing.T) {
	eachEra(t, func(t *testing.T, revision string) {
		journal := harness.NewJournal(t)
		server := harness.Server(revision, "-journal", string(journal))
		server.ConfirmTools = []string{"strict"}
		r := start(t, bridge.Config{
			ToolSearch: true, Servers: map[string]config.Server{"s": server, "shop": shop(t, placeOrder)},
			Rules: denying(config.Rule{Tools: []string{"info"}}),
		}, censor(new(atomic.Int64)))
		equal(t, slices.Contains(r.toolNames("s", ""), "echo"), true)
		eachFront(t, r, func(t *testing.T, s scene) {
			if !strings.HasPrefix(s.front.name, "mcp") && !strings.HasPrefix(s.front.name, "stdio") {
				return
			}
			use := func(tool, arguments string) string {
				return s.all.call(s.ctx, call{tool: tool, arguments: arguments, answer: func(any) any { return decode(ada) }}).text()
			}
			equal(t, s.all.list(), []string{"search_tools", "describe_tool", "call_tool", "call_read_only_tool"})
			equal(t, use("search_tools", `{"query":"echo","limit":1}`), "s__echo [read-only]: The test tool echo.")
			contains(t, use("search_tools", `{"query":"order"}`), "shop__place_order: New.")
			contains(t, use("search_tools", `{"query":"info"}`), "None of")
			contains(t, use("describe_tool", `{"name":"s__strict"}`), `"required":["n"]`)
			for _, tool := range []string{"describe_tool", "call_tool", "call_read_only_tool"} {
				contains(t, use(tool, `{"name":"s__info"}`), `has no tool "info"`)
			}
			equal(t, use("call_read_only_tool", `{"name":"s__echo","arguments":{"tag":"short secret","b":1},"fields":["tag"]}`), `{"tag":"long ***"}`)
			contains(t, use("call_read_only_tool", `{"name":"s__big"}`), "was not called")
			contains(t, use("call_tool", `{"name":"s__echo","tag":"a"}`), `no argument "tag"`)
			equal(t, use("s__echo", `{"tag":"a"}`), `{"tag":"a"}`)
			equal(t, len(use("call_tool", `{"name":"s__big","arguments":{"bytes":100000}}`)) < 48<<10, true)
			equal(t, len(use("s__big", `{"bytes":100000}`)), 100000)

			once := call{tool: "call_tool", arguments: `{"name":"s__echo","arguments":{"tag":"` + s.tag + `"}}`, once: s.tag}
			equal(t, s.all.call(s.ctx, once).text(), s.all.call(s.ctx, once).text())
			equal(t, len(journal.Lines("run echo "+s.tag)), 1)
			contains(t, use("call_tool", `{"name":"s__ask","arguments":"{\"rounds\":2}"}`), "Ada")
			contains(t, use("call_tool", `{"name":"s__task","arguments":{"ask":true}}`), "Ada")
			s.all.call(s.ctx, call{tool: "call_tool", arguments: `{"name":"s__strict","arguments":{"n":1}}`, answer: func(question any) any {
				contains(t, str(question, "params", "message"), `"strict"`)
				return decode(accept)
			}})
			o := s.all.call(s.ctx, call{tool: "call_tool", arguments: `{"name":"s__chatter","arguments":{"steps":1,"tag":"a"}}`, logs: true})
			equal(t, o.progress, []string{"a"})
		})
		contains(t, r.Log.String(), "server=s tool=strict outcome=ok", "confirm:accept")
		equal(t, strings.Contains(r.Log.String(), "tool=call_tool"), false)
	})
}

func TestALargeAPIIsAffordable(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "big.proto")
	equal(t, os.WriteFile(path, []byte(testservice.LargeAPI(109, 300)), 0o600), nil)
	cfg := harness.One(config.Server{URL: testservice.Start(t, "v1").URL, Methods: []string{"big.Big/*"}, Descriptors: []string{path}})
	cfg.ToolSearch = true
	r := start(t, cfg)
	r.toolNames("s", "") // a merged list would not wait for a server that is slow to start
	h := r.connect("http", modern, "", "")
	size := len(encode(h.result("tools/list", "{}")))
	equal(t, size < 3000, true)
	for i := range 5 {
		name := fmt.Sprint("Big_Method", 20*i)
		found := encode(h.result("tools/call", `{"name":"search_tools","arguments":{"query":"big method`+fmt.Sprint(20*i)+`"}}`))
		described := encode(h.result("tools/call", `{"name":"describe_tool","arguments":{"name":"`+name+`"}}`))
		contains(t, found, `"text":"`+name)
		contains(t, described, "field8", `\"open\"`, "resultFields")
		size += len(found) + len(described)
	}
	if t.Logf("%d bytes", size); size > 35_000 {
		t.Error("that is too much")
	}
}

// BenchmarkToolSearch gives the time of one search through /mcp.
func BenchmarkToolSearch(b *testing.B) {
	for _, count := range []int{100, 10_000} {
		for _, rules := range [][]config.Rule{nil, denying(config.Rule{Tools: []string{"delete_*"}})} {
			b.Run(fmt.Sprint(count, " tools, ", len(rules), " rules"), func(b *testing.B) {
				server := harness.Server(legacy, "-tools", fmt.Sprint(count/2))
				cfg := bridge.Config{ToolSearch: true, Rules: rules, Servers: map[string]config.Server{"s": server, "t": server}}
				r := harness.Start(b, cfg)
				body := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"search_tools","arguments":{"query":"a test tool to echo"},` +
					`"_meta":{"io.modelcontextprotocol/protocolVersion":"` + modern + `","io.modelcontextprotocol/clientCapabilities":{}}}}`
				search := func() {
					_, got := r.Fetch(b, http.MethodPost, "/mcp", body, "Mcp-Protocol-Version", modern, "Mcp-Method", "tools/call", "Mcp-Name", "search_tools")
					contains(b, got, "s__echo")
				}
				search()
				for b.Loop() {
					search()
				}
			})
		}
	}
}
