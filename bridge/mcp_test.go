package bridge_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

func TestEachRevisionGetsItsOwnWords(t *testing.T) {
	t.Parallel()
	r := startOne(t, modern, nil)
	const audio, link = `{"type":"audio","data":"AAAA","mimeType":"audio/wav"}`, `{"type":"resource_link","uri":"test://a","name":"a"}`
	text := func(value string) string { return encode(object{"type": "text", "text": value}) }
	wrapped := `,` + text("[1]") + `],"structuredContent":{"result":[1]}}`
	for revision, want := range map[string]string{
		modern:       `{"resultType":"complete","content":[` + audio + `,` + link + `],"structuredContent":[1]}`,
		legacy:       `{"content":[` + audio + `,` + link + wrapped,
		"2025-06-18": `{"content":[` + audio + `,` + link + wrapped,
		"2025-03-26": `{"content":[` + audio + `,` + text(link) + wrapped,
		"2024-11-05": `{"content":[{"type":"resource","resource":{"uri":"urn:mcp-grpc:audio","mimeType":"audio/wav","blob":"AAAA"}},` + text(link) + wrapped,
	} {
		h := r.connect("http", revision, "", "")
		if revision != modern {
			equal(t, str(h.handshake, "result", "protocolVersion"), revision)
			equal(t, str(h.handshake, "result", "serverInfo", "name"), "testserver")
		}
		reply := encode(object{"text": `"result":{"content":[` + audio + `,` + link + `],"structuredContent":[1]}`})
		sameJSON(t, h.result("tools/call", `{"name":"reply","arguments":`+reply+`}`), want)
		sameJSON(t, at(h.result("x/echo", `{"value":[9007199254740993]}`), "echoed"), `[9007199254740993]`)
		conforms(t, revision, "CallToolResult", decode(want))
		for method, kind := range map[string]string{"tools/list": "ListToolsResult", "resources/list": "ListResourcesResult", "prompts/list": "ListPromptsResult"} {
			conforms(t, revision, kind, h.result(method, "{}"))
		}
		if revision != modern {
			conforms(t, revision, "InitializeResult", at(h.handshake, "result"))
		}
	}
	equal(t, str(r.connect("http", "1999-01-01", "", "").handshake, "result", "protocolVersion"), legacy)

	h := startOne(t, "2024-11-05", nil).connect("http", modern, "", "")
	for method, kind := range map[string]string{"server/discover": "DiscoverResult", "tools/list": "ListToolsResult", "resources/templates/list": "ListResourceTemplatesResult"} {
		conforms(t, modern, kind, h.result(method, "{}"))
	}
}

func TestAMissingResourceHasEachErasCode(t *testing.T) {
	eachEra(t, func(t *testing.T, revision string) {
		far := startOne(t, revision, nil)
		for _, r := range []*rig{far, start(t, harness.One(config.Server{URL: "grpc://" + far.GRPC}))} {
			for client, code := range map[string]int{legacy: -32002, modern: -32602} {
				h := r.connect("http", client, "", "")
				sameJSON(t, at(h.request(h.ctx, "resources/read", object{"uri": "test://none"}), "error"),
					fmt.Sprintf(`{"code":%d,"message":"Resource not found","data":{"uri":"test://none"}}`, code))
				sameJSON(t, at(h.result("x/echo", `{"value":1}`), "echoed"), "1")
			}
		}
	})
}

