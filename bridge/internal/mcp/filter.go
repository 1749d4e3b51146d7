package mcp

import "github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"

// MaxSubscriptions bounds the resources in one [Filter].
const MaxSubscriptions = 1024

// Filter is what a [Listen] asks for, or what its acknowledgement agrees to.
type Filter struct {
	Tools, Prompts, Resources, Events bool
	URIs                              []string
}

// AllLists asks for every change to a list of MCP's core.
var AllLists = Filter{Tools: true, Prompts: true, Resources: true}

// FilterOf reads the params of a listen or an acknowledgement.
func FilterOf(params rawjson.Object) Filter {
	filter := params.Get("notifications")
	f := Filter{
		Tools:     filter.Get("toolsListChanged").IsTrue(),
		Prompts:   filter.Get("promptsListChanged").IsTrue(),
		Resources: filter.Get("resourcesListChanged").IsTrue(),
		Events:    filter.Get("eventsListChanged").IsTrue(),
	}
	for uri := range filter.Get("resourceSubscriptions").Elements() {
		f.URIs = append(f.URIs, uri.Text())
	}
	return f
}

// Params returns the params of a listen or an acknowledgement.
func (f Filter) Params() rawjson.Object {
	var filter rawjson.Object
	add := func(wanted bool, name string, value rawjson.Value) {
		if wanted {
			filter = append(filter, rawjson.M(name, value))
		}
	}
	add(f.Tools, "toolsListChanged", rawjson.True)
	add(f.Prompts, "promptsListChanged", rawjson.True)
	add(f.Resources, "resourcesListChanged", rawjson.True)
	add(f.Events, "eventsListChanged", rawjson.True)
	add(len(f.URIs) > 0, "resourceSubscriptions", rawjson.Strings(f.URIs))
	return rawjson.Object{rawjson.M("notifications", filter.JSON())}
}

// Notices returns the methods of the list changes that f covers.
func (f Filter) Notices() (methods []string) {
	if f.Tools {
		methods = append(methods, NoteToolsChanged)
	}
	if f.Prompts {
		methods = append(methods, NotePromptsChanged)
	}
	if f.Resources {
		methods = append(methods, NoteResourcesChanged)
	}
	if f.Events {
		methods = append(methods, NoteEventsChanged)
	}
	return methods
}

// Announce tells a caller, through send, that everything in f may have changed, as it may have
// while nobody was listening.
func (f Filter) Announce(send func(method string, params rawjson.Object)) {
	for _, method := range f.Notices() {
		send(method, nil)
	}
	for _, uri := range f.URIs {
		send(NoteResourceUpdated, rawjson.Object{rawjson.M("uri", rawjson.String(uri))})
	}
}
