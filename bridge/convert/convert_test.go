package convert_test

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/mcp-grpc/mcp-grpc/bridge/convert"
	mcpgrpcv1 "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

var legacy = convert.Options{Legacy: true}

// cases give MCP's JSON, the message as REST shows it, and the JSON that comes back if that differs.
var cases = []struct{ name, mcp, rest, back string }{
	{"ServerCapabilities", `{}`, `{}`, ""},
	{"ServerCapabilities", `{"tools":{}}`, `{"tools":{}}`, ""},
	{"ServerCapabilities", `{"tools":{"listChanged":false}}`, `{"tools":{"listChanged":false}}`, ""},
	{"ServerCapabilities", `{"tools":{"listChanged":null},"prompts":null}`, `{"tools":{}}`, `{"tools":{}}`},
	{"ServerCapabilities", `{"tools":{"listChanged":"yes"},"extra":null}`, `{"tools":{"extra":{"listChanged":"yes"}},"extra":{"extra":null}}`, ""},
	{"CallToolResponse", `{"content":[{"type":"text","text":"Booked."}],"structuredContent":{"seats":2}}`,
		`{"result":{"content":[{"text":{"text":"Booked."}}],"structuredContent":{"seats":2}}}`, ""},
	{"CallToolResult", `{"content":[],"structuredContent":9007199254740993}`, `{"structuredContent":9007199254740992,"structuredContentJson":"9007199254740993"}`, ""},
	{"CallToolResult", `{"content":[7,{"type":"video","n":1}],"structuredContent":null}`,
		`{"content":[{"unknown":{"type":"video","n":1}}],"structuredContent":null,"exactJson":"{\"content\":[7,{\"type\":\"video\",\"n\":1}]}"}`, ""},
	{"CallToolRequest", `{"name":"t","arguments":{"n":1e-400}}`, `{"name":"t","argumentsJson":"{\"n\":1e-400}"}`, ""},
	{"CallToolRequest", `{"name":"t","arguments":{},"inputResponses":{"1":{"action":"accept","content":{"name":"Ada"}}}}`,
		`{"name":"t","arguments":{},"inputResponses":{"1":{"elicit":{"action":"ELICIT_ACTION_ACCEPT","content":{"name":"Ada"}}}}}`, ""},
	{"ContentBlock", "{\"type\":\"text\",\"text\":\"a\\ud800b\xffc\"}", `{"text":{"text":"a\ufffdb\ufffdc"}}`, `{"type":"text","text":"a\ufffdb\ufffdc"}`},
	{"ContentBlock", `{"type":"image","data":"_-8","mimeType":"i"}`, `{"image":{"data":"/+8=","mimeType":"i"}}`, `{"type":"image","data":"/+8=","mimeType":"i"}`},
	{"ContentBlock", `{"type":"image","data":"data:,!","mimeType":"i"}`, `{"image":{"mimeType":"i","extra":{"data":"data:,!"}}}`, ""},
	{"ResourceContents", `{"uri":"a:","text":"","blob":"AA=="}`, `{"uri":"a:","text":"","extra":{"blob":"AA=="}}`, ""},
	{"ListToolsResponse", `{"tools":[{"name":5,"inputSchema":true,"server":"x"},{"name":"ok","inputSchema":{}}],"ttlMs":1500,"cacheScope":"team"}`,
		`{"tools":[{"extra":{"name":5,"inputSchema":true,"server":"x"}},{"name":"ok","inputSchema":{}}],"ttl":"1.500s","extra":{"cacheScope":"team"}}`, ""},
	{"Prompt", `{"name":"p","arguments":[]}`, `{"name":"p","exactJson":"{\"arguments\":[]}"}`, ""},
	{"ElicitRequest", `{"message":"m","requestedSchema":{"type":"object","properties":{"z":{"type":"integer","maximum":9223372036854775807},"a":{"type":"string","enum":["x"],"enumNames":["X"]},"o":{"type":"object"}}}}`,
		`{"message":"m","form":{"modeOmitted":true,"fields":[{"name":"z","integer":{"maximum":9223372036854776000,"exactJson":"{\"maximum\":9223372036854775807}"}},
		{"name":"a","singleSelect":{"options":[{"value":"x","title":"X"}],"enumNames":true}},{"name":"o","unknown":{"type":"object"}}]}}`, ""},
	{"ElicitRequest", `{"message":"m","mode":"voice"}`, `{"message":"m","extra":{"mode":"voice"}}`, ""},
	{"ElicitForm", `{"type":{},"properties":[]}`, `{"exactJson":"{\"properties\":[],\"type\":{}}"}`, ""},
	{"FormField", `{"type":"string","oneOf":[{"const":"a"}]}`, `{"singleSelect":{"options":[{"value":"a","title":"a"}],"exactJson":"{\"oneOf\":[{\"const\":\"a\"}]}"}}`, ""},
	{"SamplingMessage", `{"role":"user","content":[{"type":"text","text":""}]}`, `{"role":"ROLE_USER","content":[{"text":{}}],"contentIsList":true}`, ""},
	{"Task", `{"taskId":"t","status":"input_required","createdAt":"2026-07-28T12:00:00+02:00","lastUpdatedAt":"today"}`,
		`{"taskId":"t","status":"TASK_STATUS_INPUT_REQUIRED","createdAt":"2026-07-28T10:00:00Z","extra":{"lastUpdatedAt":"today"}}`,
		`{"taskId":"t","status":"input_required","createdAt":"2026-07-28T10:00:00Z","lastUpdatedAt":"today","ttlMs":null}`},
}

