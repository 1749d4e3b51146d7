// Package sso is the authorization server that editors see when auth.oidc is set. It has the
// company's identity provider say who a person is, and issues the bridge's own tokens.
//
// A token is a random secret whose hash is in its person's record. A client's id is its own
// description. So there is no key to keep, and nothing is stored until a person has signed in.
package sso

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"reflect"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/login"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/rpcerr"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/store"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/ratelog"
)

// The server's routes. A browser or a client calls them before it has a token.
const (
	metadataPath  = "/.well-known/oauth-authorization-server"
	registerPath  = "/oauth/register"
	authorizePath = "/oauth/authorize"
	tokenPath     = "/oauth/token"
	revokePath    = "/oauth/revoke"
)

// IsPath reports whether a path is one of the server's routes.
func IsPath(path string) bool {
	switch path {
	case metadataPath, registerPath, authorizePath, tokenPath, revokePath:
		return true
	}
	return strings.HasPrefix(path, metadataPath+"/")
}

// Server is safe for concurrent use, but for Update and Close, which must take turns.
type Server struct {
	Store *store.Store
	Site  *login.Site
	// Servers returns the names of the config's servers, and Rules its rules.
	Servers func() []string
	Rules   func() []config.Rule
	Log     *slog.Logger

	current atomic.Pointer[issuer] // nil without auth.oidc
}

// issuer is the server for one config.
type issuer struct {
	*Server
	config config.OIDC
	// url is auth.publicUrl, without a final slash.
	url       string
	origin    origin
	provider  *login.IdentityProvider
	documents *documents
	cache     *tokenCache
	// outageLog takes what every request could cause while the store or the provider is down.
	outageLog *slog.Logger
}

// Update applies a valid config that has its defaults.
func (s *Server) Update(auth config.Auth) {
	url, o := strings.TrimRight(auth.PublicURL, "/"), auth.OIDC
	old := s.current.Load()
	if old != nil && old.url == url && reflect.DeepEqual(old.config, o) {
		return
	}
	var next *issuer
	if o.Issuer != "" {
		next = &issuer{
			Server: s, config: o, url: url, origin: origin{o.Issuer, o.ClientID, o.PrincipalClaim},
			provider: login.NewIdentityProvider(o), documents: newDocuments(url), cache: newTokenCache(s.Store),
			outageLog: ratelog.Warnings(s.Log, 10*time.Second),
		}
	}
	s.current.Store(next)
	if old != nil {
		old.cache.close()
	}
}

// Close stops watching the store.
func (s *Server) Close() { s.Update(config.Auth{}) }

// URL returns the server's issuer identifier, or "" without auth.oidc.
func (s *Server) URL() string {
	if i := s.current.Load(); i != nil {
		return i.url
	}
	return ""
}

// Provider implements [login.Company].
func (s *Server) Provider() *login.IdentityProvider {
	if i := s.current.Load(); i != nil {
		return i.provider
	}
	return nil
}

// CheckClaims implements [login.Company].
func (s *Server) CheckClaims(who login.Person) error {
	return cmp.Or(who.CheckGroups(), who.CheckDenials(s.Rules()))
}

// Check reports an identity provider that cannot be used.
func (s *Server) Check(ctx context.Context) error {
	if provider := s.Provider(); provider != nil {
		return provider.Check(ctx)
	}
	return nil
}

var errOff = core.Errorf(core.RouteNotFound, "this bridge signs nobody in: it has no auth.oidc")

// Register adds the routes. Package inbound bounds their bodies.
func (s *Server) Register(mux *http.ServeMux) {
	route := func(serve func(*issuer, http.ResponseWriter, *http.Request)) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if i := s.current.Load(); i != nil {
				serve(i, w, r)
			} else {
				rpcerr.WriteHTTP(w, errOff)
			}
		})
	}
	mux.Handle("GET "+metadataPath, route((*issuer).serveMetadata))
	mux.Handle("GET "+metadataPath+"/", route((*issuer).serveMetadata)) // RFC 8414, for a public URL with a path
	mux.Handle("POST "+registerPath, route((*issuer).register))
	mux.Handle("GET "+authorizePath, route((*issuer).askConsent))
	// Another site must not give consent from the visitor's browser.
	mux.Handle("POST "+authorizePath, http.NewCrossOriginProtection().Handler(route((*issuer).takeConsent)))
	mux.Handle("POST "+tokenPath, route((*issuer).serveToken))
	mux.Handle("POST "+revokePath, route((*issuer).serveRevoke))
}

func (i *issuer) serveMetadata(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, http.StatusOK, map[string]any{
		"issuer":                 i.url,
		"authorization_endpoint": i.url + authorizePath,
		"token_endpoint":         i.url + tokenPath,
		"registration_endpoint":  i.url + registerPath,
		"revocation_endpoint":    i.url + revokePath,

		"response_types_supported":                   []string{"code"},
		"response_modes_supported":                   []string{"query"},
		"grant_types_supported":                      grantTypes,
		"code_challenge_methods_supported":           []string{"S256"},
		"token_endpoint_auth_methods_supported":      []string{"none"},
		"revocation_endpoint_auth_methods_supported": []string{"none"},

		"client_id_metadata_document_supported":          true,
		"authorization_response_iss_parameter_supported": true,
	})
}

var grantTypes = []string{"authorization_code", "refresh_token"}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client has gone
}

// refusal is an error of RFC 6749, 5.2.
type refusal struct {
	Code        string `json:"error"`
	Description string `json:"error_description"`
}

func (r *refusal) Error() string { return r.Description }

func refuse(code, format string, args ...any) error {
	return &refusal{code, fmt.Sprintf(format, args...)}
}

// writeError tells a client of a refusal. Any other error is the store's or the provider's, and may pass.
func (i *issuer) writeError(w http.ResponseWriter, err error) {
	if r, ok := errors.AsType[*refusal](err); ok {
		writeJSON(w, http.StatusBadRequest, r)
		return
	}
	i.outageLog.Warn("a request for tokens could not be served", "error", err)
	w.Header().Set("Retry-After", "2")
	writeJSON(w, http.StatusServiceUnavailable, refusal{"temporarily_unavailable", "try again; the bridge's log has the cause"})
}
