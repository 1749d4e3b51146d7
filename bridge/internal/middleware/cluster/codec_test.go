package cluster

import (
	"encoding/json"
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
)

// stays are the fields that are not forwarded. Any other that the waist gains fails the test
// until the codec has it.
var stays = map[string]bool{"Options.Session": true, "Options.ReplicaLocal": true, "Options.Notify": true, "Options.Ask": true,
	"Options.AllowStale": true, "Options.Passive": true, "Caller.Operator": true, "Result.Server": true, "Result.Name": true, "Error.Name": true, "Caller.Forwarded": true}

// fill gives every field a value, with nil and empty among them, and text that is not UTF-8.
func fill(t *rapid.T, v reflect.Value) {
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
		if n := count(); n >= 0 {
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
			if !stays[v.Type().Name()+"."+v.Type().Field(i).Name] {
				fill(t, v.Field(i))
			}
		}
	default:
		t.Fatalf("a %s cannot be forwarded", v.Type())
	}
}

func TestEveryFieldComesBackExactly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			req  request
			rep  reply
			in   httpRequest
			part httpPart
		)
		for _, field := range []any{
			&req.Request, &req.listens, &rep.note, &rep.result, &rep.err, &rep.server, &rep.name,
			&in.caller, &in.method, &in.uri, &in.header, &in.body, &part.status, &part.header, &part.body, &part.flush, &part.last,
		} {
			fill(t, reflect.ValueOf(field).Elem())
		}
		for sent, got := range map[message]message{&req: new(request), &rep: new(reply), &in: new(httpRequest), &part: new(httpPart)} {
			data := encode(sent)
			if decode(data[:len(data)-1], reflect.New(reflect.TypeOf(got).Elem()).Interface().(message)) == nil {
				t.Fatalf("a %T that was cut short was read", sent)
			}
			if err := decode(data, got); err != nil || !reflect.DeepEqual(sent, got) {
				t.Fatalf("sent %+v\ngot %+v, %v", sent, got, err)
			}
		}
	})
}

func FuzzDecode(f *testing.F) {
	f.Add(encode(&request{Request: core.Request{Caller: &core.Caller{Claims: map[string]any{"a": "b"}}, Method: core.CallTool}}))
	f.Add(encode(&reply{err: core.MissingCapability([]byte("{}")), result: core.Result{List: &core.List{Items: make([]core.Item, 2)}}}))
	f.Add(encode(&httpPart{status: 200, header: map[string][]string{"A": {"b"}}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		for first, second := range map[message]message{new(request): new(request), new(reply): new(reply), new(httpRequest): new(httpRequest), new(httpPart): new(httpPart)} {
			if decode(data, first) != nil {
				continue
			}
			if err := decode(encode(first), second); err != nil || !reflect.DeepEqual(first, second) {
				t.Fatalf("read %+v, and then %+v, %v", first, second, err)
			}
		}
	})
}
