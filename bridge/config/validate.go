package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/mcp-grpc/mcp-grpc/internal/socket"
)

const (
	minClusterKey   = 16
	minMessageBytes = 1 << 10
	maxMessageBytes = 1 << 30
)

var (
	logLevels  = []string{"debug", "info", "warn", "error"}
	logFormats = []string{"text", "json"}
	logAudits  = []string{"calls", "arguments", "off"}
)

// Validate reports what is wrong with c, with or without its defaults. It passes over
// servers that are disabled or have a Problem, and reads no file.
func (c Config) Validate() error {
	var errs []string
	for _, f := range slices.Concat(c.checkSettings(), c.checkCombined()) {
		errs = append(errs, f.String())
	}
	for _, name := range slices.Sorted(maps.Keys(c.Servers)) {
		if cause := checkName(name); cause != "" {
			errs = append(errs, cause)
		}
		if s := c.Servers[name]; !s.Disabled && s.Problem == "" {
			if s.OAuth.PerUser && c.Auth.PublicURL == "" {
				errs = append(errs, fmt.Sprintf("server %q: oauth.perUser needs auth.publicUrl, for the links that users sign in at", name))
			}
			if s.OAuth.Grant == GrantTokenExchange && c.Auth.JWT.Issuer == "" && len(c.Auth.JWTList) == 0 {
				errs = append(errs, fmt.Sprintf("server %q: oauth.grant token_exchange needs auth.jwt, since it exchanges the caller's JWT; "+
					"people from auth.oidc have none, so give them grant: authorization_code with perUser", name))
			}
			for _, f := range s.check() {
				errs = append(errs, fmt.Sprintf("server %q: %s", name, f))
			}
		}
	}
	if len(errs) == 0 {
		return nil
	}
	return errors.New(summary(errs, "\n"))
}

// checkSettings finds what is wrong whatever a variable or flag may add.
func (c Config) checkSettings() fieldErrors {
	var f fieldErrors
	f.listenAddress("grpc", c.GRPC)
	f.listenAddress("http", c.HTTP)
	f.keyPair("tls", c.TLS.CertFile, c.TLS.KeyFile)
	f.when(c.TLS.ClientCAFile != "" && c.TLS.CertFile == "", "tls.clientCaFile", "needs certFile and keyFile")
	for i, origin := range c.AllowedOrigins {
		_, host, ok := strings.Cut(origin, "://")
		f.when(origin != "*" && (!ok || host == "" || strings.ContainsAny(strings.TrimSuffix(host, "/"), "/?#@ ")),
			fmt.Sprintf("allowedOrigins[%d]", i), "must be an origin with no path, such as https://app.example.com")
	}
	for i, host := range c.AllowedHosts {
		f.when(host == "" || strings.ContainsAny(host, "/ "), fmt.Sprintf("allowedHosts[%d]", i), "must be a host name, not a URL")
	}
	c.Auth.check(&f)
	for i, rule := range c.Rules {
		rule.check(&f, fmt.Sprintf("rules[%d]", i))
	}
	for i, hook := range c.CallHooks {
		hook.check(&f, i)
	}

	l := c.Limits
	f.notNegative("limits", l)
	f.when(l.MaxMessageBytes > 0 && l.MaxMessageBytes < minMessageBytes || l.MaxMessageBytes > maxMessageBytes,
		"limits.maxMessageBytes", "must be from 1KiB to 1GiB")
	f.when(l.MaxBufferedBytes > 0 && l.MaxBufferedBytes < c.WithDefaults().Limits.MaxMessageBytes,
		"limits.maxBufferedBytes", "must be at least maxMessageBytes")
	f.when(l.Burst > 0 && l.RequestsPerMinute == 0, "limits.burst", "needs requestsPerMinute")

	f.oneOf("log.level", c.Log.Level, logLevels)
	f.oneOf("log.format", c.Log.Format, logFormats)
	f.oneOf("log.audit", c.Log.Audit, logAudits)
	f.url("tracing.endpoint", c.Tracing.Endpoint, "http", "https")

	for i, key := range c.Cluster.Keys {
		f.when(len(key) < minClusterKey, fmt.Sprintf("cluster.keys[%d]", i),
			"must have at least %d characters; make one with: openssl rand -base64 32", minClusterKey)
	}
	f.address("cluster.advertise", c.Cluster.Advertise)
	f.keyPair("cluster.tls", c.Cluster.TLS.CertFile, c.Cluster.TLS.KeyFile)
	f.when(c.Cluster.TLS != ClientTLS{} && c.TLS.CertFile == "", "cluster.tls", "has no effect unless the replicas serve TLS; set tls.certFile and tls.keyFile")
	f.url("cluster.redis", c.Cluster.Redis, "redis", "rediss")
	f.notNegative("cluster", c.Cluster)
	f.notNegative("drain", c.Drain)
	return f
}

