package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
)

var (
	serverTypes = []string{"stdio", "http", "sse", "grpc"}
	states      = []string{string(StateNone), string(StateSession), string(StateSingle), string(StateShared)}
	validations = []string{"typed", "all", "none"}
	// reservedHeaders belong to the connection, and cannot come from a config or a caller.
	reservedHeaders = []string{
		"connection", "content-length", "transfer-encoding", "upgrade", "te", "last-event-id",
		"mcp-session-id", "mcp-method", "mcp-name", core.SessionHeader,
	}
)

func (s Server) check() fieldErrors {
	var f fieldErrors
	switch {
	case s.Command == "" && s.URL == "":
		f.when(true, "", "the server has neither a command nor a url")
	case s.Command != "" && s.URL != "":
		f.when(true, "", "the server has both a command and a url; keep one")
	case s.Command != "":
		s.checkLocal(&f)
	default:
		s.checkRemote(&f)
	}
	f.oneOf("type", s.Type, serverTypes)
	f.oneOf("protocol", s.Protocol, core.Revisions)
	f.oneOf("state", string(s.State), states)
	f.oneOf("validateArguments", s.ValidateArguments, validations)
	f.notNegative("", s)
	f.when(s.State == StateSingle && s.Processes > 1, "processes", "must be 1 with state: single")
	const grpcOnly = "is only for a server with a grpc:// or grpcs:// url"
	isGRPC := strings.HasPrefix(strings.ToLower(s.URL), "grpc")
	f.when(len(s.Methods) > 0 && !isGRPC, "methods", grpcOnly)
	f.when(len(s.Descriptors) > 0 && !isGRPC, "descriptors", grpcOnly)
	f.noneEmpty("methods", s.Methods)
	// Written as in methods, these would match no tool, and so guard none.
	namesTools := func(key string, patterns []string) {
		for i, pattern := range patterns {
			f.when(len(s.Methods) > 0 && strings.ContainsAny(pattern, "./"), fmt.Sprintf("%s[%d]", key, i),
				"must name tools, not methods: the tool of shop.v1.Orders/DeleteOrder is Orders_DeleteOrder")
		}
	}
	namesTools("confirmTools", s.ConfirmTools)
	namesTools("excludeTools", s.ExcludeTools)
	f.noneEmpty("descriptors", s.Descriptors)
	s.checkOutputSchemas(&f)
	f.noneEmpty("roots", s.Roots)
	for i, root := range s.Roots {
		f.when(strings.Contains(root, "://") && !strings.HasPrefix(root, "file://"), fmt.Sprintf("roots[%d]", i), "must be a directory or a file:// URI")
	}
	return f
}

func (s Server) checkLocal(f *fieldErrors) {
	const remoteOnly = "is only for a server with a url"
	f.when(s.Type != "stdio" && slices.Contains(serverTypes, s.Type), "type", "must be stdio for a server with a command")
	f.when(len(s.Headers) > 0, "headers", remoteOnly)
	f.when(len(s.ForwardHeaders) > 0, "forwardHeaders", remoteOnly)
	f.when(s.OAuth.isSet(), "oauth", remoteOnly)
	f.when(s.TLS != ClientTLS{}, "tls", remoteOnly)
	f.when(s.Proxy != "", "proxy", remoteOnly)
	f.when(strings.ContainsRune(s.Command+s.Cwd+strings.Join(s.Args, ""), 0), "command", "or its args or cwd have a NUL character")
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		f.when(name == "" || strings.ContainsAny(name, "=\x00"), "env."+safeKey(name), "is no name for a variable")
		f.when(strings.ContainsRune(s.Env[name], 0), "env."+safeKey(name), "has a NUL character")
	}
}

func (s Server) checkRemote(f *fieldErrors) {
	const localOnly = "is only for a server with a command"
	f.when(len(s.Args) > 0, "args", localOnly)
	f.when(len(s.Env) > 0, "env", localOnly)
	f.when(len(s.InheritEnv) > 0, "inheritEnv", localOnly)
	f.when(s.Cwd != "", "cwd", localOnly)

	scheme := f.url("url", s.URL, "http", "https", "grpc", "grpcs").Scheme
	isGRPC := strings.HasPrefix(scheme, "grpc")
	f.when(slices.Contains(serverTypes, s.Type) && (s.Type == "stdio" || isGRPC != (s.Type == "grpc")), "type", "does not fit the url")
	f.when(s.Type == "sse" && s.Protocol == core.Modern, "protocol", "%s does not exist on type sse", core.Modern)
	f.url("proxy", s.Proxy, "http", "https", "socks5", "socks5h")
	f.keyPair("tls", s.TLS.CertFile, s.TLS.KeyFile)
	// Whoever sets tls expects it, and must not get plain text in silence. It also serves a token endpoint and a proxy.
	overTLS := func(address string) bool { return strings.HasPrefix(strings.ToLower(address), "https://") }
	f.when(s.TLS != ClientTLS{} && (scheme == "http" || scheme == "grpc") && !overTLS(s.OAuth.TokenURL) && !overTLS(s.Proxy),
		"tls", "has no effect, since %s:// is plain text; write %[1]ss://", scheme)

	seen := make(map[string]bool)
	for _, name := range slices.Sorted(maps.Keys(s.Headers)) {
		path, lower := "headers."+safeKey(name), strings.ToLower(name)
		f.headerName(path, name)
		f.when(!httpguts.ValidHeaderFieldValue(strings.TrimSpace(s.Headers[name])), path, "has a line break or control character")
		f.when(strings.ContainsAny(s.Headers[name], "\u00A0\u200B"), path, "has a no-break or zero-width space, as text from a web page may; type it again")
		f.when(seen[lower], path, "is given twice, in different case; keep one")
		seen[lower] = true
	}
	for i, name := range s.ForwardHeaders {
		path := fmt.Sprintf("forwardHeaders[%d]", i)
		f.headerName(path, name)
		f.when(strings.EqualFold(name, "host"), path, "cannot be Host")
	}
	if s.OAuth.isSet() {
		f.when(s.OAuth.TokenURL == "", "oauth.tokenUrl", "is missing")
		f.when(s.OAuth.ClientID == "", "oauth.clientId", "is missing")
		f.url("oauth.tokenUrl", s.OAuth.TokenURL, "https", "http")
		f.when(seen["authorization"], "oauth", "and an Authorization header cannot both be used")
	}
}

func (f *fieldErrors) headerName(path, name string) {
	f.when(!httpguts.ValidHeaderFieldName(name), path, "is no name for a header")
	f.when(slices.Contains(reservedHeaders, strings.ToLower(name)), path, "is a header that the bridge sets itself")
}

func (o OAuth) isSet() bool {
	return o.TokenURL+o.ClientID+o.ClientSecret+o.Resource != "" || len(o.Scopes) > 0
}
