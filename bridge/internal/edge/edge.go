// Package edge decides who is calling, for both ports: it checks API keys, JWTs
// and client certificates, keeps foreign web pages out, and makes the
// [waist.Caller] that every request carries.
package edge

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
)

// Edge admits requests. It is safe for concurrent use.
type Edge struct {
	log *slog.Logger
	// These come from the first config, since a reload does not move a listener.
	openHTTP, openGRPC bool

	updating sync.Mutex
	current  atomic.Pointer[settings]
}

// settings is one config's worth of the edge. It is not changed once made.
type settings struct {
	keys      []apiKey
	issuer    *issuer       // nil without JWTs
	certs     *certificates // nil without TLS
	anonymous bool          // callers need no credentials
	site      site
	forwarded []header
}

// New returns the edge that cfg describes. It makes no request to the JWT issuer.
func New(cfg config.Config, log *slog.Logger) (*Edge, error) {
	e := &Edge{log: log, openHTTP: beyondLoopback(cfg.HTTP), openGRPC: beyondLoopback(cfg.GRPC)}
	s, err := e.read(cfg, nil)
	if err != nil {
		return nil, err
	}
	e.current.Store(s)
	return e, nil
}

// Update applies cfg to the requests that come after it. On an error the old
// settings stay in force.
func (e *Edge) Update(cfg config.Config) error {
	e.updating.Lock()
	defer e.updating.Unlock()
	old := e.current.Load()
	if (old.certs != nil) != (cfg.TLS.CertFile != "") {
		return errors.New("tls: turning TLS on or off needs a restart")
	}
	if (e.openHTTP || e.openGRPC) && !old.anonymous && !hasAuth(cfg) && !cfg.Auth.AllowAnonymous {
		return errors.New("auth: the bridge listens beyond loopback, and the new config has no auth; set auth.allowAnonymous if that is meant")
	}
	s, err := e.read(cfg, old.issuer)
	if err != nil {
		return err
	}
	e.current.Store(s)
	if old.issuer != nil && old.issuer != s.issuer {
		old.issuer.keys.close()
	}
	return nil
}

// Close stops any fetch of the issuer's keys.
func (e *Edge) Close() {
	e.updating.Lock()
	defer e.updating.Unlock()
	if s := e.current.Load(); s.issuer != nil {
		s.issuer.keys.close()
	}
}

func (e *Edge) read(cfg config.Config, known *issuer) (s *settings, err error) {
	s = &settings{anonymous: cfg.Auth.AllowAnonymous || !hasAuth(cfg), forwarded: forwardedHeaders(cfg)}
	if s.keys, err = readKeys(cfg.Auth.APIKeys); err != nil {
		return nil, err
	}
	if s.site, err = readSite(cfg); err != nil {
		return nil, err
	}
	if cfg.TLS != (config.ServerTLS{}) {
		if s.certs, err = newCertificates(cfg.TLS, e.log); err != nil {
			return nil, err
		}
	}
	if known != nil && known.config == cfg.Auth.JWT {
		s.issuer = known
	} else if cfg.Auth.JWT != (config.JWT{}) {
		if s.issuer, err = newIssuer(cfg.Auth.JWT, e.log); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func forwardedHeaders(cfg config.Config) (headers []header) {
	for _, server := range cfg.Servers {
		for _, name := range server.ForwardHeaders {
			if h := named(name); !slices.Contains(headers, h) {
				headers = append(headers, h)
			}
		}
	}
	return headers
}

// header is one name, as HTTP and as gRPC spell it.
type header struct{ http, grpc string }

func named(name string) header {
	return header{http: http.CanonicalHeaderKey(name), grpc: strings.ToLower(name)}
}

func hasAuth(cfg config.Config) bool {
	return len(cfg.Auth.APIKeys) > 0 || cfg.Auth.JWT.Issuer != "" || cfg.TLS.ClientCAFile != ""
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

func beyondLoopback(address string) bool { return !isLoopback(hostname(address)) }

// hostname returns the host of HOST or HOST:PORT, in lower case and without brackets.
func hostname(address string) string {
	if colon := strings.LastIndexByte(address, ':'); colon > strings.LastIndexByte(address, ']') {
		address = address[:colon]
	}
	return strings.ToLower(strings.TrimSuffix(strings.Trim(address, "[]"), "."))
}

func isLoopback(host string) bool {
	if host == "localhost" || strings.HasSuffix(host, ".localhost") {
		return true
	}
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsLoopback()
}