func TestMCPClientsAreNotCorrected(t *testing.T) {
	t.Parallel()
	r := startOne(t, legacy, nil)
	answering := func(revision, kind, answer string) outcome {
		return mcpFront("http", revision)(r, everything, "").call(r.ctx, call{tool: "ask", arguments: `{"kinds":"` + kind + `"}`, answer: func(any) any { return decode(answer) }})
	}
	for _, revision := range []string{legacy, modern} {
		sameJSON(t, answering(revision, "url", `{"action":"accept","content":{}}`).text(), `[{"action":"accept"}]`)
	}
	// Absent content reads as {}, which then lacks a required field.
	contains(t, str(decode(answering(legacy, "form", `{"action":"accept"}`).text()), 0, "error", "message"), "content.name: is required")
	equal(t, answering(modern, "form", `{"action":"accept"}`).reason, "INVALID_ANSWER")

	o := mcpFront("http", "2025-06-18")(r, `{"elicitation":{}}`, "").call(r.ctx, call{tool: "ask", answer: func(question any) any {
		conforms(t, "2025-06-18", "ElicitRequest", question)
		if kind := str(question, "params", "requestedSchema", "properties", "likes", "type"); kind != "string" {
			t.Errorf("a list was asked for as %s", kind)
		}
		return decode(`{"action":"accept","content":{"name":"Ada","likes":"tea, jam"}}`)
	}})
	sameJSON(t, at(decode(o.text()), 0, "content", "likes"), `["tea","jam"]`)
}

func TestALegacyHangUpIsNoCancel(t *testing.T) {
	t.Parallel()
	r := startOne(t, legacy, nil)
	h := r.connect("http", legacy, "", "")
	ctx, hangUp := context.WithCancel(r.ctx)
	h.send(ctx, decode(`{"jsonrpc":"2.0","id":"a","method":"tools/call","params":{"name":"hang"}}`))
	r.journal.Await(t, "run hang", 1)
	hangUp()
	h.result("tools/call", `{"name":"echo"}`)
	equal(t, r.journal.Lines("cancelled"), nil)
	pid := integer(decode(str(h.result("tools/call", `{"name":"info"}`), "content", 0, "text")), "pid")
	code, _ := r.Fetch(t, http.MethodDelete, "/mcp", "", "Mcp-Session-Id", h.sessionID)
	equal(t, code, http.StatusNoContent)
	harness.Until(t, "the session's process ends, and the call with it", func() bool { return !harness.Alive(pid) })
	code, _ = r.Fetch(t, http.MethodPost, "/mcp", `{"jsonrpc":"2.0","id":1,"method":"ping"}`, "Mcp-Session-Id", h.sessionID)
	equal(t, code, http.StatusNotFound)
}

func TestACallIsCancelledEvenWhileItsPostIsOpen(t *testing.T) {
	t.Parallel()
	events, posted := make(chan string, 1), make(chan string, 8)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			w.Header().Set("Content-Type", "text/event-stream")
			for event := "event: endpoint\ndata: /post"; ; {
				fmt.Fprint(w, event+"\n\n")
				w.(http.Flusher).Flush()
				select {
				case event = <-events:
				case <-r.Context().Done():
					return
				}
			}
		}
		body, _ := io.ReadAll(r.Body)
		switch m := decode(string(body)); str(m, "method") {
		case "initialize":
			events <- "data: " + encode(object{"jsonrpc": "2.0", "id": at(m, "id"), "result": object{"protocolVersion": "2024-11-05"}})
		case "tools/call":
			posted <- "call"
			<-r.Context().Done()
		case "notifications/cancelled":
			posted <- "cancel"
		}
		w.WriteHeader(http.StatusAccepted)
	}))
	t.Cleanup(server.Close)
	r := start(t, harness.One(config.Server{URL: server.URL, Type: "sse"}))
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	must(r.tools.CallToolStream(ctx, request("slow", "", "")))(t)
	for _, want := range []string{"call", "cancel"} {
		select {
		case got := <-posted:
			equal(t, got, want)
			cancel()
		case <-r.ctx.Done():
			t.Fatalf("no %s came", want)
		}
	}
}

