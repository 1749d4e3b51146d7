package bridge_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

func TestAMethodWithNoRPCIsAnsweredAcrossAHop(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		m := decode(string(body))
		result := `{"supportedVersions": ["2026-07-28"], "capabilities": {}}`
		switch {
		case str(m, "params", "requestState") == "mine":
			result = `{"got": ` + encode(at(m, "params", "inputResponses")) + `}`
		case str(m, "method") == "x/ask":
			result = `{"resultType": "input_required", "requestState": "mine", "inputRequests": {"q": {"method": "elicitation/create",
				"params": {"message": "Go on?", "requestedSchema": {"type": "object", "properties": {}}}}}}`
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"jsonrpc": "2.0", "id": `+encode(at(m, "id"))+`, "result": `+result+`}`)
	}))
	t.Cleanup(server.Close)
	cfg := harness.One(config.Server{URL: server.URL, Protocol: harness.Modern})
	cfg.Limits.MaxSessions = 1 // so a call fails if an earlier one left its session open
	near := harness.Start(t, harness.One(config.Server{URL: "grpc://" + harness.Start(t, cfg).GRPC}))
	post := func(more, meta string) string {
		_, reply := near.Fetch(t, http.MethodPost, "/mcp", `{"jsonrpc": "2.0", "id": 1, "method": "x/ask", "params": {`+more+` "_meta": {`+meta+`
			"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}}}}}`,
			"Content-Type", "application/json", "Accept", "application/json", "MCP-Protocol-Version", harness.Modern, "Mcp-Method", "x/ask")
		return reply
	}
	ask := func(more string) any {
		reply := post(more, "")
		if at(decode(reply), "result") == nil {
			t.Fatal(reply)
		}
		return at(decode(reply), "result")
	}
	contains(t, post(`"requestState": "`+str(ask(""), "requestState")+`",`, `"mcpgrpc/abandon": true,`), `"reason":"CANCELLED"`)
	for range 2 {
		state := str(ask(""), "requestState")
		sameJSON(t, at(ask(`"requestState": "`+state+`", "inputResponses": {"q": {"action": "decline"}},`), "got"), `{"q": {"action": "decline"}}`)
	}
}
