package policy

import (
	"encoding/hex"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/pattern"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/glob"
)

const (
	maxURIBytes  = 8 << 10
	maxDecodings = 3
)

// foldURI also undoes percent-encoding, and reports whether it got to the end of it.
func foldURI(uri string) (folded string, ok bool) {
	for range maxDecodings + 1 {
		decoded := unescape(uri)
		if decoded == uri {
			return strings.ReplaceAll(glob.Fold(uri), `\`, "/"), utf8.ValidString(uri)
		}
		uri = decoded
	}
	return glob.Fold(uri), false
}

// unescape decodes what it can. url.PathUnescape gives up at a stray %, which servers do not.
func unescape(text string) string {
	if !strings.Contains(text, "%") {
		return text
	}
	out := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		if text[i] == '%' && i+2 < len(text) {
			if decoded, err := hex.AppendDecode(out, []byte(text[i+1:i+3])); err == nil {
				out, i = decoded, i+2
				continue
			}
		}
		out = append(out, text[i])
	}
	return string(out)
}

// spellingsOf returns the ways in which a server might read uri, for denials to be
// matched against. A URI is not safe if it could lead anywhere: it climbs with "..",
// or has characters that parsers drop or stop at.
func spellingsOf(uri string) (spellings []string, safe bool) {
	if uri == "" || len(uri) > maxURIBytes {
		return nil, false
	}
	folded, ok := foldURI(uri)
	if !ok || strings.ContainsFunc(uri, unicode.IsControl) || strings.ContainsFunc(folded, unicode.IsControl) {
		return nil, false
	}
	for segment := range strings.FieldsFuncSeq(folded, func(r rune) bool { return strings.ContainsRune("/?#=&;:", r) }) {
		if strings.Contains(segment, "..") && strings.Trim(segment, ". ") == "" {
			return nil, false
		}
	}
	// A server may cut the query off before it decodes, or after.
	cutFirst, _ := foldURI(withoutQuery(uri))
	for _, s := range []string{folded, cutFirst, withoutQuery(folded)} {
		plain := plainPath(s)
		spellings = append(spellings, s, plain, plain+"/")
		if own := unmarked(plain); own != plain {
			spellings = append(spellings, unmarked(s), own, own+"/")
		}
	}
	return spellings, true
}

// meantBy returns the patterns that a denial's folded URI stands for. One that names a folder denies what is
// in it too, and a bare name denies each file or folder of that name.
func meantBy(uri string) []string {
	switch {
	case strings.HasSuffix(uri, "*"):
	case strings.HasSuffix(uri, "/"):
		return []string{uri, uri + "*"}
	case strings.HasPrefix(uri, mcp.SkillScheme):
		return []string{uri, uri + "/*"}
	case !strings.ContainsAny(uri, ":/*"):
		return []string{uri, "*/" + uri, "*/" + uri + "/*"}
	}
	return []string{uri}
}

// unmarked takes the servers' names out of a skill's URI. The server may be a bridge, which reads it with or without them.
func unmarked(uri string) string {
	for {
		own, server := mcp.UnmarkPath(uri)
		if server == "" {
			return uri
		}
		uri = own
	}
}

func withoutQuery(uri string) string {
	if i := strings.IndexAny(uri, "?#"); i >= 0 {
		return uri[:i]
	}
	return uri
}

// plainPath writes a folded URI as scheme:/a/b, less what servers commonly ignore:
// empty and "." segments, dots and spaces that end a segment, a user name, a default
// port, and the host of a local file.
func plainPath(uri string) string {
	var out strings.Builder
	scheme, rest, ok := strings.Cut(uri, ":")
	if !ok || strings.Contains(scheme, "/") {
		scheme, rest = "", uri
	} else {
		out.WriteString(scheme + ":")
	}
	if after, ok := strings.CutPrefix(rest, "//"); ok && scheme != "" {
		host, path, _ := strings.Cut(after, "/")
		host = host[strings.LastIndexByte(host, '@')+1:]
		host = strings.TrimSuffix(strings.TrimSuffix(strings.TrimSuffix(host, ":"), ":443"), ":80")
		if scheme == "file" && (host == "localhost" || host == "127.0.0.1") {
			host = ""
		}
		rest = host + "/" + path
	}
	for segment := range strings.SplitSeq(rest, "/") {
		if segment = strings.TrimRight(segment, ". "); segment == "" {
			continue
		}
		if out.Len() > 0 {
			out.WriteByte('/')
		}
		out.WriteString(segment)
	}
	return out.String()
}

// grantsURI also matches the decoded forms, in which an encoded slash is one.
func grantsURI(granted, uri string) bool {
	return pattern.Grants(granted, uri) && pattern.Grants(unescape(granted), unescape(uri))
}
