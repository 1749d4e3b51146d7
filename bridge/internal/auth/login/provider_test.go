package login

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/store"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/store/seal"
)

// strictProvider starts an authorization server that registers no client with the refresh grant,
// refuses every resource, and takes the client secret "right" or none. It returns its address.
func strictProvider(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		say := func(status int, body string) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			_, _ = fmt.Fprint(w, strings.ReplaceAll(body, "HERE", "http://"+r.Host))
		}
		var client struct {
			Grants []string `json:"grant_types"`
		}
		switch {
		case r.URL.Path == "/.well-known/oauth-authorization-server":
			say(200, `{"issuer":"HERE","authorization_endpoint":"HERE/authorize","token_endpoint":"HERE/token",
				"registration_endpoint":"HERE/register","code_challenge_methods_supported":["S256"]}`)
		case r.URL.Path == "/register" && json.NewDecoder(r.Body).Decode(&client) == nil && slices.Equal(client.Grants, []string{"authorization_code"}):
			say(201, `{"client_id":"registered"}`)
		case r.URL.Path == "/register":
			say(400, `{"error":"invalid_client_metadata"}`)
		case r.FormValue("resource") != "":
			say(400, `{"error":"invalid_target"}`)
		case r.Form.Has("client_secret") && r.FormValue("client_secret") != "right":
			say(401, `{"error":"invalid_client"}`)
		default:
			say(200, `{"access_token":"new"}`)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// grpcAccount returns an account at a gRPC server, which a sign-in never dials.
func grpcAccount(t *testing.T, tokens *store.Store, o config.OAuth) *Account {
	accounts := NewAccounts(config.Server{URL: "grpc://127.0.0.1:1", OAuth: o}, tokens, slog.New(slog.DiscardHandler))
	t.Cleanup(accounts.Close)
	return accounts.Of("key:ann")
}

func mustBegin(t *testing.T, a *Account) (flow, url.Values) {
	t.Helper()
	f, address, err := a.begin(t.Context(), "http://127.0.0.1:1/callback", nil)
	if err != nil {
		t.Fatal(err)
	}
	_, query, _ := strings.Cut(address, "?")
	asked, _ := url.ParseQuery(query)
	return f, asked
}

func TestAProviderWithoutResourcesOrTheRefreshGrant(t *testing.T) {
	issuer := strictProvider(t)
	for omit, want := range map[bool]string{false: "oauth.omitResource", true: "Bearer new"} {
		a := grpcAccount(t, store.InDirectory(t.TempDir()), config.OAuth{Issuer: issuer, OmitResource: omit})
		f, asked := mustBegin(t, a)
		if asked.Get("client_id") != "registered" || asked.Has("resource") == omit {
			t.Errorf("omitResource %v: asked for %v", omit, asked)
		}
		err := a.finish(t.Context(), f, url.Values{"code": {"c"}})
		if token, _ := a.Token(t.Context()); !strings.Contains(fmt.Sprint(token, err), want) {
			t.Errorf("omitResource %v: got %q, %v", omit, token, err)
		}
	}
}

func TestAWrongClientSecretEndsNoSignIn(t *testing.T) {
	tokenURL, tokens, past := strictProvider(t)+"/token", store.InDirectory(t.TempDir()), time.Now().Add(-time.Second)
	a := grpcAccount(t, tokens, config.OAuth{ClientID: "fixed", ClientSecret: "mistyped"})
	_ = a.update(t.Context(), func(r *record) bool {
		*r = record{Client: client{TokenURL: tokenURL, ID: "fixed", Secret: "old"}, AccessToken: "old", RefreshToken: "first", RenewAt: past, Expiry: past}
		return true
	})
	if token, err := a.Token(t.Context()); !core.Is(err, core.ServerUnavailable) || !strings.Contains(err.Error(), "invalid_client") {
		t.Errorf("with the wrong secret: got %q, %v", token, err)
	}
	if token, err := grpcAccount(t, tokens, config.OAuth{ClientID: "fixed", ClientSecret: "right"}).Token(t.Context()); token != "Bearer new" {
		t.Errorf("with the right secret: got %q, %v", token, err)
	}
	// A registration that the provider has forgotten needs a new sign-in.
	a = grpcAccount(t, tokens, config.OAuth{})
	_ = a.update(t.Context(), func(r *record) bool { r.RenewAt, r.Expiry = past, past; return true })
	if _, err := a.Token(t.Context()); err != nil || a.view.Load().renewable {
		t.Errorf("with a forgotten registration: got %+v, %v", a.view.Load(), err)
	}
}

func TestARefusedScopeIsNotAskedForAgain(t *testing.T) {
	a := grpcAccount(t, store.InDirectory(t.TempDir()), config.OAuth{Issuer: strictProvider(t), Scopes: []string{"read"}})
	_ = a.Want(t.Context(), []string{"admin"})
	for _, want := range []string{"admin read", "read"} {
		f, asked := mustBegin(t, a)
		err := a.finish(t.Context(), f, url.Values{"error": {"invalid_scope"}})
		if asked.Get("scope") != want || !strings.Contains(fmt.Sprint(err), "invalid_scope") {
			t.Errorf("asked for %q, want %q; got %v", asked.Get("scope"), want, err)
		}
	}
}

func TestASignInTooLargeForItsCookieSaysSo(t *testing.T) {
	site := &Site{Sealer: seal.New(nil, ""), Auth: func() config.Auth { return config.Auth{} }}
	for scopes, want := range map[int]int{10: http.StatusSeeOther, 100: http.StatusBadGateway} {
		w, f := httptest.NewRecorder(), flow{State: "a", Scopes: slices.Repeat([]string{"https://notes.example/auth/notes.readonly"}, scopes)}
		site.send(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/login", nil), visit{Flow: &f}, "/authorize")
		if w.Code != want || strings.Contains(w.Body.String(), "oauth.scopes") != (want == http.StatusBadGateway) {
			t.Errorf("%d scopes: got %d: %s", scopes, w.Code, w.Body)
		}
	}
}

func TestAConfiguredIssuerDoesNotLetAServerLeadToLoopback(t *testing.T) {
	inside := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("it was reached") }))
	defer inside.Close()
	_, err := resourceMetadata(t.Context(), config.Server{OAuth: config.OAuth{Issuer: inside.URL}}, new(url.URL), inside.URL)
	if err == nil || !strings.Contains(err.Error(), "further inside") {
		t.Errorf("got %v", err)
	}
}

