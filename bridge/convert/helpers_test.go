package convert_test

import (
	"bytes"
	"encoding/json"
	"math/big"
	"reflect"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/mcp-grpc/mcp-grpc/bridge/convert"
	mcpgrpcv1 "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

// fataler is what testing.T and rapid.T share.
type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

func newMessage(name string) proto.Message {
	found, err := protoregistry.GlobalTypes.FindMessageByName(protoreflect.FullName("mcpgrpc.v1." + name))
	if err != nil {
		return nil
	}
	return found.New().Interface()
}

// roundTrip takes JSON to protobuf's bytes and back, under the nesting limit of
// the C++, Java and Python runtimes less the messages that may lie around m.
func roundTrip(t fataler, o convert.Options, name string, data []byte) (proto.Message, []byte) {
	t.Helper()
	m := newMessage(name)
	var request *mcpgrpcv1.ElicitRequest
	var err error
	if name == "ElicitResult" {
		if !bytes.Contains(data, []byte(`"content"`)) {
			request = urlRequest
		}
		m, err = convert.ElicitResultFromJSON(data, request)
	} else {
		err = o.FromJSON(data, m)
	}
	if err != nil {
		t.Fatalf("reading %s: %v", data, err)
	}
	wire, err := proto.Marshal(m)
	if err == nil {
		m = newMessage(name)
		err = proto.UnmarshalOptions{RecursionLimit: 96}.Unmarshal(wire, m)
	}
	if err != nil {
		t.Fatalf("carrying %s: %v", data, err)
	}
	var back []byte
	if result, ok := m.(*mcpgrpcv1.ElicitResult); ok {
		back, err = convert.ElicitResultToJSON(result, request)
	} else {
		back, err = o.ToJSON(m)
	}
	if err != nil {
		t.Fatalf("writing %s: %v", data, err)
	}
	return m, back
}

var urlRequest = &mcpgrpcv1.ElicitRequest{Mode: &mcpgrpcv1.ElicitRequest_Url{Url: &mcpgrpcv1.ElicitUrl{Url: "https://example.com"}}}

type exactNumber string

// meaning decodes JSON with encoding/json and exact fractions: nothing that is under test.
func meaning(t fataler, data []byte) any {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var v any
	if err := decoder.Decode(&v); err != nil {
		t.Fatalf("%s: %v", data, err)
	}
	return exact(v)
}

func exact(v any) any {
	switch v := v.(type) {
	case json.Number:
		_, exponent, _ := strings.Cut(strings.ToLower(string(v)), "e")
		if len(exponent) > 4 {
			return exactNumber(v)
		}
		n, _ := new(big.Rat).SetString(string(v))
		return exactNumber(n.String())
	case []any:
		for i := range v {
			v[i] = exact(v[i])
		}
	case map[string]any:
		for name := range v {
			v[name] = exact(v[name])
		}
	}
	return v
}

func same(t fataler, got, want []byte) {
	t.Helper()
	if !reflect.DeepEqual(meaning(t, got), meaning(t, want)) {
		t.Fatalf("\n got %s\nwant %s", got, want)
	}
}
