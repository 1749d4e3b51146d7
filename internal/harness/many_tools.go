package harness

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
)

const recordTool = `{"name":"get_record_%d","description":"%s","annotations":{"readOnlyHint":true},
	"inputSchema":{"type":"object","properties":{"id":{"type":"string","description":"The record's id."},
	"limit":{"type":"integer"},"order":{"enum":["newest","oldest"]}}}}`

// ManyTools returns the config of servers s0, s1, …, which each have the tools get_record_0, get_record_1, ….
// A call returns its tool's name.
func ManyTools(t testing.TB, servers, tools int) bridge.Config {
	list := make([]string, tools)
	for i := range list {
		list[i] = fmt.Sprintf(recordTool, i, strings.Repeat("Reads a record. ", 16))
	}
	results := map[string]string{
		"server/discover": `"supportedVersions":["` + Modern + `"],"capabilities":{"tools":{"listChanged":false}}`,
		"tools/list":      `"ttlMs":3600000,"cacheScope":"public","tools":[` + strings.Join(list, ",") + `]`,
	}
	remote := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var req struct {
			ID     json.RawMessage
			Method string
			Params struct{ Name string }
		}
		_ = json.NewDecoder(r.Body).Decode(&req)
		w.Header().Set("Content-Type", "application/json")
		result, known := results[req.Method]
		if req.Method == "tools/call" {
			result, known = fmt.Sprintf(`"content":[{"type":"text","text":%q}]`, req.Params.Name), true
		}
		if known {
			_, _ = fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{"resultType":"complete",%s}}`, req.ID, result)
		} else {
			_, _ = fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"no such method"}}`, req.ID)
		}
	}))
	t.Cleanup(remote.Close)
	cfg := bridge.Config{Servers: map[string]config.Server{}}
	for i := range servers {
		cfg.Servers[fmt.Sprint("s", i)] = config.Server{URL: remote.URL}
	}
	return cfg
}
