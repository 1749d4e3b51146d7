package interop_test

import (
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"

	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

func TestThePythonSDK(t *testing.T) {
	script := filepath.Join(harness.Root(), "test", "peers", "server.py")
	onHTTP := func(t *testing.T, transport string) string {
		return listening(t, func(address string) *exec.Cmd {
			_, port, _ := net.SplitHostPort(address)
			return exec.Command("python", script, transport, port)
		})
	}
	for name, source := range map[string]func(*testing.T) []string{
		"stdio": func(*testing.T) []string { return []string{"--", "python", script} },
		"http":  func(t *testing.T) []string { return []string{"--url", onHTTP(t, "http") + "/mcp"} },
		"sse behind a prefix": func(t *testing.T) []string {
			proxy := httptest.NewServer(http.StripPrefix("/team", httputil.NewSingleHostReverseProxy(must(url.Parse(onHTTP(t, "sse")))(t))))
			t.Cleanup(proxy.Close)
			return []string{"--url", proxy.URL + "/team/sse"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := harness.Serve(t, nil, source(t)...).Endpoint
			contains(t, curl(t, b, "/tools/default/greet", `{"name":"José","title":null}`), "Hello, dear José")
			contains(t, curl(t, b, "/tools/default/greet", `{"name":"a b"}`), "INVALID_ARGUMENTS")
			contains(t, curl(t, b, "/tools/default/schedule", `{"at":"10:30:00","length":"PT1.5S","step":0.30000000000000004}`), "10:30:00 for 1.5 s by 0.3")
			contains(t, grpcurl(t, b, "ResourceService/ReadResource", `{"uri":"notes://first"}`), "the first note")
			contains(t, stay(t, b, `{"name":"ask",`+capabilities+`}`), "Ada")

			var asked pb.CallToolResponse
			const path = "/v1/servers/-/tools/ask:call"
			if reply := curl(t, b, path, `{`+capabilities+`}`); protojson.Unmarshal([]byte(reply), &asked) != nil || len(asked.GetInputRequired().GetInputRequests()) != 1 {
				t.Fatalf("want a question, got %s", reply)
			}
			for key := range asked.GetInputRequired().GetInputRequests() {
				answer := `{` + quote(key) + `:{"elicit":{"action":"ELICIT_ACTION_ACCEPT","content":{"name":"Ada","note":null}}}}`
				contains(t, curl(t, b, path, `{`+capabilities+`,"inputResponses":`+answer+`,"requestState":`+quote(asked.GetInputRequired().GetRequestState())+`}`), "note=None")
			}
		})
	}
}