func TestCases(t *testing.T) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			m, back := roundTrip(t, legacy, c.name, []byte(c.mcp))
			rest, err := protojson.Marshal(m)
			if err != nil {
				t.Fatal(err)
			}
			same(t, rest, []byte(c.rest))
			if c.back == "" {
				c.back = c.mcp
			}
			same(t, back, []byte(c.back))
		})
	}
}

func TestDeepJSONTravelsAsText(t *testing.T) {
	for depth := 20; depth < 150; depth++ {
		deep := strings.Repeat(`{"a":`, depth) + "1" + strings.Repeat("}", depth)
		// The deepest place that the contract has for free-form JSON.
		data := []byte(`{"method":"notifications/tasks","params":{"taskId":"","ttlMs":1,"inputRequests":{"k":{"method":"sampling/createMessage","params":{"maxTokens":1,"messages":[{"content":
			{"type":"tool_result","toolUseId":"","structuredContent":` + deep + `,"content":[{"type":"resource_link","uri":"","name":"","_meta":` + deep + `,"icons":[{"src":"","x":` + deep + `}]}]}}]}}}}}`)
		_, back := roundTrip(t, legacy, "Notification", data)
		same(t, back, data)
	}
}

func TestWholeDoublesAreIntegers(t *testing.T) {
	arguments, _ := structpb.NewStruct(map[string]any{"a": 3.0, "b": 1e6, "c": 1e21, "d": 0.5, "e": 1e-9, "f": float64(1 << 60)})
	got, err := legacy.ToJSON(&mcpgrpcv1.CallToolRequest{Arguments: arguments})
	if want := `{"name":"","arguments":{"a":3,"b":1000000,"c":1000000000000000000000,"d":0.5,"e":1e-09,"f":1152921504606846976}}`; err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestAnEmptyMarkerYieldsToItsField(t *testing.T) {
	got, _ := convert.ToJSON(&mcpgrpcv1.Icon{Sizes: []string{"any"}, ExactJson: `{"sizes":[]}`})
	same(t, got, []byte(`{"src":"","sizes":["any"]}`))
}

func TestErrorsNameTheirCause(t *testing.T) {
	nan := &structpb.Struct{Fields: map[string]*structpb.Value{"n": structpb.NewListValue(&structpb.ListValue{Values: []*structpb.Value{structpb.NewNumberValue(math.NaN())}})}}
	loop := &structpb.Struct{Fields: map[string]*structpb.Value{}}
	loop.Fields["self"] = structpb.NewStructValue(loop)
	for want, m := range map[string]proto.Message{
		"arguments.n[0]: NaN":            &mcpgrpcv1.CallToolRequest{Arguments: nan},
		"arguments: JSON nests deeper":   &mcpgrpcv1.CallToolRequest{Arguments: loop},
		"argumentsJson: must not be set": &mcpgrpcv1.CallToolRequest{Arguments: nan, ArgumentsJson: "{}"},
		"argumentsJson: must be the":     &mcpgrpcv1.CallToolRequest{ArgumentsJson: "[]"},
		"exactJson: invalid JSON":        &mcpgrpcv1.Tool{ExactJson: "{"},
		"content[0]: is empty":           &mcpgrpcv1.CallToolResult{Content: []*mcpgrpcv1.ContentBlock{nil}},
		"role: 9 is not":                 &mcpgrpcv1.PromptMessage{Role: 9},
		"fields[0]: is empty":            &mcpgrpcv1.ElicitForm{Fields: []*mcpgrpcv1.FormField{nil}},
		"mode of its request":            &mcpgrpcv1.ElicitResult{},
		"does not stand for":             &mcpgrpcv1.WatchToolsResponse{},
		"generated type":                 dynamicpb.NewMessage(new(mcpgrpcv1.Tool).ProtoReflect().Descriptor()),
		"is nil":                         (*mcpgrpcv1.Tool)(nil),
	} {
		if _, err := convert.ToJSON(m); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for data, want := range map[string]string{`[]`: "not an object", `{"a":`: "invalid JSON", `{"listChanged":1}`: "listChanged: must be", strings.Repeat("[", 300): "deeper"} {
		if _, err := convert.ToolsCapabilityFromJSON([]byte(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20s: got %v, want %q", data, err, want)
		}
	}
}

func TestViolationsAreBounded(t *testing.T) {
	content := &structpb.Struct{Fields: map[string]*structpb.Value{}}
	for i := range 1000 {
		content.Fields[strconv.Itoa(i)] = structpb.NewNullValue()
	}
	_, err := convert.ElicitResultToJSON(&mcpgrpcv1.ElicitResult{Action: mcpgrpcv1.ElicitAction_ELICIT_ACTION_ACCEPT, Content: content}, nil)
	if wrong, ok := errors.AsType[*convert.AnswerError](err); !ok || len(wrong.Violations) != 32 {
		t.Errorf("got %.100v", err)
	}
}

func TestOnlyTheCheckedValueOfARepeatedFieldGoesOn(t *testing.T) {
	got, err := convert.ElicitResultToJSON(&mcpgrpcv1.ElicitResult{ExactJson: `{"action":"accept","content":{"a":{},"a":1}}`}, nil)
	if string(got) != `{"action":"accept","content":{"a":1}}` {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestElicitResultTable(t *testing.T) {
	form := new(mcpgrpcv1.ElicitRequest)
	if err := convert.FromJSON([]byte(`{"requestedSchema":{"properties":{"age":{"type":"integer"},"note":{"anyOf":[{"type":"string"},{"type":"null"}]}}}}`), form); err != nil {
		t.Fatal(err)
	}
	var manyFields strings.Builder
	for i := range 10_000 {
		manyFields.WriteString(`"` + strconv.Itoa(i) + `":1,`)
	}
	later := new(mcpgrpcv1.ElicitRequest)
	if err := convert.FromJSON([]byte(`{"mode":"voice"}`), later); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		request *mcpgrpcv1.ElicitRequest
		in, out string // out is JSON, or the field that is wrong
	}{
		{form, `{}`, "action"},
		{urlRequest, `{"action":"maybe"}`, "action"},
		{form, `{"action":"accept","content":{}}`, `{"action":"accept","content":{}}`},
		{form, `{"action":"accept","content":{"age":9007199254740993},"x":1}`, `{"action":"accept","content":{"age":9007199254740993},"x":1}`},
		{form, `{"action":"accept","content":{"age":"old"}}`, "content.age"},
		{nil, `{"action":"accept","content":{"age":"old"}}`, `{"action":"accept","content":{"age":"old"}}`},
		{nil, `{"action":"accept","content":{"age":{}}}`, "content.age"},
		{form, `{"action":"accept","content":{"note":null}}`, `{"action":"accept","content":{"note":null}}`},
		{form, `{"action":"accept","content":{"age":null}}`, "content.age"},
		{form, `{"action":"accept","content":{"other":null}}`, "content.other"},
		{nil, `{"action":"accept"}`, "content"},
		{nil, `{"action":"accept","content":{` + manyFields.String() + `"last":1}}`, "content"},
		{form, `{"action":"accept","content":null}`, "content"},
		{form, `{"action":"decline","content":{"age":1}}`, `{"action":"decline"}`},
		{form, `{"action":"cancel","content":7}`, `{"action":"cancel"}`},
		{urlRequest, `{"action":"accept","content":null}`, `{"action":"accept"}`},
		{urlRequest, `{"action":"decline","content":{}}`, "content"},
		{later, `{}`, "action"},
		{later, `{"action":"accept"}`, `{"action":"accept"}`},
		{later, `{"action":"accept","content":{"clip":{"ms":3}}}`, `{"action":"accept","content":{"clip":{"ms":3}}}`},
		{later, `{"action":"decline","content":{"clip":1}}`, `{"action":"decline"}`},
	} {
		check := func(data []byte, err error) {
			if wrong, ok := errors.AsType[*convert.AnswerError](err); ok && wrong.Violations[0].GetField() == c.out {
				return
			}
			if err != nil || c.out[0] != '{' {
				t.Fatalf("%s: got %s, %v; want %s", c.in, data, err, c.out)
			}
			same(t, data, []byte(c.out))
		}
		if result, err := convert.ElicitResultFromJSON([]byte(c.in), c.request); err != nil {
			check(nil, err)
		} else {
			check(convert.ToJSON(&mcpgrpcv1.InputResponse{Kind: &mcpgrpcv1.InputResponse_Elicit{Elicit: result}}))
		}
		unchecked := new(mcpgrpcv1.InputResponse)
		if err := convert.FromJSON([]byte(c.in), unchecked); err != nil {
			t.Fatal(err)
		}
		check(convert.ElicitResultToJSON(unchecked.GetElicit(), c.request))
	}
}