func TestALogoutDuringARenewalRevokesTheNewTokens(t *testing.T) {
	a, past := grpcAccount(t, store.InDirectory(t.TempDir()), config.OAuth{}), time.Now().Add(-time.Second)
	revoked := make(chan string, 8)
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/revoke" {
			revoked <- r.FormValue("token")
			return
		}
		if had, err := a.Logout(r.Context()); !had || err != nil {
			t.Errorf("logout: got %v, %v", had, err)
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprint(w, `{"access_token":"new","refresh_token":"second"}`)
	}))
	defer provider.Close()
	_ = a.update(t.Context(), func(r *record) bool {
		c := client{TokenURL: provider.URL, RevokeURL: provider.URL + "/revoke"}
		*r = record{Grant: "g", Client: c, AccessToken: "old", RefreshToken: "first", RenewAt: past, Expiry: past}
		return true
	})
	if token, err := a.Token(t.Context()); token != "" || err != nil {
		t.Errorf("got %q, %v", token, err)
	}
	var got []string
	for len(revoked) > 0 {
		got = append(got, <-revoked)
	}
	if want := []string{"first", "old", "second", "new"}; !slices.Equal(got, want) {
		t.Errorf("revoked %q, want %q", got, want)
	}
}

func TestASecretGoesOnlyToTheFirstProvider(t *testing.T) {
	first, second := strictProvider(t), strictProvider(t)
	var named atomic.Value
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, `{"resource":"http://%s","authorization_servers":[%q]}`, r.Host, named.Load())
	}))
	defer server.Close()
	tokens := store.InDirectory(t.TempDir())
	for i, step := range []struct{ named, configured, want string }{
		{first, "", "<nil>"}, {second, "", "oauth.issuer"}, {first, "", "<nil>"}, {second, second, "<nil>"},
	} {
		named.Store(step.named)
		o := config.OAuth{ClientID: "fixed", ClientSecret: "right", Issuer: step.configured}
		_, _, err := NewAccounts(config.Server{URL: server.URL, OAuth: o}, tokens, slog.Default()).Of(fmt.Sprint(i)).begin(t.Context(), "http://127.0.0.1:1/callback", nil)
		if !strings.Contains(fmt.Sprint(err), step.want) {
			t.Errorf("step %d: got %v", i, err)
		}
	}
}
