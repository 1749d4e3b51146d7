package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/internal/socket"
)

var (
	bytesForms  = []string{"object", "base64"}
	serverTypes = []string{"stdio", "http", "sse", "grpc"}
	states      = []string{string(StateNone), string(StateSession), string(StateSingle), string(StateShared)}
	validations = []string{"typed", "all", "none"}
	// reservedHeaders belong to the connection, and cannot come from a config or a caller.
	reservedHeaders = []string{
		"connection", "content-length", "transfer-encoding", "upgrade", "te", "last-event-id",
		"mcp-session-id", "mcp-method", "mcp-name", core.SessionHeader,
	}
)

// IsGRPC reports whether the server is reached by gRPC.
func (s Server) IsGRPC() bool { return isGRPCURL(s.URL) }

func isGRPCURL(address string) bool {
	return strings.HasPrefix(strings.ToLower(address), "grpc") || socket.IsAddress(address)
}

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
	f.oneOf("protocol", s.Protocol, mcp.Revisions)
	f.oneOf("state", string(s.State), states)
	f.oneOf("validateArguments", s.ValidateArguments, validations)
	f.notNegative("", s)
	f.when(s.State == StateSingle && s.Processes > 1, "processes", "must be 1 with state: single")
	const grpcOnly = "is only for a server with a grpc://, grpcs:// or unix:// url"
	isGRPC := s.IsGRPC()
	f.when(len(s.Methods) > 0 && !isGRPC, "methods", grpcOnly)
	f.when(len(s.Descriptors) > 0 && !isGRPC, "descriptors", grpcOnly)
	f.oneOf("bytesAs", s.BytesAs, bytesForms)
	f.when(s.BytesAs != "" && len(s.Methods) == 0, "bytesAs", "is only for a server with methods")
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
	namesTools("toolOverrides", slices.Sorted(maps.Keys(s.ToolOverrides)))
	s.checkOverrides(&f)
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
	f.when(len(s.MapHeaders) > 0, "mapHeaders", remoteOnly)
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

	var scheme string
	if socket.IsAddress(s.URL) {
		address, server, _ := strings.Cut(s.URL, "#")
		f.socket("url", address)
		f.when(server != "" && len(s.Methods) > 0, "url", "names a server of a bridge after its #, which does not go with methods")
		f.when(s.TLS != ClientTLS{} && !s.OAuth.isSet(), "tls", "has no effect, since unix:// is plain text")
	} else {
		scheme = f.url("url", s.URL, "http", "https", "grpc", "grpcs").Scheme
	}
	isGRPC := s.IsGRPC()
	f.when(slices.Contains(serverTypes, s.Type) && (s.Type == "stdio" || isGRPC != (s.Type == "grpc")), "type", "does not fit the url")
	f.when(s.Type == "sse" && s.Protocol == mcp.Modern, "protocol", "%s does not exist on type sse", mcp.Modern)
	f.url("proxy", s.Proxy, "http", "https", "socks5", "socks5h")
	f.keyPair("tls", s.TLS.CertFile, s.TLS.KeyFile)
	// Whoever sets tls expects it, and must not get plain text in silence. It also serves a token endpoint and a proxy.
	overTLS := func(address string) bool { return strings.HasPrefix(strings.ToLower(address), "https://") }
	f.when(s.TLS != ClientTLS{} && (scheme == "http" || scheme == "grpc") && !overTLS(s.OAuth.TokenURL) && s.OAuth.Grant != GrantAuthorizationCode && !overTLS(s.Proxy),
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
	targets := make(map[string]bool)
	for _, from := range slices.Sorted(maps.Keys(s.MapHeaders)) {
		path, to := "mapHeaders."+safeKey(from), strings.ToLower(s.MapHeaders[from])
		f.headerName(path, from)
		f.headerName(path, to)
		f.when(strings.EqualFold(from, "host") || to == "host", path, "cannot be Host")
		f.when(targets[to] || slices.ContainsFunc(s.ForwardHeaders, func(name string) bool { return strings.EqualFold(name, to) }),
			path, "names a header that another of the caller's is passed on as")
		targets[to] = true
	}
	if s.OAuth.isSet() {
		s.OAuth.check(f, isGRPC)
		f.when(seen["authorization"], "oauth", "and an Authorization header cannot both be used")
	}
}

func (f *fieldErrors) headerName(path, name string) {
	f.when(!httpguts.ValidHeaderFieldName(name), path, "is no name for a header")
	f.when(slices.Contains(reservedHeaders, strings.ToLower(name)), path, "is a header that the bridge sets itself")
}

func (o OAuth) isSet() bool {
	return o.Grant+o.Issuer+o.ClientMetadataURL+o.RedirectURL+o.Audience+o.TokenURL+o.ClientID+o.ClientSecret+o.Resource != "" ||
		len(o.Scopes) > 0 || o.PerUser || o.OmitResource
}

func (o OAuth) check(f *fieldErrors, isGRPC bool) {
	f.oneOf("oauth.grant", o.Grant, []string{GrantClientCredentials, GrantAuthorizationCode, GrantTokenExchange})
	f.when(o.OmitResource && o.Resource != "", "oauth.omitResource", "and oauth.resource cannot both be used")
	if o.Grant != GrantAuthorizationCode {
		f.when(o.PerUser || o.Issuer+o.ClientMetadataURL+o.RedirectURL != "", "oauth.grant", "must be authorization_code with perUser, issuer, clientMetadataUrl or redirectUrl")
		f.when(o.TokenURL == "", "oauth.tokenUrl", "is missing")
		f.when(o.ClientID == "", "oauth.clientId", "is missing")
		f.url("oauth.tokenUrl", o.TokenURL, "https", "http")
		return
	}
	f.when(o.TokenURL != "", "oauth.tokenUrl", "is not for grant: authorization_code, which finds it from oauth.issuer or the server")
	f.when(o.ClientSecret != "" && o.ClientID == "", "oauth.clientId", "is missing")
	f.when(isGRPC && o.Issuer == "", "oauth.issuer", "is missing, and a gRPC server cannot name one")
	f.url("oauth.issuer", o.Issuer, "https", "http")
	f.url("oauth.clientMetadataUrl", o.ClientMetadataURL, "https")
	host := f.url("oauth.redirectUrl", o.RedirectURL, "http").Host
	f.when(host != "" && !loopbackPort.MatchString(host), "oauth.redirectUrl", "must be on 127.0.0.1, [::1] or localhost, with a port")
}

var loopbackPort = regexp.MustCompile(`^(127\.0\.0\.1|\[::1\]|localhost):\d+$`)
