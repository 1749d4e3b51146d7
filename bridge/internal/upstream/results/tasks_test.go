package results

import (
	"context"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// Each caller has its own process of a server, and each process may count its tasks from 1.
func TestTasksOfOneIDKeepTheirOwnFields(t *testing.T) {
	task := rawjson.Object{rawjson.M("taskId", rawjson.String("1"))}
	server := core.HandlerFunc(func(_ context.Context, req *core.Request) (core.Result, error) {
		if req.Method == mcp.CallTool {
			return core.Result{Body: task.With("resultType", rawjson.String(core.TaskCreated))}, nil
		}
		return core.Result{Body: task.With("result", structured(`{"a":1,"b":2}`).JSON())}, nil
	})
	layer := New(config.Server{}, true).Wrap(server)
	var session *core.Session
	send := func(principal, method string, params ...rawjson.Member) rawjson.Object {
		req := &core.Request{Caller: &core.Caller{Principal: principal}, Method: method, Params: params}
		req.Session = session
		result, err := layer.Handle(t.Context(), req)
		if err != nil {
			t.Fatal(err)
		}
		return result.Body
	}
	expect := func(principal, want string) {
		t.Helper()
		if got := send(principal, mcp.GetTask, task...).Get("result").Get("structuredContent"); string(got) != want {
			t.Errorf("%s got %s, want %s", principal, got, want)
		}
	}
	send("ann", mcp.CallTool, rawjson.M(mcp.ParamFields, rawjson.String("a")))
	send("bob", mcp.CallTool, rawjson.M(mcp.ParamFields, rawjson.String("b")))
	expect("ann", `{"a":1}`)
	expect("bob", `{"b":2}`)
	send("ann", mcp.CallTool) // after her process has restarted
	expect("ann", `{"a":1,"b":2}`)

	sessions := map[string]*core.Session{"a": {}, "b": {}}
	for _, field := range []string{"a", "b"} {
		session = sessions[field]
		send("ann", mcp.CallTool, rawjson.M(mcp.ParamFields, rawjson.String(field)))
	}
	for from, want := range map[*core.Session]string{sessions["a"]: `{"a":1}`, sessions["b"]: `{"b":2}`, nil: `{"a":1,"b":2}`, {}: `{"b":2}`} {
		session = from
		expect("ann", want)
	}
}
