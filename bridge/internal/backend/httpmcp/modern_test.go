package httpmcp

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
)

func TestModernHeaders(t *testing.T) {
	c := dial(t, func(x exchange) {
		x.set("Mcp-Session-Id", "ignored")
		x.result(fmt.Sprintf(`{"h":"%s %s %s%s"}`, x.got("Mcp-Protocol-Version"), x.got("Mcp-Method"), x.got("Mcp-Name"), x.got("Mcp-Session-Id")))
	})
	for _, tc := range [][3]string{
		{core.Discover, `"name":"a"`, ""}, {core.CallTool, `"name":"é"`, "=?base64?w6k=?="}, {core.GetPrompt, `"name":"a"`, "a"},
		{core.ReadResource, `"uri":"file:///a"`, "file:///a"}, {core.GetTask, `"taskId":"7"`, "7"},
	} {
		c.ok(c.send(tc[0], tc[1]+","+meta), fmt.Sprintf(`{"id":1,"result":{"h":"2026-07-28 %s %s"}} on 1`, tc[0], tc[2]))
	}
	c.fails(c.send("a\nb", meta), core.InvalidRequest, false, "ASCII")
}

func TestParameterHeadersFollowTheSchema(t *testing.T) {
	tool := func(name, header string) string {
		return fmt.Sprintf(`{"name":%q,"inputSchema":{"properties":{"region":{"type":"string","x-mcp-header":%q}}}}`, name, header)
	}
	var header atomic.Value
	var lists, calls atomic.Int32
	header.Store("Region")
	c := dial(t, func(x exchange) {
		switch name := header.Load().(string); {
		case x.m.Method == core.ListTools && x.m.Params.Get("cursor") == nil:
			lists.Add(1)
			x.result(`{"tools":[` + tool("bad", "a b") + `,{"name":"plain"}],"nextCursor":"2"}`)
		case x.m.Method == core.ListTools:
			x.result(`{"tools":[` + tool("sql", name) + `]}`)
		case calls.Add(1) > 0 && x.got("Mcp-Param-"+name) == "eu":
			x.result("{}")
		default:
			x.say("application/json", http.StatusBadRequest, `{"id":ID,"error":{"code":-32020}}`)
		}
	})
	call := func(name string) error {
		return c.send(core.CallTool, `"name":"`+name+`","arguments":{"region":"eu"},`+meta)
	}
	counted := func(wantLists, wantCalls int32) {
		t.Helper()
		if l, c := lists.Swap(0), calls.Swap(0); l != wantLists || c != wantCalls {
			t.Errorf("%d lists and %d calls, want %d and %d", l, c, wantLists, wantCalls)
		}
	}
	c.ok(call("sql"), done)
	c.ok(call("sql"), done)
	counted(1, 2)
	header.Store("Zone")
	c.ok(call("sql"), done)
	counted(1, 2)
	c.ok(call("plain"), `{"id":1,"error":{"code":-32020}} on 1`)
	counted(1, 1)
	c.fails(call("bad"), core.ToolNotFound, false, "x-mcp-header")
	counted(1, 0)
	c.ok(c.send(core.ListTools, meta), `{"id":1,"result":{"tools":[{"name":"plain"}],"nextCursor":"2"}} on 1`)
}
