// Package explorer serves the descriptions of the REST fronts, and a page to try them:
// /openapi.json, /v1/openapi.json and /docs.
package explorer

import (
	"embed"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/rpcerr"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/toolset"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/httpio"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/memo"
)

// listTimeout is how long the document waits for a server's tools.
const listTimeout = 5 * time.Second

// maxPartBytes bounds the parts of documents that are kept.
const maxPartBytes = 128 << 20

// contentSecurityPolicy lets the page load only its own files and call only its own origin.
// With trusted types required and none allowed, no text can be parsed as markup.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; media-src data:; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// static has the page's own files, which say nothing about any server.
//
//go:embed static
var static embed.FS

// contentTypes are not left to package mime, which the host's settings can mislead.
var contentTypes = map[string]string{".html": "text/html", ".js": "text/javascript", ".css": "text/css"}

// staticFile returns the page's file at a URL's path, or nil.
func staticFile(urlPath string) (content []byte, contentType string) {
	name, inDocs := strings.CutPrefix(urlPath, "/docs/")
	if urlPath == "/docs" {
		name = "index.html"
	} else if !inDocs || name == "index.html" { // whose links would lead nowhere from there
		return nil, ""
	}
	content, _ = static.ReadFile("static/" + name)
	return content, contentTypes[path.Ext(name)] + "; charset=utf-8"
}

// New returns the handler for /openapi.json, /v1/openapi.json, /docs and /docs/.
func New(h core.Handler, admit core.Admit) http.Handler {
	return &front{h, admit, memo.New[partKey, part](maxPartBytes)}
}

type front struct {
	handler core.Handler
	admit   core.Admit
	// parts are kept by the content of a list. A caller gets one only after it has been given that list.
	parts *memo.Cache[partKey, part]
}

func (f *front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	at := r.URL.Path
	file, contentType := staticFile(at)
	isKnown := file != nil || at == "/docs/" || at == "/openapi.json" || at == "/v1/openapi.json"
	switch {
	case r.Method != http.MethodGet && r.Method != http.MethodHead, !isKnown:
		rpcerr.WriteHTTP(w, core.Errorf(core.RouteNotFound, "there is no route %.20s %.200q; GET /docs lists the routes", r.Method, at))
	case at == "/docs/":
		// Every link is relative, so that the bridge can be mounted under a prefix.
		w.Header().Set("Location", "../docs")
		w.WriteHeader(http.StatusFound)
	case file != nil:
		w.Header().Set("Content-Type", contentType)
		w.Header().Set("Content-Security-Policy", contentSecurityPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("Cache-Control", "no-cache")
		_, _ = httpio.Writer{ResponseWriter: w}.Write(file) // the caller has left
	default:
		document, err := f.document(r)
		if err != nil {
			rpcerr.WriteHTTP(w, err)
			return
		}
		writeDocument(w, document)
	}
}

func writeDocument(w http.ResponseWriter, pieces [][]byte) {
	size := 0
	for _, piece := range pieces {
		size += len(piece)
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(size))
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "private, no-cache")
	for _, piece := range pieces {
		if _, err := (httpio.Writer{ResponseWriter: w}).Write(piece); err != nil {
			return // the caller has left
		}
	}
}

func (f *front) document(r *http.Request) (pieces [][]byte, _ error) {
	caller, err := f.admit(r.Context())
	if err != nil {
		return nil, err
	}
	if r.URL.Path == "/v1/openapi.json" {
		return gatewayDocument(), nil
	}
	listings, err := toolset.View{Handler: f.handler, Caller: caller, Timeout: listTimeout}.All(r.Context())
	if err != nil {
		return nil, err
	}
	return f.toolsDocument(listings), nil
}
