package cluster

import (
	"encoding/json"
	"errors"
	"net/http"
	"reflect"
	"testing"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	pb "github.com/mcp-grpc/mcp-grpc/bridge/internal/middleware/cluster/clusterpb"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// local are the fields that are not forwarded. Any other that a type of package core gains fails
// the test until proto/ and convert.go have it.
var local = map[string]bool{
	"Options.Session": true, "Options.Notify": true, "Options.Ask": true, "Options.ReplicaLocal": true,
	"Options.Exclusive": true, "Options.AwaitTurn": true, "Options.Whole": true, "Options.Unpaged": true, "Item.SignIn": true,
	"Caller.Forwarded": true, "Caller.Operator": true, "Result.Session": true, "Notification.Decisions": true, "Request.RPCID": true,
	"Error.RequestID": true, "Error.ToolResult": true, "Error.Cursor": true, "Options.Backlog": true, "Options.Paced": true, "Options.PushOnly": true, "Options.PollFor": true, "Caller.Credential": true,
}

// fill gives every field a value, with absent and empty objects among them, and text that is not UTF-8.
func fill(t *rapid.T, v reflect.Value) {
	text := func(choices ...rawjson.Value) rawjson.Value { return rapid.SampledFrom(choices).Draw(t, "JSON") }
	switch field := v.Addr().Interface().(type) {
	case *rawjson.Value:
		*field = text(nil, []byte("null"), []byte(`[1.50, "<a>"]`))
		return
	case *rawjson.Object:
		*field = text(nil, []byte("{}"), []byte(`{"b": 9007199254740993, "a\n": { }}`)).Object()
		return
	case *mcp.Capabilities: // whose other fields follow from its JSON
		*field = mcp.ParseCapabilities(text(nil, []byte("{}"), []byte(`{"elicitation": {}, "roots": {}}`)))
		return
	case **core.Caller:
		*field = new(core.Caller)
		fill(t, v.Elem())
		return
	case *http.Header:
		*field = http.Header{"A": {"\xff", ""}}
		return
	}
	count := func() int { return rapid.IntRange(-1, 2).Draw(t, "count") }
	switch v.Kind() {
	case reflect.Bool:
		v.SetBool(rapid.Bool().Draw(t, "flag"))
	case reflect.Int, reflect.Int64:
		v.SetInt(int64(rapid.Int().Draw(t, "number")))
	case reflect.Uint8, reflect.Uint64:
		v.SetUint(rapid.Uint64().Draw(t, "number"))
	case reflect.String:
		v.SetString(string(rapid.SliceOfN(rapid.Byte(), 0, 3).Draw(t, "text")))
	case reflect.Pointer:
		if count() >= 0 {
			v.Set(reflect.New(v.Type().Elem()))
			fill(t, v.Elem())
		}
	case reflect.Slice:
		if n := count(); n > 0 {
			v.Set(reflect.MakeSlice(v.Type(), n, n))
		}
		fallthrough
	case reflect.Array:
		for i := range v.Len() {
			fill(t, v.Index(i))
		}
	case reflect.Map:
		if n := count(); n >= 0 {
			v.Set(reflect.MakeMap(v.Type()))
			for _, key := range []string{"A", "b"}[:n] {
				value := reflect.New(v.Type().Elem()).Elem()
				fill(t, value)
				v.SetMapIndex(reflect.ValueOf(key), value)
			}
		}
	case reflect.Interface: // a claim
		v.Set(reflect.ValueOf(map[string]any{"roles": []any{"<a>", true, nil, json.Number("9007199254740993")}}))
	case reflect.Struct:
		for i := range v.NumField() {
			if !local[v.Type().Name()+"."+v.Type().Field(i).Name] {
				fill(t, v.Field(i))
			}
		}
	default:
		t.Fatalf("a %s cannot be forwarded, and is not listed as local", v.Type())
	}
}

// roundTrip sends a random value through its message's bytes.
func roundTrip[T any, M proto.Message](t *rapid.T, encode func(T) M, decode func(M) T) {
	var sent T
	fill(t, reflect.ValueOf(&sent).Elem())
	message := encode(sent)
	wire, err := proto.Marshal(message)
	received := message.ProtoReflect().New().Interface().(M)
	if err := errors.Join(err, proto.Unmarshal(wire, received)); err != nil {
		t.Fatal(err)
	}
	if got := decode(received); !reflect.DeepEqual(sent, got) {
		t.Fatalf("a field is lost: carry it in proto/ and convert.go, or list it as local\nsent %+v\ngot  %+v", sent, got)
	}
}

func TestEveryFieldIsCarriedOrLocal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		roundTrip(t, func(r core.Request) *pb.ForwardRequest { return encodeRequest(&r) }, func(m *pb.ForwardRequest) core.Request {
			r, err := decodeRequest(m)
			if err != nil {
				t.Fatal(err)
			}
			return *r
		})
		roundTrip(t, encodeNotification, decodeNotification)
		roundTrip(t, encodeResult, decodeResult)
		roundTrip(t, func(e core.Error) *pb.Error { return encodeError(&e) }, func(m *pb.Error) core.Error { return *decodeError(m) })
	})
}
