package router

import (
	"context"
	"crypto/sha256"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/glob"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/rawjson"
)

const (
	maxOwners     = 4096
	ownerLifetime = time.Minute
)

// ownerCache remembers which server last served a resource to a principal. It only
// routes: that server and the policy still judge each request.
type ownerCache struct {
	mu      sync.Mutex
	entries map[[sha256.Size]byte]owner
}

type owner struct {
	server  string
	expires time.Time
}

func ownerKey(req *core.Request, uri string) [sha256.Size]byte {
	return sha256.Sum256(rawjson.Strings([]string{req.Caller.Principal, uri}))
}

func (c *ownerCache) get(req *core.Request, uri string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if o := c.entries[ownerKey(req, uri)]; time.Now().Before(o.expires) {
		return o.server
	}
	return ""
}

func (c *ownerCache) put(req *core.Request, uri, server string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil || len(c.entries) >= maxOwners {
		c.entries = map[[sha256.Size]byte]owner{}
	}
	c.entries[ownerKey(req, uri)] = owner{server, time.Now().Add(ownerLifetime)}
}

var templateVariable = regexp.MustCompile(`\{[^}]*\}`)

// resourceList is the resources and templates that a server lists.
type resourceList struct {
	uris, templates []string
	answered        bool
}

func resourcesOf(ctx context.Context, req *core.Request, servers []*route) []resourceList {
	return each(servers, func(s *route) (h resourceList) {
		s.withTimeout(ctx, req, func(ctx context.Context) {
			h.uris, h.answered = s.names(ctx, req.Lookup(core.ListResources))
			h.templates, _ = s.names(ctx, req.Lookup(core.ListTemplates))
		})
		return h
	})
}

// candidates returns the servers that may own a URI: those that list it, else those with
// a template that fits it, else all that have resources, since none need list them all.
func candidates(servers []*route, held []resourceList, uri string) (found []*route) {
	for _, owns := range []func(resourceList) bool{
		func(h resourceList) bool { return slices.Contains(h.uris, uri) || slices.Contains(h.templates, uri) },
		func(h resourceList) bool {
			return slices.ContainsFunc(h.templates, func(t string) bool { return glob.Match(templateVariable.ReplaceAllString(t, "*"), uri) })
		},
		func(h resourceList) bool { return h.answered || len(h.uris) > 0 },
	} {
		for i, h := range held {
			if owns(h) {
				found = append(found, servers[i])
			}
		}
		if found != nil {
			break
		}
	}
	return found
}

// serveResource sends a request about a resource to the first server that has it.
func (r *Router) serveResource(ctx context.Context, t *table, req *core.Request, uri string) (core.Result, error) {
	var result core.Result
	var err error
	try := func(s *route) (settled bool) {
		result, err = s.serve(ctx, req)
		if err == nil {
			r.owners.put(req, uri, s.Name)
		}
		// A request state opens only for the server that it came from.
		return !core.Is(err, core.ResourceNotFound) && !core.Is(err, core.InvalidRequestState) && !unsupported(err)
	}
	last := t.byName[r.owners.get(req, uri)]
	if last != nil && t.sees(req.Caller, last.Name) && try(last) {
		return result, err
	}
	servers := t.visible(req)
	for _, s := range candidates(servers, resourcesOf(ctx, req, servers), uri) {
		if s != last && try(s) {
			return result, err
		}
	}
	if err == nil || unsupported(err) {
		missing := core.Errorf(core.ResourceNotFound, "no server has the resource %.200q", uri)
		missing.RPC = &core.RPCError{Code: core.CodeInvalidParams, Message: missing.Message, Data: rawjson.Obj(rawjson.M("uri", rawjson.String(uri)))}
		err = missing
	}
	return core.Result{}, err
}
