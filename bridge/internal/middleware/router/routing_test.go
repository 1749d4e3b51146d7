package router

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/toolset/toolsettest"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// routerOf gives each server the tools "read" and "write", in two pages. The principal "guest" sees only "a".
func routerOf(call core.HandlerFunc, names ...string) *Router {
	tools := &toolsettest.Handler{Call: call}
	var servers []core.Server
	for _, name := range names {
		tools.Set(name, `[{"name":"read"},{"name":"write"}]`)
		servers = append(servers, core.Server{Name: name, Handler: tools, Describe: describe})
	}
	r := New()
	r.Set(servers, func(c *core.Caller, server string) bool { return c.Principal != "guest" || server == "a" })
	return r
}

func callOf(principal, server, name string, merged bool) *core.Request {
	return &core.Request{
		Caller: &core.Caller{Principal: principal}, Server: server, Merged: merged, Method: mcp.CallTool,
		Params: rawjson.Object{rawjson.M("name", rawjson.String(name))},
	}
}

func TestWhereACallGoes(t *testing.T) {
	var reached string
	r := routerOf(func(_ context.Context, req *core.Request) (core.Result, error) {
		reached = req.Server + "/" + req.Name()
		return core.Result{}, nil
	}, "a", "my files")
	for want, req := range map[string]*core.Request{
		"a/read":           callOf("", "a", "read", false),
		"a/write":          callOf("guest", "", "write", false),
		"my files/read":    callOf("", "", "my_files__read", true),
		"SERVER_REQUIRED":  callOf("", "", "read", false),
		"SERVER_NOT_FOUND": callOf("guest", "my files", "read", false),
		"TOOL_NOT_FOUND":   callOf("guest", "", "my_files__read", true),
	} {
		reached = ""
		_, err := r.Handle(t.Context(), req)
		if err != nil {
			reached += string(core.AsError(err).Reason)
		}
		if reached != want {
			t.Errorf("got %q (%v), want %q", reached, err, want)
		}
	}
}

func TestAHiddenServerIsNotSuggested(t *testing.T) {
	r := routerOf(nil, "a", "billing")
	for principal, want := range map[string]bool{"": true, "guest": false} {
		_, err := r.Handle(t.Context(), callOf(principal, "biling", "read", false))
		if strings.Contains(fmt.Sprint(err), `"billing"`) != want {
			t.Errorf("%q: got %v", principal, err)
		}
	}
}

func TestAMergedListHasEveryPageAndNamesWhatIsMissing(t *testing.T) {
	r := routerOf(nil, "a", "broken", "c")
	for principal, want := range map[string]string{"": "[a__read a__write c__read c__write] map[broken:true]", "guest": "[a__read a__write] map[]"} {
		var names []string
		missing := map[string]bool{}
		req := &core.Request{Caller: &core.Caller{Principal: principal}, Merged: true, Method: mcp.ListTools}
		for req != nil {
			page, err := r.Handle(t.Context(), req)
			if err != nil {
				t.Fatal(err)
			}
			for _, item := range page.List.Items {
				names = append(names, item.JSON.Get("name").Text())
			}
			for _, m := range page.List.Missing {
				missing[m.Server] = true
			}
			if req = req.WithParam("cursor", page.Body.Get("nextCursor")); req.Params.Get("cursor") == nil {
				req = nil
			}
		}
		if got := fmt.Sprint(names, missing); got != want {
			t.Errorf("%q: got %s, want %s", principal, got, want)
		}
	}
}

func TestAListedToolIsNeverReportedMissing(t *testing.T) {
	r := routerOf(func(context.Context, *core.Request) (core.Result, error) {
		return core.Result{}, core.FromServer(rawjson.Value(`{"code":-32602,"message":"Tool read not found"}`), mcp.Modern)
	}, "a")
	if _, err := r.Handle(t.Context(), callOf("", "a", "read", false)); !core.Is(err, core.ServerError) || !core.AsError(err).MayHaveRun {
		t.Errorf("got %+v", core.AsError(err))
	}
	if _, err := r.Handle(t.Context(), callOf("", "a", "raed", false)); !core.Is(err, core.ToolNotFound) || !strings.Contains(err.Error(), `did you mean "read"`) {
		t.Errorf("got %+v", core.AsError(err))
	}
}

func TestACallerWithNoServerIsToldThatItMayUseNone(t *testing.T) {
	_, err := routerOf(nil, "billing").Handle(t.Context(), callOf("guest", "", "read", false))
	if got := core.AsError(err); got.Reason != core.ServerNotFound || got.Message != "there is no server that you may use" {
		t.Errorf("got %v", err)
	}
}
