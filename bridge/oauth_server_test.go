package bridge_test

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// oauthServer is a legacy MCP server that is its own authorization server. A token is
// NAME.NUMBER, and the tool "who" returns the token that it was called with.
type oauthServer struct {
	*httptest.Server
	down atomic.Bool

	mu     sync.Mutex
	good   map[string]string // the scopes of tokens and codes
	counts map[string]int
}

func newOAuthServer(t testing.TB) *oauthServer {
	s := &oauthServer{good: map[string]string{}, counts: map[string]int{}}
	s.Server = httptest.NewServer(s)
	t.Cleanup(s.Close)
	return s
}

func (s *oauthServer) count(what string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts[what]
}

// accept ends every access token but the given ones.
func (s *oauthServer) accept(tokens ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.good, func(token, _ string) bool { return strings.HasPrefix(token, "Bearer ") })
	for _, token := range tokens {
		s.good["Bearer "+token] = ""
	}
}

func (s *oauthServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	say := func(status int, format string, args ...any) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = fmt.Fprintf(w, format, args...)
	}
	switch s.counts[r.URL.Path]++; r.URL.Path {
	case "/.well-known/oauth-authorization-server":
		say(200, `{"issuer":"%s","authorization_endpoint":"%[1]s/authorize","token_endpoint":"%[1]s/token",
			"registration_endpoint":"%[1]s/register","revocation_endpoint":"%[1]s/revoke","code_challenge_methods_supported":["S256"]}`, s.URL)
	case "/register":
		id := fmt.Sprint("client", s.counts["/register"])
		s.good[id] = ""
		say(201, `{"client_id":%q}`, id)
	case "/authorize":
		code := r.Header.Get("X-Person") + ".code"
		s.good[code] = r.FormValue("scope")
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?code="+code+"&state="+r.FormValue("state"), http.StatusFound)
	case "/revoke":
		delete(s.good, r.FormValue("token"))
	case "/token":
		shown := r.FormValue("code") + r.FormValue("refresh_token")
		scope, valid := s.good[shown]
		switch _, known := s.good[r.FormValue("client_id")]; {
		case s.down.Load():
			say(503, `{}`)
		case !known:
			say(401, `{"error":"invalid_client"}`)
		case !valid:
			s.counts["spent"]++
			say(400, `{"error":"invalid_grant"}`)
		default:
			name, _, _ := strings.Cut(shown, ".")
			token := fmt.Sprint(name, ".", s.counts["/token"])
			delete(s.good, shown)
			s.good["Bearer "+token], s.good[token+"r"] = scope, scope
			say(200, `{"access_token":%q,"refresh_token":"%[1]sr","expires_in":3600}`, token)
		}
	case "/mcp":
		var m struct {
			ID     json.RawMessage
			Method string
			Params struct{ Name string }
		}
		_ = json.NewDecoder(r.Body).Decode(&m)
		token := r.Header.Get("Authorization")
		scope, valid := s.good[token]
		result := func(body string) { s.counts[m.Method]++; say(200, `{"jsonrpc":"2.0","id":%s,"result":%s}`, m.ID, body) }
		switch {
		case !valid:
			w.Header().Set("WWW-Authenticate", `Bearer realm="there"`)
			w.WriteHeader(http.StatusUnauthorized)
		case m.Params.Name == "write" && !strings.Contains(scope, "write"):
			w.Header().Set("WWW-Authenticate", `Bearer error="insufficient_scope", scope="write"`)
			w.WriteHeader(http.StatusForbidden)
		case m.Params.Name == "quote200", m.Params.Name == "quote400":
			status, _ := strconv.Atoi(m.Params.Name[len("quote"):])
			say(status, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32603,"message":"bad %s","data":{"sent":[%[2]q]}}}`, m.ID, token)
		case m.Method == "initialize":
			result(`{"protocolVersion":"2025-11-25","capabilities":{"tools":{"listChanged":true}},"serverInfo":{"name":"s","version":"1"}}`)
		case m.Method == "tools/list":
			name, _, _ := strings.Cut(token[len("Bearer "):], ".")
			result(`{"tools":[{"name":"who","description":"for ` + name + `","inputSchema":{"type":"object"}}]}`)
		case m.Method == "tools/call":
			result(`{"content":[{"type":"text","text":"` + token + `"}]}`)
		case m.ID == nil && m.Method != "":
			w.WriteHeader(http.StatusAccepted)
		default:
			w.WriteHeader(http.StatusMethodNotAllowed)
		}
	default:
		http.NotFound(w, r)
	}
}

// browser is a person's, who is signed in at the authorization server.
type browser string

func (b browser) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("X-Person", string(b))
	r.Close = true
	return http.DefaultTransport.RoundTrip(r)
}

// visit opens a link, or with a key fills in the form there, and returns the page that it ends on.
func (b browser) visit(t testing.TB, link, key string) string {
	t.Helper()
	jar, _ := cookiejar.New(nil)
	method, form := http.MethodGet, ""
	if key != "" {
		method, form = http.MethodPost, "token="+key
	}
	req, _ := http.NewRequestWithContext(t.Context(), method, link, strings.NewReader(form))
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	resp, err := (&http.Client{Transport: b, Jar: jar}).Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	page, _ := io.ReadAll(resp.Body)
	return string(page)
}
