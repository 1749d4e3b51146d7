package login

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/store"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/store/seal"
)

// TestFormat1 opens a state directory as it was first released. Never write that one again.
func TestFormat1(t *testing.T) {
	accounts := NewAccounts(config.Server{URL: "https://notes.example/mcp"}, store.InDirectory("testdata/format1"), slog.Default())
	got, _, err := accounts.Of("jwt:ann").read(t.Context())
	at := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	want := record{
		Version: 1, Grant: "g", AccessToken: "access", RefreshToken: "refresh", Scopes: []string{"read"},
		RenewAt: at, Expiry: at.Add(time.Minute), RenewingUntil: at.Add(time.Hour),
		Client: client{
			Issuer: "https://id.example", TokenURL: "https://id.example/token", RevokeURL: "https://id.example/revoke",
			ID: "id", Secret: "secret", Basic: true, Resource: "https://notes.example/mcp",
		},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

// TestReach only classifies addresses; it dials none.
func TestReach(t *testing.T) {
	for address, want := range map[string]reach{
		"192.0.2.1": public, "10.0.0.1": private, "100.64.0.1": private, "fd00::1": private,
		"127.0.0.1": loopback, "::ffff:127.0.0.1": loopback, "169.254.0.1": never, "0.0.0.0": never,
	} {
		if got := reachOf(netip.MustParseAddr(address)); got != want {
			t.Errorf("%s: got %d, want %d", address, got, want)
		}
	}
}

func TestAnUnknownServerCannotLeadToLoopback(t *testing.T) {
	inside := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("it was reached") }))
	defer inside.Close()
	via, err := httpClient(t.Context(), config.Server{})
	if err == nil {
		err = (&provider{http: via}).readIssuer(t.Context(), inside.URL, false)
	}
	if err == nil || !strings.Contains(err.Error(), "further inside") {
		t.Errorf("got %v", err)
	}
}

func TestAnOldTokenIsRenewedAfterItsRequestHasEnded(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		cancel()
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"access_token":"new","refresh_token":"after %s for %s"}`, r.FormValue("refresh_token"), r.FormValue("resource"))
	}))
	defer provider.Close()
	accounts := NewAccounts(config.Server{URL: provider.URL}, store.InDirectory(t.TempDir()), slog.Default())
	a, past := accounts.Of(""), time.Now().Add(-time.Second)
	_ = a.update(ctx, func(r *record) bool {
		*r = record{Client: client{TokenURL: provider.URL, Resource: "notes"}, AccessToken: "old", RefreshToken: "first", RenewAt: past, Expiry: past}
		return true
	})
	if token, _ := a.Token(ctx); token == "Bearer old" {
		t.Error("an expired token was used")
	}
	accounts.Close()
	if got, _, err := a.read(t.Context()); got.AccessToken != "new" || got.RefreshToken != "after first for notes" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestASlowReadPutsNoOldTokenBack(t *testing.T) {
	accounts := NewAccounts(config.Server{URL: "https://notes.example/mcp"}, store.InDirectory(t.TempDir()), slog.Default())
	defer accounts.Close()
	a := accounts.Of("")
	save := func(token string) {
		if err := a.update(t.Context(), func(r *record) bool { r.AccessToken = token; return true }); err != nil {
			t.Fatal(err)
		}
	}
	save("old")
	// This runs after the store has been read, and before what was read is noted.
	a.unsaved.Store(new(func(*record) bool {
		a.unsaved.Store(nil)
		save("new")
		return false
	}))
	if _, _, err := a.read(t.Context()); err != nil {
		t.Fatal(err)
	}
	if got := a.view.Load().header; got != "Bearer new" {
		t.Errorf("calls would send %q", got)
	}
}

func TestADenialsClaimMayHaveDots(t *testing.T) {
	person := Person{Claims: map[string]any{"https://example.com/app": map[string]any{}}, infoRefused: true}
	for name, has := range map[string]bool{"https://example.com/app": true, "https://example.com/app.roles": true, "https://example.com/apps": false} {
		if err := person.CheckDenials([]config.Rule{{Deny: true, Claims: map[string]string{name: "x"}}}); (err == nil) != has {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestACallbackNeedsItsCookie(t *testing.T) {
	accounts := NewAccounts(config.Server{}, store.InDirectory(t.TempDir()), slog.Default())
	site := &Site{Log: slog.New(slog.DiscardHandler), Sealer: seal.New(nil, ""), Auth: func() config.Auth { return config.Auth{} }, Accounts: func(string) *Accounts { return accounts }}
	v := visit{Server: "s", Principal: "key:ann", Flow: &flow{State: "a"}}
	for _, cookie := range []string{"", site.seal("link", v), site.seal(cookiePrefix+"b", v)} {
		w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/login/callback?state=a&code=c", nil)
		r.AddCookie(site.cookie("a", cookie, 1))
		if site.callback(w, r); w.Code != http.StatusForbidden {
			t.Errorf("got %d: %s", w.Code, w.Body)
		}
	}
}

func TestACodeFromAnotherProviderIsNotRedeemed(t *testing.T) {
	redeemed := 0
	provider := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { redeemed++ }))
	defer provider.Close()
	accounts := NewAccounts(config.Server{URL: provider.URL}, store.InDirectory(t.TempDir()), slog.New(slog.DiscardHandler))
	site := &Site{Log: slog.New(slog.DiscardHandler), Sealer: seal.New(nil, ""), Auth: func() config.Auth { return config.Auth{} }, Accounts: func(string) *Accounts { return accounts }}
	mux := http.NewServeMux()
	site.Register(mux)
	v := visit{Server: "a/b c", Principal: "key:ann", Flow: &flow{State: "a", Redirect: site.callbackOf("a/b c"), Client: client{TokenURL: provider.URL}}}
	for path, want := range map[string]int{"/login/callback": 0, "/login/callback/other": 0, "/login/callback/a%2Fb%20c": 1} {
		r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, path+"?state=a&code=c", nil)
		r.AddCookie(site.cookie("a", site.seal(cookiePrefix+"a", v), 1))
		redeemed = 0
		if mux.ServeHTTP(httptest.NewRecorder(), r); redeemed != want {
			t.Errorf("%s: the code was redeemed %d times", path, redeemed)
		}
	}
}
