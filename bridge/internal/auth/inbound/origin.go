package inbound

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/outbound"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/rpcerr"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/glob"
)

const exposedHeaders = "Mcp-Session-Id, Mcp-Protocol-Version, Mcp-Grpc-Session, WWW-Authenticate, Retry-After, ETag, X-Request-Id, Grpc-Status, Grpc-Message, Grpc-Status-Details-Bin"

// site is the names under which browsers may reach the bridge.
type site struct {
	publicURL string   // without a final slash; may be ""
	origins   []string // patterns
	hosts     []string // patterns
}

func newSite(cfg config.Config) site {
	s := site{publicURL: strings.TrimRight(cfg.Auth.PublicURL, "/")}
	for _, origin := range cfg.AllowedOrigins {
		s.origins = append(s.origins, normalizeOrigin(origin))
	}
	for _, host := range cfg.AllowedHosts {
		s.hosts = append(s.hosts, hostname(host))
	}
	if u, err := url.Parse(s.publicURL); err == nil && u.Host != "" {
		s.hosts = append(s.hosts, hostname(u.Host))
		s.origins = append(s.origins, normalizeOrigin(u.Scheme+"://"+u.Host))
	}
	return s
}

// normalizeOrigin spells an origin as browsers do.
func normalizeOrigin(origin string) string {
	origin = strings.TrimSuffix(strings.ToLower(origin), "/")
	switch {
	case strings.HasPrefix(origin, "https://"):
		return strings.TrimSuffix(origin, ":443")
	case strings.HasPrefix(origin, "http://"):
		return strings.TrimSuffix(origin, ":80")
	}
	return origin
}

// normalizeURL does the same to the origin of an HTTP URL, and leaves its path, and any other text, as it is.
func normalizeURL(text string) string {
	scheme, rest, _ := strings.Cut(text, "://")
	host := rest
	if end := strings.IndexAny(rest, "/?#"); end >= 0 {
		host = rest[:end]
	}
	if !strings.EqualFold(scheme, "https") && !strings.EqualFold(scheme, "http") || host == "" || strings.Contains(host, "@") {
		return text
	}
	return normalizeOrigin(scheme+"://"+host) + rest[len(host):]
}

// isKnownHost reports whether host is surely the bridge's. Any other name may be a web
// page's own, which its DNS has been made to point here.
func (s site) isKnownHost(host string) bool {
	return outbound.IsLoopback(host) || glob.MatchAny(s.hosts, host)
}

// address returns the HTTP port's URL as r's sender sees it.
func (s site) address(r *http.Request) string {
	switch {
	case s.publicURL != "":
		return s.publicURL
	case r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https":
		return "https://" + r.Host
	}
	return "http://" + r.Host
}

// onLoopback reports whether r came from this machine. A browser cannot reach a Unix socket, but it
// can reach a port that is forwarded to one.
func onLoopback(r *http.Request) bool {
	switch local := r.Context().Value(http.LocalAddrContextKey).(type) {
	case *net.TCPAddr:
		return local.IP.IsLoopback()
	case *net.UnixAddr:
		return true
	}
	return false
}

// checkOrigin reports whether r goes on; if not, it has been answered.
func (s *settings) checkOrigin(w http.ResponseWriter, r *http.Request) bool {
	if len(s.site.origins) > 0 {
		w.Header().Add("Vary", "Origin")
	}
	origins := r.Header["Origin"]
	if len(origins) == 0 {
		return true
	}
	origin := normalizeOrigin(origins[0])
	switch {
	case len(origins) == 1 && glob.MatchAny(s.site.origins, origin):
		return allowCrossOrigin(w, r)
	case len(origins) == 1 && s.isSameOrigin(origin, r):
		return true
	}
	rpcerr.Refuse(w, r, core.Errorf(core.PermissionDenied,
		"web pages from %.100q may not call this bridge; to let them, add that to allowedOrigins", origins[0]))
	return false
}

// isSameOrigin reports whether origin is a page that the bridge served. A page that rebinds
// its DNS name also matches the Host, but it has no credentials and cannot pass TLS.
func (s *settings) isSameOrigin(origin string, r *http.Request) bool {
	if origin != normalizeOrigin("https://"+r.Host) && (r.TLS != nil || origin != normalizeOrigin("http://"+r.Host)) {
		return false
	}
	host := hostname(r.Host)
	_, err := netip.ParseAddr(host)
	return err == nil || s.site.isKnownHost(host) || !s.anonymous || r.TLS != nil
}

// allowCrossOrigin adds the CORS headers, and answers a preflight, which never has credentials.
func allowCrossOrigin(w http.ResponseWriter, r *http.Request) (proceed bool) {
	h := w.Header()
	h.Set("Access-Control-Allow-Origin", r.Header.Get("Origin"))
	if r.Method != http.MethodOptions || r.Header.Get("Access-Control-Request-Method") == "" {
		h.Set("Access-Control-Expose-Headers", exposedHeaders)
		return true
	}
	h.Set("Access-Control-Allow-Methods", "GET, POST, PUT, PATCH, DELETE")
	// Each tool may define Mcp-Param headers of its own, so no fixed list would do.
	h["Access-Control-Allow-Headers"] = r.Header["Access-Control-Request-Headers"]
	h.Add("Vary", "Access-Control-Request-Headers")
	h.Set("Access-Control-Max-Age", "600")
	w.WriteHeader(http.StatusNoContent)
	return false
}
