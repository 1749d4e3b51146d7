package compatible_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

// providerURL is fixed, since a stored sign-in names its server.
const providerURL = "http://127.20.0.2:18020"

// provider is an MCP server that is its own authorization server. It remembers no token, so a
// frozen one stays good. Its tool "who" returns the caller's token, and a text that is new each time.
type provider struct {
	// expired refuses each access token that a refresh token has not given.
	expired atomic.Bool
	// grown adds a tool that no lock file has.
	grown atomic.Bool
}

func startProvider(t *testing.T) *provider {
	p := new(provider)
	listener, err := net.Listen("tcp", strings.TrimPrefix(providerURL, "http://"))
	check(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: p}}
	server.Start()
	t.Cleanup(server.Close)
	return p
}

func (p *provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	say := func(status int, body object) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(body)
	}
	switch r.URL.Path {
	case "/.well-known/oauth-authorization-server":
		say(200, object{
			"issuer": providerURL, "authorization_endpoint": providerURL + "/authorize", "token_endpoint": providerURL + "/token",
			"registration_endpoint": providerURL + "/register", "code_challenge_methods_supported": []string{"S256"},
		})
	case "/register":
		say(201, object{"client_id": "registered"})
	case "/authorize":
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?code="+r.Header.Get("X-Person")+"&state="+r.FormValue("state"), http.StatusFound)
	case "/token":
		person, age := r.FormValue("code"), ".first"
		if name, renews := strings.CutSuffix(r.FormValue("refresh_token"), ".refresh"); renews {
			person, age = name, ".renewed"
		}
		if person == "" || r.FormValue("client_id") != "registered" {
			say(400, object{"error": "invalid_grant"})
			return
		}
		say(200, object{"access_token": person + age, "refresh_token": person + ".refresh", "token_type": "Bearer"})
	case "/mcp":
		token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		if token == "" || p.expired.Load() && !strings.HasSuffix(token, ".renewed") {
			w.Header().Set("WWW-Authenticate", "Bearer")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		var m struct {
			ID     json.RawMessage
			Method string
		}
		_ = json.NewDecoder(r.Body).Decode(&m) // a GET has no body
		switch result := p.result(m.Method, token); {
		case result != nil:
			say(200, object{"jsonrpc": "2.0", "id": m.ID, "result": result})
		case strings.HasPrefix(m.Method, "notifications/"):
			w.WriteHeader(http.StatusAccepted)
		default:
			w.WriteHeader(http.StatusMethodNotAllowed)
		}
	default:
		http.NotFound(w, r)
	}
}

func (p *provider) result(method, token string) object {
	switch method {
	case "initialize":
		return object{"protocolVersion": "2025-11-25", "capabilities": object{"tools": object{}}, "serverInfo": object{"name": "provider", "version": "1"}}
	case "tools/list":
		tools := []object{{"name": "who", "description": "Names the caller.", "inputSchema": object{"type": "object"}}}
		if p.grown.Load() {
			tools = append(tools, object{"name": "unlocked", "inputSchema": object{"type": "object"}})
		}
		return object{"tools": tools}
	case "tools/call":
		return object{"content": []object{{"type": "text", "text": token + " " + rand.Text()}}}
	}
	return nil
}

// publicHost is that of the config's auth.publicUrl.
const publicHost = "localhost:8080"

// browser is that of a person who is signed in at the provider. For it, the public host is bridge.
type browser struct{ person, bridge string }

func (b browser) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("X-Person", b.person)
	transport := http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		if address == publicHost {
			address = b.bridge
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}}
	return transport.RoundTrip(r)
}

// visit follows a link to its end, with a form if there is one.
func (b browser) visit(t *testing.T, method, link, form string) {
	t.Helper()
	jar, _ := cookiejar.New(nil)
	req, err := http.NewRequestWithContext(t.Context(), method, link, strings.NewReader(form))
	check(t, err)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	resp, err := (&http.Client{Transport: b, Jar: jar}).Do(req)
	check(t, err)
	defer resp.Body.Close()
	if page, _ := io.ReadAll(resp.Body); resp.StatusCode != 200 {
		t.Fatalf("%s: %s", resp.Status, page)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
