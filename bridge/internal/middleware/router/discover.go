package router

import (
	"context"
	"slices"
	"strings"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/version"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

var listChanged = rawjson.Value(`{"listChanged":true}`)

// mergedCapabilities are fixed, since servers come and go while a host stays connected.
var mergedCapabilities = rawjson.Value(`{"tools":{"listChanged":true},"prompts":{"listChanged":true},` +
	`"resources":{"subscribe":true,"listChanged":true},"completions":{},"logging":{}}`).Object()

// extension is a capability that a merged front declares if any of its servers does.
type extension struct {
	// in is the member of the capabilities that holds it, or "" if it is such a member itself.
	in, name string
	// lists is the kind of thing that a server is asked for only if it declares this.
	lists mcp.Kind
	// merge makes one of the servers' settings.
	merge func(settings []rawjson.Value) rawjson.Value
}

// extensions are those that can be routed among several servers. Any other has methods whose server nothing names.
var extensions = []extension{
	{"extensions", mcp.ExtensionTasks, mcp.Other, lastSettings},
	{"extensions", mcp.ExtensionApps, mcp.Other, lastSettings},
	{"extensions", mcp.ExtensionSkills, mcp.Skill, skillSettings},
	{"extensions", mcp.ExtensionEvents, mcp.Event, eventSettings},
	{"", mcp.CapabilityEvents, mcp.Event, eventSettings},
}

func lastSettings(settings []rawjson.Value) rawjson.Value { return settings[len(settings)-1] }

func eventSettings([]rawjson.Value) rawjson.Value { return listChanged }

// skillSettings offers directories only if each server does, since that is a promise about every skill.
func skillSettings(settings []rawjson.Value) rawjson.Value {
	if slices.ContainsFunc(settings, func(s rawjson.Value) bool { return !s.Get("directoryRead").IsTrue() }) {
		return rawjson.EmptyObject
	}
	return rawjson.Value(`{"directoryRead":true}`)
}

// settingsIn returns the extension's settings in a server's discovery, or nil.
func (e extension) settingsIn(discovery rawjson.Object) rawjson.Value {
	holder := discovery.Get("capabilities")
	if e.in != "" {
		holder = holder.Get(e.in)
	}
	if settings := holder.Get(e.name); settings.IsObject() {
		return settings
	}
	return nil
}

// checkDeclared refuses an extension's request for a server that does not declare it. Servers have many
// ways to refuse a method, and a list of all servers would report most of them as a failure.
func (s *route) checkDeclared(ctx context.Context, req *core.Request) error {
	kind := mcp.Of(req.Method).About
	if kind == mcp.Other || !slices.ContainsFunc(extensions, func(e extension) bool { return e.lists == kind }) {
		return nil
	}
	discovery, err := s.serve(ctx, req.Lookup(mcp.Discover))
	declares := func(e extension) bool { return e.lists == kind && e.settingsIn(discovery.Body) != nil }
	if err != nil || slices.ContainsFunc(extensions, declares) {
		return err
	}
	return core.Errorf(core.Unsupported, "the server %q has no %ss", s.Name, kind)
}

// discover describes all servers as one, with the extensions and instructions of each.
func (t *table) discover(ctx context.Context, req *core.Request) core.Result {
	servers := t.visible(req)
	discoveries := each(servers, func(s *route) outcome { return s.ask(ctx, req) })
	capabilities := mergedCapabilities
	for _, e := range extensions {
		var settings []rawjson.Value
		for _, o := range discoveries {
			if own := e.settingsIn(o.Body); own != nil {
				settings = append(settings, own)
			}
		}
		switch {
		case settings == nil:
		case e.in == "":
			capabilities = capabilities.With(e.name, e.merge(settings))
		default:
			capabilities = capabilities.With(e.in, capabilities.Get(e.in).Object().With(e.name, e.merge(settings)).JSON())
		}
	}
	var instructions []string
	for i, o := range discoveries {
		if text := o.Body.Get("instructions").Text(); text != "" {
			instructions = append(instructions, "# Tools and prompts named "+servers[i].prefix+"…\n\n"+text)
		}
	}
	body := rawjson.Object{
		rawjson.M("supportedVersions", rawjson.Strings(mcp.Revisions)),
		rawjson.M("capabilities", capabilities.JSON()),
		rawjson.M("_meta", rawjson.Obj(rawjson.M(mcp.MetaServerInfo, version.Implementation()))),
	}
	if instructions != nil {
		body = body.With("instructions", rawjson.String(strings.Join(instructions, "\n\n")))
	}
	return core.Result{Body: body}
}
