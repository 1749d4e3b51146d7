package bridge_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
)

// script gives the rest of a response, such as `"result":{}`, or "" for a method that it lacks. Lines
// before the last are notifications.
type script func(method string, params any) string

// scripted returns the config of a stateless server on HTTP.
func scripted(t *testing.T, revision string, serve script) config.Server {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m := decode(string(must(io.ReadAll(r.Body))(t)))
		if at(m, "id") == nil {
			w.WriteHeader(map[bool]int{true: http.StatusAccepted, false: http.StatusMethodNotAllowed}[r.Method == http.MethodPost])
			return
		}
		const capabilities = `"capabilities":{"tools":{},"resources":{"subscribe":true},"prompts":{}}`
		var rest string
		switch method := str(m, "method"); method {
		case "initialize", "server/discover":
			rest = `"result":{"protocolVersion":"` + revision + `","supportedVersions":["` + revision + `"],` + capabilities + `}`
		default:
			if rest = serve(method, at(m, "params")); rest == "" {
				rest = `"error":{"code":-32601,"message":"Method not found"}`
			}
		}
		w.Header().Set("Content-Type", "text/event-stream")
		lines := strings.Split(rest, "\n")
		lines[len(lines)-1] += `,"id":` + encode(at(m, "id"))
		for _, line := range lines {
			fmt.Fprintf(w, "data: {\"jsonrpc\":\"2.0\",%s}\n\n", line)
		}
	}))
	t.Cleanup(server.Close)
	return config.Server{URL: server.URL, Protocol: revision}
}
