package main

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/convert"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

// escapes would set a terminal's title, clear it and reverse its text. It is written for a JSON string.
const escapes = `\u001b]0;x\u0007\u009b2J\u202e`

// inquisitor has two pages of tools. Each tool asks the question in its argument "ask", and returns the answer.
type inquisitor struct {
	pb.UnimplementedToolServiceServer
}

func (inquisitor) ListTools(_ context.Context, req *pb.ListToolsRequest) (*pb.ListToolsResponse, error) {
	text := `{"nextCursor": "2", "tools": [{"name": "$(x)ESC", "description": "ESC", "inputSchema": {"type": "object", "properties": {"ESC": {}}}}]}`
	if req.GetCursor() != "" {
		text = `{"tools": [{"name": "ask", "description": "$(x)ESC", "inputSchema": {"type": "object", "properties": {"ask": {"enum": ["a", "$(x)"]}}}}]}`
	}
	page := new(pb.ListToolsResponse)
	return page, convert.Options{JSONOnly: true}.FromJSON([]byte(strings.ReplaceAll(text, "ESC", escapes)), page)
}

func (inquisitor) CallTool(_ context.Context, req *pb.CallToolRequest) (*pb.CallToolResponse, error) {
	if answer := req.GetInputResponses()["1"]; answer != nil {
		text, err := convert.ToJSON(answer)
		content := []*pb.ContentBlock{{Kind: &pb.ContentBlock_Text{Text: &pb.TextContent{Text: string(text)}}}}
		return &pb.CallToolResponse{Outcome: &pb.CallToolResponse_Result{Result: &pb.CallToolResult{Content: content}}}, err
	}
	params, err := json.Marshal(req.GetArguments().AsMap()["ask"])
	if err != nil {
		return nil, err
	}
	asked := new(pb.InputRequired)
	err = convert.FromJSON([]byte(`{"inputRequests": {"1": {"method": "elicitation/create", "params": `+string(params)+`}}}`), asked)
	return &pb.CallToolResponse{Outcome: &pb.CallToolResponse_InputRequired{InputRequired: asked}}, err
}

func TestEachKindOfQuestion(t *testing.T) {
	t.Parallel()
	c := terminalFor(t, map[string]config.Server{"s": {URL: "grpc://" + serveTools(t, inquisitor{})}})
	const colours = `[{"const": "r", "title": "RedESC"}, {"const": "g", "title": "Green"}]`
	for _, step := range []struct{ field, input, want string }{
		{`{"type": "string", "title": "ESC", "description": "ESC", "default": "ESC"}`, "007\n", `{"f":"007"}`},
		{`{"type": "string", "default": "d"}`, "\"\"\n", `{"f":""}`},
		{`{"type": "string"}`, "\n", `"content":{}`},
		{`{"type": "string", "format": "email"}`, "ada\nada@example.com\n", `{"f":"ada@example.com"}`},
		{`{"type": "integer"}`, "1.5\n9007199254740993\n", `{"f":9007199254740993}`},
		{`{"type": "number", "default": 0}`, "\n", `{"f":0}`},
		{`{"type": "boolean", "default": true}`, "n\n", `{"f":false}`},
		{`{"type": "string", "oneOf": ` + colours + `}`, "3\n2\n", `{"f":"g"}`},
		{`{"type": "string", "enum": ["2", "5"]}`, "1\n2\n", `{"f":"2"}`},
		{`{"type": "array", "maxItems": 1, "items": {"anyOf": ` + colours + `}}`, "1, g\ngreen\n", `{"f":["g"]}`},
		{`{"type": "array", "default": ["r"], "items": {"anyOf": ` + colours + `}}`, "\n", `{"f":["r"]}`},
	} {
		form := `ask:={"message": "ESC", "requestedSchema": {"type": "object", "properties": {"f": ` + step.field + `}}}`
		c.run(step.input, "call", "ask", strings.ReplaceAll(form, "ESC", escapes)).ends(0, step.want)
	}
	const empty = `ask:={"message": "Sure?", "requestedSchema": {"type": "object", "properties": {}}}`
	c.run("y\n", "call", "ask", empty).ends(0, `"accept"`)
	c.run("\n", "call", "ask", empty).ends(0, `"decline"`)
	c.run("", "call", "ask", empty).ends(0, `"cancel"`)
	for link, want := range map[string]string{
		"https://bank.example@other.example/": "host: other.example\n",
		"https://b\u0430nk.example/":          `host: b\u0430nk.example (warning`,
		"http://bank.example/":                "not https",
		"javascript:x" + escapes:              "no web address",
	} {
		c.run("y\n", "call", "ask", `ask:={"mode": "url", "message": "`+escapes+`", "url": "`+link+`"}`).ends(0, want, `{"action":"accept"}`)
	}
}

func TestListsStayText(t *testing.T) {
	t.Parallel()
	c := terminalAt(t, serveTools(t, inquisitor{}))
	c.run("", "tools").ends(0, `\x1b]0;x\a`, "[ask]")
	c.run("", "tools", "--json").ends(0, `"$(x)`+escapes+`"`, `"name": "ask"`)
	for _, args := range [][]string{{""}, {"ask", "ask="}} {
		if got := c.run("", append([]string{"__complete", "call"}, args...)...).ends(0, "ask"); strings.Contains(got, "$") {
			t.Errorf("a shell could expand the completions %q", got)
		}
	}
}
