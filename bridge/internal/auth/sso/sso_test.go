package sso

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/oauth2"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/login"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/store"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/store/seal"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// start returns a replica that keeps its records in dir.
func start(t *testing.T, dir, provider string) *issuer {
	auth := config.Auth{PublicURL: "https://mcp.example", OIDC: config.OIDC{Issuer: provider, ClientID: "bridge"}}
	site := &login.Site{Sealer: seal.New(nil, ""), Auth: func() config.Auth { return auth }}
	s := &Server{Store: store.InDirectory(dir), Site: site, Servers: func() []string { return nil }, Log: slog.New(slog.DiscardHandler)}
	s.Rules = func() []config.Rule { return nil }
	s.Update(auth)
	t.Cleanup(s.Store.Close)
	t.Cleanup(s.Close)
	return s.current.Load()
}

func signInAs(t *testing.T, i *issuer, who login.Person) tokens {
	t.Helper()
	code, err := i.addSignIn(t.Context(), request{Client: "c", Challenge: oauth2.S256ChallengeFromVerifier("v")}, who)
	if err != nil {
		t.Fatal(err)
	}
	issued, err := i.redeem(t.Context(), url.Values{"code": {code}, "code_verifier": {"v"}}, "c")
	if err != nil {
		t.Fatal(err)
	}
	return issued
}