func TestBatches(t *testing.T) {
	t.Parallel()
	r := startOne(t, modern, nil)
	const batch = `[{"jsonrpc":"2.0","id":1,"method":"ping"},{"jsonrpc":"2.0","method":"notifications/x"},{"jsonrpc":"2.0","id":2,"method":"x/echo","params":{"value":2}}]`
	const want = `[{"jsonrpc":"2.0","id":1,"result":{}},{"jsonrpc":"2.0","id":2,"result":{"echoed":2}}]`
	_, body := r.Fetch(t, http.MethodPost, "/mcp", batch, "Mcp-Session-Id", r.connect("http", "2025-03-26", "", "").sessionID)
	sameJSON(t, body, want)
	code, _ := r.Fetch(t, http.MethodPost, "/mcp", batch, "Mcp-Session-Id", r.connect("http", legacy, "", "").sessionID)
	equal(t, code, http.StatusBadRequest)

	// A pipeline that ends its input at once still gets every answer.
	var out bytes.Buffer
	in := `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-03-26"}}` + "\r\nrubbish\n" + batch
	equal(t, r.ServeStdio(r.ctx, strings.NewReader(in), &out), nil)
	lines := strings.Split(strings.TrimSpace(out.String()), "\n")
	equal(t, integer(decode(lines[1]), "error", "code"), -32700)
	sameJSON(t, lines[2], want)
}

func TestAQuestionAfterTheEndOfInputIsRefused(t *testing.T) {
	t.Parallel()
	r := startOne(t, legacy, nil)
	var out bytes.Buffer
	equal(t, r.ServeStdio(r.ctx, strings.NewReader(
		`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{"elicitation":{}}}}`+"\n"+
			`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"ask"}}`), &out), nil)
	contains(t, out.String(), "input has ended")
}

func TestBadMessagesOnHTTP(t *testing.T) {
	t.Parallel()
	r := startOne(t, legacy, func(cfg *bridge.Config, _ *config.Server) { cfg.Limits.MaxMessageBytes = 1 << 16 })
	const meta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`
	message := func(method, params string) string {
		return `{"jsonrpc":"2.0","id":1,"method":"` + method + `","params":{` + params + meta + `}}`
	}
	for _, c := range []struct{ path, method, name, body, want string }{
		{"/mcp", "tools/call", "echo", message("tools/call", `"name":"echo",`), "200 0"},
		{"/mcp/nope", "tools/list", "", message("tools/list", ""), "404 -32602"},
		{"/mcp", "tools/call", "info", message("tools/call", `"name":"echo",`), "400 -32020"},
		{"/mcp", "tools/list", "echo", message("tools/call", `"name":"echo",`), "400 -32020"},
		{"/mcp", "tools/call", "echo", message("tools/call", `"name":"echo","NAME":"die",`), "200 -32602"},
		{"/mcp", "tools/call", "", message("tools/call", `"name":["die"],`), "200 -32602"},
		{"/mcp", "initialize", "", message("initialize", ""), "404 -32601"},
		{"/mcp", "mcpgrpc/servers/list", "", message("mcpgrpc/servers/list", ""), "404 -32601"},
		{"/mcp", "tools/list", "", strings.Replace(message("tools/list", ""), "2026-07-28", "2030-01-01", 1), "400 -32020"},
		{"/mcp", "tools/list", "", `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`, "400 -32602"},
		{"/mcp", "", "", `{"jsonrpc":`, "400 -32700"},
		{"/mcp", "", "", strings.Repeat("[", 1000), "400 -32700"},
		{"/mcp", "", "", strings.Repeat(" ", 1<<17), "413 0"},
	} {
		code, body := r.Fetch(t, http.MethodPost, c.path, c.body, "Mcp-Protocol-Version", modern, "Mcp-Method", c.method, "Mcp-Name", c.name)
		if got := fmt.Sprint(code, " ", integer(decode(body), "error", "code")); got != c.want {
			t.Errorf("%.100s: got %s, want %s: %s", c.body, got, c.want, body)
		}
	}
	equal(t, r.journal.Lines("run"), []string{"echo"})
}
