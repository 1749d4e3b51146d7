package interop_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
	"github.com/mcp-grpc/mcp-grpc/internal/testport"
	"github.com/mcp-grpc/mcp-grpc/internal/valkeytest"
)

type withToken string

func (token withToken) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(token))
	r.Close = true
	return http.DefaultTransport.RoundTrip(r)
}

var signInLink = regexp.MustCompile(`http://[^" ]+/login\?link=[\w-]+`)

// balancer is a public address that outlasts the replicas behind it, which take its requests in turn.
type balancer struct {
	*httptest.Server
	replicas atomic.Pointer[[]http.Handler]
}

func newBalancer(t *testing.T) *balancer {
	b := new(balancer)
	var turn atomic.Int64
	b.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		replicas := *b.replicas.Load()
		replicas[int(turn.Add(1))%len(replicas)].ServeHTTP(w, r)
	}))
	t.Cleanup(b.Close)
	return b
}

func (b *balancer) sendTo(replicas ...http.Handler) { b.replicas.Store(&replicas) }

// startValkey returns the settings of replicas that share a new Valkey.
func startValkey(t *testing.T) config.Cluster {
	_, port, _ := net.SplitHostPort(testport.Reserve(t))
	valkeytest.Start(t, filepath.Join(t.TempDir(), "s"), "--bind", "127.0.0.1", "--port", port)
	return config.Cluster{Keys: []string{strings.Repeat("k", 32)}, Redis: "redis://127.0.0.1:" + port}
}

func TestUsersSignInWithARealProvider(t *testing.T) {
	var world struct {
		Company, Vendor, Server string
		JWTs                    map[string]string
	}
	startScript(t, "peers/login.mjs").next(t, &world)

	// Links lead to a third replica, which so takes every callback and no call.
	public := newBalancer(t)
	cfg := bridge.Config{
		Servers: map[string]config.Server{
			"notes": {URL: world.Server + "/mcp", OAuth: config.OAuth{Grant: config.GrantAuthorizationCode, PerUser: true}},
			"inside": {URL: world.Server + "/mcp", OAuth: config.OAuth{
				Grant: config.GrantTokenExchange, TokenURL: world.Vendor + "/token", ClientID: "bridge", ClientSecret: "exchange-secret",
			}},
		},
		Auth:    config.Auth{PublicURL: public.URL, JWT: config.JWT{Issuer: world.Company, Audience: "bridge"}},
		Cluster: startValkey(t),
	}
	public.sendTo(harness.Start(t, cfg).Handler())
	one, two := harness.Start(t, cfg), harness.Start(t, cfg)
	browse := func(name, link string) string {
		page, err := try(t, "node", filepath.Join(harness.Root(), "test", "browser", "login.mjs"), must(exec.LookPath("chromium"))(t), name, link)
		return fmt.Sprint(page, err)
	}
	who := func(b *harness.Bridge, server, name string) string {
		return curl(t, b.Endpoint, "/tools/"+server+"/who", "{}", "-H", "Authorization: Bearer "+world.JWTs[name])
	}

	link := signInLink.FindString(who(one, "notes", "bob"))
	contains(t, browse("ann", link), "for someone else")
	contains(t, who(one, "notes", "bob"), "LOGIN_REQUIRED")
	contains(t, who(one, "notes", "ann"), "LOGIN_REQUIRED")
	contains(t, browse("bob", link), "You are signed in")

	var person sync.WaitGroup
	defer person.Wait()
	var changed atomic.Bool
	host := must(mcp.NewClient(&mcp.Implementation{Name: "host", Version: "1"}, &mcp.ClientOptions{
		Capabilities:           &mcp.ClientCapabilities{Elicitation: &mcp.ElicitationCapabilities{URL: &mcp.URLElicitationCapabilities{}}},
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changed.Store(true) },
		ElicitationHandler: func(_ context.Context, req *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			person.Go(func() { t.Log(browse("ann", req.Params.URL)) })
			return &mcp.ElicitResult{Action: "accept"}, nil
		},
	}).Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: one.HTTP + "/mcp/notes", HTTPClient: &http.Client{Transport: withToken(world.JWTs["ann"])}}, nil))(t)
	call := func(tool string) string {
		return quote(must(host.CallTool(harness.Context(t), &mcp.CallToolParams{Name: tool}))(t))
	}
	contains(t, quote(must(host.ListTools(t.Context(), nil))(t)), "sign_in")
	contains(t, call("sign_in"), "Signed in")
	harness.Until(t, "the host hears of its tools", changed.Load)
	contains(t, quote(must(host.ListTools(t.Context(), nil))(t)), `"who"`)
	run(t, "curl", "-sS", world.Server+"/expire")
	contains(t, call("who"), "you are ann-there")
	_ = host.Close()

	one.Stop()
	for _, b := range []*harness.Bridge{two, harness.Start(t, cfg)} {
		run(t, "curl", "-sS", world.Server+"/expire")
		for name, jwt := range world.JWTs {
			contains(t, who(b, "notes", name), "you are "+name+"-there")
			contains(t, who(b, "inside", name), "you are "+name+`"`)
			if strings.Contains(b.Log.String(), jwt) {
				t.Error("the log has a token")
			}
		}
	}
}
