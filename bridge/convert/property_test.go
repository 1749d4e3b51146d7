package convert_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"pgregory.net/rapid"

	"github.com/mcp-grpc/mcp-grpc/bridge/convert"
)

func TestMain(m *testing.M) {
	// Defaults, which the command line overrides.
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "1000")
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

var (
	numbers = rapid.StringMatching(`-?(0|[1-9][0-9]{0,21})(\.[0-9]{1,20})?([eE][-+]?[0-9]{1,3})?`)
	words   = rapid.SampledFrom(strings.Fields(`type text content name method params mode form url requestedSchema properties enum oneOf anyOf
		items const title enumNames string array integer default maximum _meta extra role user action accept error code roots model uri
		resource resource_link tool_result arguments inputSchema tools resultType task input_required inputRequests inputResponses ttlMs
		elicitation/create roots/list notifications/message io.modelcontextprotocol/serverInfo structuredContent audience annotations`))
)

// anyJSON draws JSON whose names and strings are mostly MCP's, with nulls or without.
func anyJSON(t *rapid.T, depth int, object, nulls bool) string {
	kind := 6
	if !object {
		kind = rapid.IntRange(0, min(7, 3+4*depth)).Draw(t, "kind")
	}
	var parts []string
	switch kind {
	case 0:
		return numbers.Draw(t, "number")
	case 1:
		return map[bool]string{true: "null", false: "false"}[nulls]
	case 2:
		text, _ := json.Marshal("!" + rapid.String().Draw(t, "text")) // never base64, which may be respelt
		return string(text)
	case 3:
		return `"` + words.Draw(t, "word") + `"`
	case 4:
		for range rapid.IntRange(0, 2).Draw(t, "elements") {
			parts = append(parts, anyJSON(t, depth-1, false, nulls))
		}
		return "[" + strings.Join(parts, " , ") + "]"
	}
	for _, name := range rapid.SliceOfNDistinct(words, 0, 6, rapid.ID).Draw(t, "names") {
		parts = append(parts, fmt.Sprintf("%q: %s", name, anyJSON(t, depth-1, false, nulls)))
	}
	return "{" + strings.Join(parts, ",") + "}"
}

// mirrors returns the name of every message that converts.
func mirrors() (names []string) {
	protoregistry.GlobalTypes.RangeMessages(func(mt protoreflect.MessageType) bool {
		if convert.FromJSON([]byte(`{}`), mt.New().Interface()) == nil {
			names = append(names, string(mt.Descriptor().Name()))
		}
		return true
	})
	slices.Sort(names)
	return names
}

func TestFreeFormJSONIsExactEverywhere(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v := anyJSON(t, 3, false, true)
		for name, frame := range map[string]string{
			"CallToolResult":  `{"content":[{"type":"?","v":V},{"type":"text","text":"","v":V}],"structuredContent":V,"_meta":{"v":V},"v":V}`,
			"CallToolRequest": `{"name":"t","arguments":{"v":V},"_meta":{"v":V}}`,
			"LogMessage":      `{"data":V}`,
			"JsonRpcError":    `{"code":1,"message":"","data":V}`,
		} {
			data := []byte(strings.ReplaceAll(frame, "V", v))
			_, back := roundTrip(t, convert.Options{Legacy: true, JSONOnly: rapid.Bool().Draw(t, "jsonOnly")}, name, data)
			same(t, back, data)
		}
	})
}

// holds reports whether got has all that want has. It may have required members besides.
func holds(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		object, ok := got.(map[string]any)
		for name, v := range want {
			ok = ok && holds(object[name], v)
		}
		return ok
	case []any:
		list, ok := got.([]any)
		return ok && slices.EqualFunc(list, want, holds)
	}
	return got == want
}

func TestNothingIsDropped(t *testing.T) {
	names := rapid.SampledFrom(mirrors())
	rapid.Check(t, func(t *rapid.T) {
		name, data := names.Draw(t, "message"), []byte(anyJSON(t, 4, true, false))
		if name == "Task" { // a task has no resultType of its own
			data = []byte(strings.ReplaceAll(string(data), "resultType", "r"))
		}
		if _, back := roundTrip(t, convert.Options{}, name, data); !holds(meaning(t, back), meaning(t, data)) {
			t.Fatalf("%s:\n sent %s\n got %s", name, data, back)
		}
	})
}

// FuzzRoundTrip checks that any JSON object converts, and that what comes back is stable.
func FuzzRoundTrip(f *testing.F) {
	names := mirrors()
	for _, c := range cases {
		f.Add(uint8(slices.Index(names, c.name)), []byte(c.mcp))
	}
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		name := names[int(which)%len(names)]
		if convert.FromJSON(data, newMessage(name)) != nil {
			return
		}
		_, once := roundTrip(t, convert.Options{}, name, data)
		_, twice := roundTrip(t, convert.Options{}, name, once)
		same(t, twice, once)
	})
}
