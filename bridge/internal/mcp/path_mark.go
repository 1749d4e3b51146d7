package mcp

import (
	"net/url"
	"strings"
)

// SkillScheme starts the URI of most skills.
const SkillScheme = "skill://"

// PathMark comes before a server's name at the start of a skill's URI on a merged front. Hosts resolve
// relative references against such a URI, which would lose a mark at its end. No skill has a dot in its name.
const PathMark = "via.mcp-grpc/"

// splitScheme cuts a URI after its scheme and the slashes that follow that.
func splitScheme(uri string) (scheme, rest string) {
	rest = strings.TrimLeft(uri[strings.IndexByte(uri, ':')+1:], "/")
	return uri[:len(uri)-len(rest)], rest
}

// MarkPath returns a URI with a server's name at its start.
func MarkPath(uri, server string) string {
	scheme, rest := splitScheme(uri)
	return scheme + PathMark + url.PathEscape(server) + "/" + rest
}

// UnmarkPath is the inverse of [MarkPath]. It returns any other URI as it is, with no server.
func UnmarkPath(uri string) (own, server string) {
	scheme, rest := splitScheme(uri)
	rest, marked := strings.CutPrefix(rest, PathMark)
	if !marked {
		return uri, ""
	}
	escaped, rest, _ := strings.Cut(rest, "/")
	server, err := url.PathUnescape(escaped)
	if err != nil || server == "" {
		return uri, ""
	}
	return scheme + rest, server
}
