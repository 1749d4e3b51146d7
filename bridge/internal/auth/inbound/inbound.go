// Package inbound decides who is calling, for both ports: it checks API keys, JWTs, the bridge's own
// tokens and client certificates, keeps foreign web pages out, and makes the
// [core.Caller] that every request carries.
package inbound

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/outbound"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/principal"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/sso"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/ratelog"
	"github.com/mcp-grpc/mcp-grpc/internal/socket"
)

const (
	// shortKey is the length below which an API key gets a warning. Guesses are not throttled.
	shortKey = 16
	// refusalInterval is the least time between two log lines about refused tokens.
	refusalInterval = 10 * time.Second
)

// Authenticator authenticates requests. It is safe for concurrent use.
type Authenticator struct {
	log   *slog.Logger
	users *sso.Server
	// exposedHTTP comes from the first config, since a reload does not move a listener.
	exposedHTTP bool

	updating sync.Mutex
	current  atomic.Pointer[settings]

	refused    atomic.Int64 // tokens, since the start
	refusalLog *slog.Logger
}

// settings is one config's worth of authentication. It is not changed once made.
type settings struct {
	keys      []apiKey
	issuers   []trusted
	users     *sso.Server   // nil without auth.oidc
	certs     *certificates // nil without TLS
	anonymous bool          // callers need no credentials
	site      site
	forwarded []header
	replaced  chan struct{} // closed when other settings are in force
}

// New returns the authenticator that a valid config describes. It makes no request to the JWT issuer.
// Users checks the tokens of auth.oidc.
func New(cfg config.Config, users *sso.Server, log *slog.Logger) (*Authenticator, error) {
	auth := &Authenticator{log: log, users: users, exposedHTTP: beyondLoopback(cfg.HTTP)}
	auth.refusalLog = ratelog.Warnings(log, refusalInterval)
	s, err := auth.read(cfg, nil)
	if err != nil {
		return nil, err
	}
	auth.current.Store(s)
	return auth, nil
}

// Update applies a valid config to the requests that come after it. On an error the old
// settings stay in force.
func (auth *Authenticator) Update(cfg config.Config) error {
	auth.updating.Lock()
	defer auth.updating.Unlock()
	old := auth.current.Load()
	if (old.certs != nil) != (cfg.TLS.CertFile != "") {
		return errors.New("tls: turning TLS on or off needs a restart")
	}
	s, err := auth.read(cfg, old.issuers)
	if err != nil {
		return err
	}
	auth.current.Store(s)
	close(old.replaced)
	for _, was := range old.issuers {
		if !slices.ContainsFunc(s.issuers, func(t trusted) bool { return t.verifier == was.verifier }) {
			was.verifier.keys.close()
		}
	}
	return nil
}

// Close stops any fetch of the issuers' keys.
func (auth *Authenticator) Close() {
	auth.updating.Lock()
	defer auth.updating.Unlock()
	for _, t := range auth.current.Load().issuers {
		t.verifier.keys.close()
	}
}

func (auth *Authenticator) read(cfg config.Config, known []trusted) (s *settings, err error) {
	s = &settings{
		keys: hashKeys(cfg.Auth.APIKeys), anonymous: cfg.Auth.AllowAnonymous || !hasAuth(cfg),
		site: newSite(cfg), forwarded: forwardedHeaders(cfg), replaced: make(chan struct{}),
	}
	if cfg.TLS.CertFile != "" {
		if s.certs, err = newCertificates(cfg.TLS, auth.log); err != nil {
			return nil, err
		}
	}
	s.issuers = trust(cfg.Auth, known, auth.log)
	if cfg.Auth.OIDC.Issuer != "" {
		s.users = auth.users
	}
	for name, key := range cfg.Auth.APIKeys {
		if len(key) < shortKey {
			auth.log.Warn("this API key is short enough to be guessed; make one with: openssl rand -hex 32", "name", name)
		}
	}
	if s.admitsNobody() {
		auth.log.Warn("auth has no credentials, so nobody is admitted; add some, or set auth.allowAnonymous")
	}
	if s.acceptsTokens() && slices.Contains(s.forwarded, authorization) {
		auth.log.Warn("forwardHeaders or mapHeaders names Authorization, but a bearer token for the bridge is never passed on; give the server's credential a header of its own")
	}
	return s, nil
}

func (s *settings) acceptsCerts() bool { return s.certs != nil && s.certs.files.ClientCAFile != "" }

func (s *settings) admitsNobody() bool {
	return !s.anonymous && !s.acceptsTokens() && !s.acceptsCerts()
}

func (s *settings) acceptsTokens() bool { return len(s.keys) > 0 || s.hasOAuth() }

func (s *settings) hasOAuth() bool { return len(s.issuers) > 0 || s.users != nil }

func forwardedHeaders(cfg config.Config) (headers []header) {
	for _, server := range cfg.Servers {
		for _, name := range outbound.NewForwarding(server).Names() {
			if h := newHeader(name); !slices.Contains(headers, h) {
				headers = append(headers, h)
			}
		}
	}
	return headers
}

// header is one name, as HTTP and as gRPC spell it.
type header struct {
	http, grpc string
	// gateway is how the users of grpc-gateway spell metadata in HTTP.
	gateway string
}

func newHeader(name string) header {
	canonical := http.CanonicalHeaderKey(name)
	return header{http: canonical, grpc: strings.ToLower(name), gateway: "Grpc-Metadata-" + canonical}
}

// KeepClosed returns the config to put in force after another. A bridge that chose whom to admit
// admits nobody once that is gone: whoever removes the last key means to shut its holder out.
func KeepClosed(before, after config.Config) config.Config {
	if (hasAuth(before) || before.Auth.AllowAnonymous) && !hasAuth(after) && !after.Auth.AllowAnonymous {
		after.Auth.APIKeys = map[string]string{}
	}
	return after
}

func hasAuth(cfg config.Config) bool {
	return cfg.Auth.APIKeys != nil || len(principal.Issuers(cfg.Auth)) > 0 || cfg.Auth.OIDC.Issuer != "" || cfg.TLS.ClientCAFile != ""
}

// CheckAddress refuses to serve cfg on addr if that would let anyone on the network
// call without credentials, and cfg does not ask for that.
func CheckAddress(cfg config.Config, addr net.Addr) error {
	if hasAuth(cfg) || cfg.Auth.AllowAnonymous || addr.Network() == "unix" || !beyondLoopback(addr.String()) {
		return nil
	}
	return fmt.Errorf("refusing to listen on %s with no auth, since anyone who can reach it could call every tool: "+
		"set MCP_GRPC_API_KEY, configure auth, or pass --allow-anonymous", addr)
}

func beyondLoopback(address string) bool {
	return !socket.IsAddress(address) && !outbound.IsLoopback(hostname(address))
}

// hostname returns the host of HOST or HOST:PORT, in lower case and without brackets.
func hostname(address string) string {
	if colon := strings.LastIndexByte(address, ':'); colon > strings.LastIndexByte(address, ']') {
		address = address[:colon]
	}
	return strings.ToLower(strings.TrimSuffix(strings.Trim(address, "[]"), "."))
}
