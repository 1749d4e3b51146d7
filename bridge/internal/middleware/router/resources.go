package router

import (
	"cmp"
	"context"
	"fmt"
	"hash/maphash"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/glob"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// serverMark ends a URI that would not lead back to its server by itself. As a fragment it
// leaves the scheme, a template's variables and a direct fetch as they are.
const serverMark = "mcp-grpc-server="

// qualify returns a URI with the name of s in it.
func (s *route) qualify(uri string) string {
	separator := "#"
	if strings.Contains(uri, "#") {
		separator = "&"
	}
	return uri + separator + s.mark()
}

func (s *route) mark() string { return serverMark + url.QueryEscape(s.Name) }

// qualifyPath is qualify for a skill, its files and its directories.
func (s *route) qualifyPath(uri string) string { return mcp.MarkPath(uri, s.Name) }

// qualifyLike returns a URI with the name of s where a caller's spelling of another has it.
func (s *route) qualifyLike(spelt, uri string) string {
	if strings.HasSuffix(spelt, s.mark()) {
		return s.qualify(uri)
	}
	return s.qualifyPath(uri)
}

// unqualify is the inverse of qualify and qualifyPath. It returns no server for any other URI.
func (t *table) unqualify(req *core.Request, uri string) (*route, string) {
	if i := strings.LastIndex(uri, serverMark); i > 0 && (uri[i-1] == '#' || uri[i-1] == '&') {
		name, _ := url.QueryUnescape(uri[i+len(serverMark):]) // "" names no server
		if s := t.byName[name]; s != nil && t.sees(req.Caller, name) {
			return s, uri[:i-1]
		}
	}
	if own, name := mcp.UnmarkPath(uri); t.byName[name] != nil && t.sees(req.Caller, name) {
		return t.byName[name], own
	}
	return nil, uri
}

const (
	// maxDirectories and directoryLifetime bound what is remembered of who has which resource.
	maxDirectories    = 256
	directoryLifetime = 5 * time.Second
)

// directory says which resources each server has for one caller. It only routes: that server and
// the policy still judge each request.
type directory struct {
	entries []directoryEntry
	readAt  time.Time
}

type directoryEntry struct {
	server *route
	// uris has a hash of each listed URI and template, and of each tool's view.
	uris     map[uint64]bool
	patterns []string
	// hasResources says that it may have unlisted ones, and unknown that its lists could not be read.
	hasResources, unknown bool
	// silent says that the server gave no list, whether or not it has ever run.
	silent bool
	// late is the error for a list of resources that was not waited for.
	late error
}

type directoryKey struct {
	principal, capabilities string
	session                 *core.Session
	// claims is a hash of the caller's, on which rules may depend.
	claims uint64
}

var (
	uriSeed          = maphash.MakeSeed()
	templateVariable = regexp.MustCompile(`\{[^}]*\}`)
)

// directory returns the caller's directory, no older than maxAge.
func (t *table) directory(ctx context.Context, req *core.Request, maxAge time.Duration) *directory {
	key := directoryKey{req.Caller.Principal, req.Capabilities.Key, req.Session, maphash.String(uriSeed, fmt.Sprint(req.Caller.Claims))}
	if d, known := t.directories.Get(key); known && time.Since(d.readAt) < maxAge {
		return d
	}
	d := &directory{readAt: time.Now(), entries: each(t.visible(req), func(s *route) directoryEntry {
		e := directoryEntry{server: s, uris: map[uint64]bool{}}
		s.withTimeout(ctx, req, func(ctx context.Context) {
			for _, list := range []string{mcp.ListResources, mcp.ListTemplates, mcp.ListTools} {
				items, err := core.Items(ctx, s.Handler, s.address(req.Lookup(list)), maxLookupPages)
				e.unknown = e.unknown || s.mayHideItems(err)
				e.silent = e.silent || isSilence(err)
				if list == mcp.ListResources && err != nil && ctx.Err() != nil {
					e.late = err
				}
				e.hasResources = e.hasResources || list != mcp.ListTools && (err == nil || items != nil)
				for _, item := range items {
					uri := item.Name
					switch list {
					case mcp.ListTools:
						uri = viewOf(item)
					case mcp.ListTemplates:
						e.patterns = append(e.patterns, templateVariable.ReplaceAllString(uri, "*"))
					}
					e.uris[maphash.String(uriSeed, uri)] = true
				}
			}
		})
		return e
	})}
	if ctx.Err() == nil {
		t.directories.Add(key, d)
	}
	return d
}

// candidates returns the servers that may own a URI: those that list it, else those with a template
// that fits it, else all that have resources, since none need list them all. Claimed is false for those.
func (d *directory) candidates(uri string) (found []*route, claimed bool) {
	hash := maphash.String(uriSeed, uri)
	for rank, owns := range []func(directoryEntry) bool{
		func(e directoryEntry) bool { return e.uris[hash] },
		func(e directoryEntry) bool { return glob.MatchAny(e.patterns, uri) },
		func(e directoryEntry) bool { return e.hasResources },
	} {
		for _, e := range d.entries {
			if owns(e) {
				found = append(found, e.server)
			}
		}
		if found != nil {
			return found, rank < 2
		}
	}
	return nil, false
}

// lists reports whether some server lists a URI.
func (d *directory) lists(uri string) bool {
	hash := maphash.String(uriSeed, uri)
	return slices.ContainsFunc(d.entries, func(e directoryEntry) bool { return e.uris[hash] })
}

// late returns the error of a server that was not waited for, and so may have any resource.
func (d *directory) late() error {
	for _, e := range d.entries {
		if e.late != nil {
			return e.late
		}
	}
	return nil
}

// isWebURL reports whether a URI names the same thing, whoever reads it.
func isWebURL(uri string) bool {
	return strings.HasPrefix(uri, "https://") || strings.HasPrefix(uri, "http://")
}

// leadsTo reports whether a URI, or each URI of a template, is sure to be read from s.
func (d *directory) leadsTo(s *route, uri string) bool {
	found, claimed := d.candidates(uri)
	if strings.Contains(uri, serverMark) || strings.Contains(uri, mcp.PathMark) {
		return false
	}
	if !claimed && isWebURL(uri) {
		return true
	}
	pattern := templateVariable.ReplaceAllString(uri, "*")
	return len(found) == 1 && found[0] == s && !slices.ContainsFunc(d.entries, func(e directoryEntry) bool {
		return e.server != s && (e.unknown || pattern != uri && slices.ContainsFunc(e.patterns, func(other string) bool {
			return glob.Match(other, pattern) || glob.Match(pattern, other)
		}))
	})
}

// serveResource sends a request about a resource to the server that its URI names, or else to the
// only one that has it. With is the request for one spelling of the URI.
func (t *table) serveResource(ctx context.Context, req *core.Request, uri string, with func(uri rawjson.Value) *core.Request) (core.Result, error) {
	method := mcp.Of(req.Method)
	named, own := t.unqualify(req, uri)
	servers, claimed := []*route{named}, true
	var late error
	if named == nil {
		d := t.directory(ctx, req, directoryLifetime)
		late = d.late()
		if servers, claimed = d.candidates(uri); len(servers) > 1 && d.lists(uri) {
			return core.Result{}, ambiguous(method.About, uri, servers)
		}
	}
	var failure, missing error
	var found core.Result
	var owners []*route
	for _, s := range servers {
		var result core.Result
		err := s.checkDeclared(ctx, req)
		if err == nil {
			result, err = s.serve(ctx, with(rawjson.String(own)))
		}
		switch {
		case err == nil:
			found, owners = result, append(owners, s)
		case unsupported(err):
		case core.Is(err, core.ResourceNotFound):
			missing = err
		case core.Is(err, core.InvalidRequestState): // which opens only for the server that it came from
			missing = cmp.Or(missing, err)
		case core.Is(err, core.ServerError) && (!claimed || owners != nil): // servers word a miss in many ways
			failure = cmp.Or(failure, err)
		case !claimed && owners != nil: // it never said that it has the resource
		default:
			return result, err
		}
		if owners != nil && !claimed && isWebURL(uri) {
			break
		}
	}
	if len(owners) > 1 {
		return core.Result{}, ambiguous(method.About, uri, owners).Ran()
	}
	if owners != nil {
		present := t.presenter(ctx, req, directoryLifetime)
		found.Body = mapMember(found.Body, method.Returns, func(item rawjson.Value) rawjson.Value {
			return mapURIs(item, func(other string) string {
				switch {
				case other == own:
					return uri
				case method.About == mcp.Skill && named == nil: // a skill's files are spelt as the skill is
					return other
				case method.About == mcp.Skill:
					return named.qualifyLike(uri, other)
				}
				return present(owners[0], other)
			})
		})
		return found, nil
	}
	if !claimed && late != nil {
		unsure := *core.AsError(late)
		unsure.MayHaveRun = servers != nil
		return core.Result{}, &unsure
	}
	none := core.Lacking(mcp.Resource, uri, "no server has the resource %.200q", uri)
	none.MayHaveRun = servers != nil
	return core.Result{}, cmp.Or[error](failure, missing, none)
}

// ambiguous is the error for a URI that several servers have. Any one's content might be the wrong one.
func ambiguous(kind mcp.Kind, uri string, owners []*route) *core.Error {
	marked := make([]string, len(owners))
	for i, s := range owners {
		marked[i] = s.qualify(uri)
		if kind == mcp.Skill || strings.HasPrefix(uri, mcp.SkillScheme) {
			marked[i] = s.qualifyPath(uri)
		}
	}
	e := core.Errorf(core.ServerRequired, "several servers have the resource %.200q; ask for one of %s", uri, sample(marked))
	e.Suggestions = marked
	return e
}