// checkCombined finds contradictions between settings that may come from different places.
func (c Config) checkCombined() fieldErrors {
	var f fieldErrors
	c.checkSignIn(&f)
	full := c.WithDefaults()
	f.when(full.GRPC == full.HTTP && !strings.HasSuffix(full.GRPC, ":0"), "grpc", "and http must be different addresses")
	f.when(c.Cluster.Advertise != "" && len(c.Cluster.Keys) == 0, "cluster.advertise", "needs cluster.keys (MCP_GRPC_CLUSTER_KEY)")
	f.when(c.Cluster.Advertise == "" && len(c.Cluster.Keys) > 0 && socket.IsAddress(c.GRPC), "cluster.advertise",
		"(MCP_GRPC_ADVERTISE) must be set, since other replicas cannot reach a Unix socket; or give grpc a host and port")
	if host, _, err := net.SplitHostPort(cmp.Or(c.Cluster.Advertise, full.GRPC)); err == nil && len(c.Cluster.Keys) > 0 {
		f.when(host == "" || net.ParseIP(host).IsUnspecified(), "cluster.advertise",
			"(MCP_GRPC_ADVERTISE) must be an address at which other replicas reach this one, not a wildcard such as 0.0.0.0")
	}
	return f
}

func (a Auth) check(f *fieldErrors) {
	owners := make(map[string]string)
	for _, name := range slices.Sorted(maps.Keys(a.APIKeys)) {
		key, path := a.APIKeys[name], "auth.apiKeys."+safeKey(name)
		f.when(name == "", "auth.apiKeys", "has a key with no name")
		f.when(key == "", path, "is empty")
		f.when(strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }), path, "must be printable ASCII with no spaces")
		f.when(key != "" && owners[key] != "", path, "is the same as %s, so their callers cannot be told apart", owners[key])
		owners[key] = path
	}
	a.checkIssuers(f)
	public := f.url("auth.publicUrl", a.PublicURL, "https", "http")
	f.when(public.User != nil || strings.ContainsAny(a.PublicURL, "?#"), "auth.publicUrl", "cannot have a user, query or fragment")
}

func (r Rule) check(f *fieldErrors, path string) {
	for i, p := range r.Principals {
		kind, _, _ := strings.Cut(p, ":")
		known := p == "anonymous" || strings.Contains(kind, "*") || kind != p && slices.Contains([]string{"key", "user", "jwt", "cert"}, kind)
		f.when(!known, fmt.Sprintf("%s.principals[%d]", path, i), "matches nobody; it must be key:NAME, user:NAME, jwt:SUBJECT, cert:NAME, anonymous or *")
	}
	f.noneEmpty(path+".servers", r.Servers)
	f.noneEmpty(path+".tools", r.Tools)
	f.noneEmpty(path+".prompts", r.Prompts)
	f.noneEmpty(path+".resources", r.Resources)
	f.noneEmpty(path+".events", r.Events)
	f.when(r.Deny && r.ReadOnly, path, "has both deny and readOnly; readOnly only narrows a grant")
}

// checkName returns what is wrong with a server's name, or "".
func checkName(name string) string {
	if name == "" || name == "-" {
		return fmt.Sprintf("a server cannot be named %q, which means all servers", name)
	}
	return ""
}