// TestFormat1 opens a state directory, a token and a client id as they were first released. Never write them again.
func TestFormat1(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/format1")); err != nil {
		t.Fatal(err)
	}
	i := start(t, dir, "https://id.example")
	raw, _ := os.ReadFile("testdata/format1.token")
	token, err := i.Verify(t.Context(), string(raw))
	if err != nil || token.Principal != "user:ann" || token.Claims["id"] != json.Number("9007199254740993") {
		t.Errorf("got %+v, %v", token, err)
	}
	at := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	later := at.AddDate(100, 0, 0)
	want := &signIn{
		Client: "client", Name: "Editor", Redirect: "https://app.example/back", Route: "/mcp",
		Began: at, Vouched: at.Add(time.Hour), Lifetime: time.Minute, Expires: later,
		Grant: login.Grant{RefreshToken: "provider", Scope: "openid"},
		Code:  "code", Challenge: "challenge", Family: "family", Refresh: "refresh",
		Access: []accessToken{{"older", "/mcp", at}, {hash(string(raw)), "", later}},
		Lease:  lease{By: "owner", Until: at, Seed: "seed"},
	}
	if p, _, err := i.read(t.Context(), idOf("user:ann")); err != nil || p.Subject != "s" || !reflect.DeepEqual(p.SignIns, []*signIn{want}) {
		t.Errorf("got %s, %v", encode(p), err)
	}
	if users, _, err := i.Users(t.Context(), 0); err != nil || len(users) != 1 {
		t.Errorf("got %+v, %v", users, err)
	}
	c, err := i.clientOf(t.Context(), "c1-eyJjbGllbnRfbmFtZSI6IkVkaXRvciIsInJlZGlyZWN0X3VyaXMiOlsiaHR0cHM6Ly9hcHAuZXhhbXBsZS9iYWNrIl0sIm4iOiJuIn0")
	if err != nil || c.Name != "Editor" || !c.allows("https://app.example/back") {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestATokenLastsNoLongerThanTheProvidersWord(t *testing.T) {
	i := start(t, t.TempDir(), "https://id.example")
	issued := signInAs(t, i, login.Person{Name: "ann", Lifetime: time.Second})
	if issued.Refresh != "" {
		t.Error("there is a refresh token, though the provider cannot be asked again")
	}
	if token, err := i.Verify(t.Context(), issued.Access); err == nil {
		<-time.After(time.Until(token.Expires))
	}
	if _, err := i.Verify(t.Context(), issued.Access); !core.Is(err, core.Unauthenticated) {
		t.Errorf("got %v", err)
	}
}

func TestARevocationReachesAReplicaWhosePollerIsLate(t *testing.T) {
	dir := t.TempDir()
	one, two := start(t, dir, "https://id.example"), start(t, dir, "https://id.example")
	two.cache.close()
	issued := signInAs(t, one, login.Person{Name: "ann"})
	if _, err := two.Verify(t.Context(), issued.Access); err != nil {
		t.Fatal(err)
	}
	if done, err := one.Revoke(t.Context(), "user:ann"); err != nil || done.SignIns != 1 {
		t.Fatal(done, err)
	}
	if _, err := two.Verify(t.Context(), issued.Access); !core.Is(err, core.Unauthenticated) {
		t.Errorf("got %v", err)
	}
}

// waiting tells when its holder first waits on it.
type waiting struct {
	context.Context
	began func()
}

func (w waiting) Done() <-chan struct{} {
	w.began()
	return w.Context.Done()
}

func TestRenewalsThatOverlapAreOne(t *testing.T) {
	asked, answer := make(chan struct{}), make(chan struct{})
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/token" {
			close(asked) // so only once
			<-answer
		}
		// It gives no ID token, so the claims are those of the user info.
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"issuer":"http://%s","authorization_endpoint":"http://%[1]s/","token_endpoint":"http://%[1]s/token",
			"userinfo_endpoint":"http://%[1]s/me","access_token":"a","sub":"ann","groups":"new"}`, r.Host)
	}))
	defer provider.Close()
	dir := t.TempDir()
	one, two := start(t, dir, provider.URL), start(t, dir, provider.URL)
	last := signInAs(t, one, login.Person{Name: "ann", Subject: "ann", Grant: login.Grant{RefreshToken: "r"}})
	form := url.Values{"refresh_token": {last.Refresh}}
	if _, err := two.Store.Owner(t.Context()); err != nil { // which may wait too
		t.Fatal(err)
	}

	var first tokens
	var renewing sync.WaitGroup
	renewing.Go(func() { first, _ = one.renew(t.Context(), form, "c") })
	<-asked
	second, err := two.renew(waiting{t.Context(), sync.OnceFunc(func() { close(answer) })}, form, "c")
	renewing.Wait()
	if err != nil || second.Access != first.Access || second.Refresh != first.Refresh || first.Refresh == last.Refresh {
		t.Fatalf("got %+v and %+v, %v", first, second, err)
	}
	if token, err := two.Verify(t.Context(), second.Access); err != nil || token.Claims["groups"] != "new" {
		t.Errorf("got %+v, %v", token, err)
	}
}

func TestUsersComeInPages(t *testing.T) {
	i := start(t, t.TempDir(), "https://id.example")
	const count = pageSize + 100
	for n := range count {
		signInAs(t, i, login.Person{Name: fmt.Sprint(n)})
	}
	first, next, _ := i.Users(t.Context(), 0)
	second, end, err := i.Users(t.Context(), next)
	if next == 0 || end != 0 || len(first)+len(second) != count {
		t.Errorf("got %d and %d users, %v", len(first), len(second), err)
	}
}

func TestClientMetadataDocuments(t *testing.T) {
	var fetches atomic.Int32
	site := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fetches.Add(1)
		document := map[string]any{"client_id": "https://" + r.Host + r.URL.Path, "client_name": "Editor", "redirect_uris": []string{"http://localhost/back"}}
		switch r.URL.Path {
		case "/uncached":
			w.Header().Set("Cache-Control", "no-store")
		case "/impostor":
			document["client_id"] = "https://editor.example/client"
		case "/secret":
			document["token_endpoint_auth_method"] = "client_secret_basic"
		case "/large":
			document["client_name"] = strings.Repeat("x", maxDocumentBytes)
		case "/script":
			document["redirect_uris"] = []string{"javascript://localhost/back"}
		}
		_ = json.NewEncoder(w).Encode(document)
	}))
	defer site.Close()
	i := start(t, t.TempDir(), "https://id.example")
	page := func(path string) string {
		query := url.Values{
			"client_id": {site.URL + path}, "response_type": {"code"},
			"code_challenge": {oauth2.S256ChallengeFromVerifier("v")}, "code_challenge_method": {"S256"},
		}
		w := httptest.NewRecorder()
		i.askConsent(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/?"+query.Encode(), nil))
		return w.Body.String()
	}

	// A stranger cannot have a bridge with a public name ask its own machine.
	if via, _ := i.documents.client(t.Context()); via != nil {
		if _, err := via.Get(site.URL); !strings.Contains(fmt.Sprint(err), "further inside") {
			t.Errorf("got %v", err)
		}
	}
	i.documents.client = func(context.Context) (*http.Client, error) { return site.Client(), nil }
	for path, want := range map[string]string{
		"/client": "published by " + site.Listener.Addr().String(), "/uncached": "Any program on this computer",
		"/impostor": "not its own address", "/secret": "token_endpoint_auth_method", "/large": "at most", "/script": "redirect_uri is not",
		"": "plain path", "/a/../client": "plain path", "/client#x": "plain path",
	} {
		if got := page(path); !strings.Contains(got, want) {
			t.Errorf("%s: want %q in %s", path, want, got)
		}
	}
	for path, want := range map[string]int32{"/client": 0, "/uncached": 1} {
		fetches.Store(0)
		page(path)
		if fetches.Load() != want {
			t.Errorf("%s was fetched %d more times", path, fetches.Load())
		}
	}
}
