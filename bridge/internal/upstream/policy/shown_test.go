package policy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
)

func (s *server) setTools(names ...string) {
	var tools []core.Item
	for _, name := range names {
		tools = append(tools, item(name, `{}`))
	}
	s.lists[mcp.ListTools] = &core.List{Items: tools, Revision: core.Revision(tools)}
}

func TestAListIsFilteredOnceForTheSameRules(t *testing.T) {
	s := newServer()
	handler := inForce(policyOf([]config.Rule{
		{Principals: []string{"key:ada", "key:eve"}, Tools: []string{"a*"}},
		{Principals: []string{"key:bob"}, Tools: []string{"b*"}},
	})).Wrap(s)
	list := func(principal, want string) *core.Item {
		t.Helper()
		req := request(mcp.ListTools, `{}`)
		req.Caller.Principal = principal
		result, err := handler.Handle(t.Context(), req)
		if err != nil || strings.Join(core.Names(result.List.Items), " ") != want {
			t.Fatalf("%s gets %+v, %v; want %s", principal, result.List, err, want)
		}
		return &result.List.Items[0]
	}
	s.setTools("a1", "b1")
	first := list("key:ada", "a1")
	list("key:bob", "b1")
	if list("key:eve", "a1") != first {
		t.Error("the list was filtered again")
	}
	s.setTools("a1", "a2", "b2")
	list("key:ada", "a1 a2")
	list("key:bob", "b2")
}

func BenchmarkAListUnderRules(b *testing.B) {
	for _, size := range []int{1000, 10_000} {
		names := make([]string, size)
		for i := range names {
			names[i] = fmt.Sprint("tool", i)
		}
		s := newServer()
		s.setTools(names...)
		handler := inForce(policyOf([]config.Rule{{}, {Deny: true, Tools: []string{"tool1*"}}})).Wrap(s)
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				if _, err := handler.Handle(b.Context(), request(mcp.ListTools, `{}`)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
