package inbound

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/sso"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/rpcerr"
)

const (
	// metadataPath is where RFC 9728 puts a protected resource's metadata.
	metadataPath = "/.well-known/oauth-protected-resource"
	// discardTimeout bounds the wait for a body that nobody wants, which net/http reads before
	// it answers.
	discardTimeout = time.Second
	// maxPublicBodyBytes keeps a sender with no credentials out of the memory budget.
	maxPublicBodyBytes = 32 << 10
)

// HTTP guards the whole HTTP port. What reaches next has its [core.Caller] in its
// context, unless it is for a health check, a sign-in page or the explorer's static files.
func (auth *Authenticator) HTTP(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if admitted := auth.check(w, r); admitted != nil {
			next.ServeHTTP(w, admitted)
		} else if r.ContentLength != 0 {
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(discardTimeout)) // not every writer has one
		}
	})
}

// check returns the request to go on with, or nil if it has answered.
func (auth *Authenticator) check(w http.ResponseWriter, r *http.Request) *http.Request {
	s, a := auth.current.Load(), incoming{ctx: r.Context(), http: r}
	id := a.requestID()
	w.Header()[requestID.http] = []string{id}
	switch {
	case !auth.exposedHTTP && !s.site.isKnownHost(hostname(r.Host)) && onLoopback(r):
		rpcerr.Refuse(w, r, core.Errorf(core.PermissionDenied,
			"the Host %.100q is not this bridge's; if a proxy sends it, add it to allowedHosts", r.Host))
	case !s.checkOrigin(w, r):
	case hasPathPrefix(r.URL.Path, metadataPath):
		s.serveMetadata(w, r)
	case isPublicPath(r):
		public := *r
		public.Body = http.MaxBytesReader(w, r.Body, maxPublicBodyBytes)
		return &public
	default:
		caller, err := auth.admit(s, a, frontOf(r.URL.Path), id)
		if err == nil {
			return r.WithContext(core.WithCaller(r.Context(), caller))
		}
		s.refuse(w, r, err)
	}
	return nil
}

// Principal returns whom the credentials of a request to a public page prove, or "".
func (auth *Authenticator) Principal(r *http.Request) string {
	caller, err := auth.admit(auth.current.Load(), incoming{ctx: r.Context(), http: r}, viaREST, "")
	if err != nil {
		return ""
	}
	return caller.Principal
}

func hasPathPrefix(name, dir string) bool {
	rest, ok := strings.CutPrefix(name, dir)
	return ok && (rest == "" || rest[0] == '/')
}

func frontOf(name string) string {
	switch {
	case hasPathPrefix(name, "/mcp"):
		return viaMCP
	case hasPathPrefix(name, "/tools"), strings.HasPrefix(name, "/mcpgrpc.tools."):
		return viaTyped
	case strings.HasPrefix(name, "/mcpgrpc."), strings.HasPrefix(name, "/grpc."):
		return viaConnect
	}
	return viaREST
}

// isPublicPath accepts only the plain spelling of a path, which no router reads as another.
func isPublicPath(r *http.Request) bool {
	name := r.URL.Path
	// No cleaning of the path can lead out of /login/callback, whose last part may need escapes.
	isCallback := r.Method == http.MethodGet && hasPathPrefix(r.URL.EscapedPath(), "/login/callback") && path.Clean(name) == name
	if isCallback || r.URL.RawPath == "" && (name == "/login" || sso.IsPath(name) && path.Clean(name) == name) {
		return true // a browser has no token, so these pages find out for themselves who it is
	}
	if r.Method != http.MethodGet && r.Method != http.MethodHead || r.URL.RawPath != "" {
		return false
	}
	return name == "/healthz" || name == "/readyz" || name == "/docs/" || hasPathPrefix(name, "/docs") && path.Clean(name) == name
}

// refuse adds the challenge of RFC 6750, which leads an MCP client to the metadata.
func (s *settings) refuse(w http.ResponseWriter, r *http.Request, err error) {
	if core.Is(err, core.Unauthenticated) && s.acceptsTokens() {
		challenge := `Bearer realm="mcp-grpc"`
		if _, sent := bearer(r.Header[authorization.http]); sent {
			challenge += `, error="invalid_token"`
		}
		if s.hasOAuth() {
			metadata := url.URL{Path: metadataPath}
			if hasPathPrefix(r.URL.Path, "/mcp") {
				metadata.Path += r.URL.Path
			}
			challenge += fmt.Sprintf(", resource_metadata=%q", s.site.address(r)+metadata.EscapedPath())
		}
		if _, scopes := s.authorizationServers(); len(scopes) > 0 {
			challenge += fmt.Sprintf(", scope=%q", strings.Join(scopes, " "))
		}
		w.Header().Set("WWW-Authenticate", challenge)
	}
	rpcerr.Refuse(w, r, err)
}

// authorizationServers returns where MCP clients are told to get a token, and the scopes to ask
// the first of those for. With auth.oidc that is the bridge, and the JWTs are those of services.
func (s *settings) authorizationServers() (servers, scopes []string) {
	if s.users != nil || len(s.issuers) == 0 {
		return []string{s.site.publicURL}, nil
	}
	for _, t := range s.issuers {
		servers = append(servers, t.Issuer.Issuer)
	}
	return servers, s.issuers[0].Scopes
}

// serveMetadata answers for any /mcp/NAME, so as not to tell which servers there are.
func (s *settings) serveMetadata(w http.ResponseWriter, r *http.Request) {
	resource := url.URL{Path: strings.TrimPrefix(r.URL.Path, metadataPath)}
	switch {
	case !s.hasOAuth():
		rpcerr.WriteHTTP(w, core.Errorf(core.RouteNotFound, "this bridge has no OAuth authorization server"))
	case r.Method != http.MethodGet && r.Method != http.MethodHead, resource.Path != "" && !hasPathPrefix(resource.Path, "/mcp"):
		rpcerr.WriteHTTP(w, core.Errorf(core.RouteNotFound, "the metadata is at GET %s/mcp", metadataPath))
	default:
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Cache-Control", "no-store") // it may depend on the request's headers
		servers, scopes := s.authorizationServers()
		metadata := map[string]any{
			"resource":                 s.site.address(r) + resource.EscapedPath(),
			"resource_name":            "mcp-grpc",
			"authorization_servers":    servers,
			"bearer_methods_supported": []string{"header"},
		}
		if len(scopes) > 0 {
			metadata["scopes_supported"] = scopes
		}
		_ = json.NewEncoder(w).Encode(metadata)
	}
}
