package testserver

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
)

var (
	methodNotFound = rpcError{"code": -32601, "message": "Method not found"}
	serverInfo     = object{"name": "testserver", "version": "1"}
)

const subscriptionID = "io.modelcontextprotocol/subscriptionId"

// dispatch returns a result (object), an rpcError, or nil for no reply.
func (s *server) dispatch(r *request) any {
	if s.revision == modern && text(r.params, "_meta", "io.modelcontextprotocol/protocolVersion") != modern {
		return rpcError{"code": -32602, "message": "this server speaks only " + modern}
	}
	if r.Method == s.dieOnce {
		if noted, _ := os.ReadFile(s.journal); !strings.Contains(string(noted), "died") {
			s.note("died")
			os.Exit(3)
		}
	}
	switch r.Method {
	case "server/discover":
		return s.onDiscover()
	case "initialize":
		if s.ping {
			s.ask(r.ctx, "ping", nil)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.initialized = r.params
		return object{"protocolVersion": s.revision, "capabilities": s.capabilities(), "serverInfo": serverInfo, "instructions": "For tests."}
	case "tools/list":
		return s.listTools(r)
	case "tools/call":
		return s.callTool(r)
	case "tasks/get", "tasks/result", "tasks/update", "tasks/cancel":
		return s.serveTask(r)
	case "resources/list":
		return s.cacheable(object{"resources": []any{object{"uri": "test://" + s.revision, "name": "own"}}})
	case "resources/templates/list":
		return s.cacheable(object{"resourceTemplates": []any{object{"uriTemplate": "test://" + s.revision + "/{name}", "name": "any"}}})
	case "resources/read":
		return s.readResource(r)
	case "prompts/list":
		return s.cacheable(object{"prompts": []any{object{"name": "greet"}, object{"name": "ask"}}})
	case "prompts/get":
		return s.getPrompt(r)
	case "completion/complete":
		return object{"completion": object{"values": []string{text(r.params, "ref", "name") + ":" + text(r.params, "argument", "value")}}}
	case "subscriptions/listen":
		return s.listen(r)
	case "skills/list", "skills/get", "resources/directory/read":
		return s.serveSkills(r)
	case "events/list", "events/poll", "events/stream", "events/subscribe", "events/unsubscribe":
		return s.serveEvents(r)
	case "x/echo":
		return object{"echoed": r.params["value"]}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch r.Method {
	case "logging/setLevel":
		s.level = text(r.params, "level")
	case "resources/subscribe", "resources/unsubscribe":
		s.subscribed[text(r.params, "uri")] = r.Method == "resources/subscribe"
	default:
		return methodNotFound
	}
	return object{}
}

func (s *server) onDiscover() any {
	switch {
	case s.revision == modern:
		return s.cacheable(object{
			"supportedVersions": []string{modern}, "capabilities": s.capabilities(), "instructions": "For tests.",
			"_meta": object{"io.modelcontextprotocol/serverInfo": serverInfo},
		})
	case s.discover == "exit":
		os.Exit(1)
	case s.discover == "silent":
		return nil
	case s.discover == "empty":
		return object{}
	}
	return methodNotFound
}

func (s *server) cacheable(result object) object {
	if s.revision == modern {
		result["ttlMs"], result["cacheScope"] = s.ttl, s.scope
	}
	return result
}

func (s *server) listTools(r *request) any {
	if s.listChanged == "none" {
		return methodNotFound
	}
	names := slices.Clone(toolNames)
	if at(s.declared(r), "elicitation") != nil {
		names = append(names, "for_elicitation")
	}
	s.mu.Lock()
	names = append(names, slices.Sorted(maps.Keys(s.extra))...)
	s.mu.Unlock()
	for i := range s.padding {
		names = append(names, fmt.Sprintf("tool_%06d", i))
	}
	result := s.cacheable(object{})
	start, _ := strconv.Atoi(text(r.params, "cursor"))
	if names = names[min(start, len(names)):]; s.pageSize > 0 && len(names) > s.pageSize {
		names, result["nextCursor"] = names[:s.pageSize], strconv.Itoa(start+s.pageSize)
	}
	tools := make([]object, len(names))
	for i, name := range names {
		tools[i] = s.describe(name)
	}
	result["tools"] = tools
	return result
}

func (s *server) readResource(r *request) any {
	uri := text(r.params, "uri")
	contents := func(said string) any {
		return s.cacheable(object{"contents": []any{object{"uri": uri, "text": said}}})
	}
	switch file, isFile := s.skillFiles()[uri]; {
	case isFile:
		return contents(file)
	case uri == "test://ask":
		return s.converse(r, object{}, contents)
	case strings.HasPrefix(uri, "test://"+s.revision):
		return contents("read by " + s.revision)
	case s.revision == modern:
		return rpcError{"code": -32602, "message": "Resource not found", "data": object{"uri": uri}}
	}
	return rpcError{"code": -32002, "message": "Resource not found", "data": object{"uri": uri}}
}

func (s *server) getPrompt(r *request) any {
	messages := func(said string) any {
		return object{"messages": []any{object{"role": "user", "content": object{"type": "text", "text": said}}}}
	}
	switch text(r.params, "name") {
	case "greet":
		return messages("Hello, " + text(r.params, "arguments", "name"))
	case "ask":
		return s.converse(r, object{}, messages)
	}
	return rpcError{"code": -32602, "message": "Unknown prompt"}
}

func (s *server) listen(r *request) any {
	if s.revision != modern {
		return methodNotFound
	}
	filter, _ := r.params["notifications"].(object)
	s.mu.Lock()
	s.listens[string(r.ID)] = filter
	s.notify("notifications/subscriptions/acknowledged", object{"notifications": filter, "_meta": object{subscriptionID: r.ID}})
	s.mu.Unlock()
	<-r.ctx.Done()
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.listens, string(r.ID))
	return nil
}

// announce sends a change to those who want it: of the resource at uri, or else of the tools.
func (s *server) announce(uri string) {
	method, params := "notifications/tools/list_changed", object{}
	if uri != "" {
		method, params = "notifications/resources/updated", object{"uri": uri}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.revision != modern && (uri == "" || s.subscribed[uri]) {
		s.notify(method, params)
	}
	for id, filter := range s.listens {
		uris, _ := filter["resourceSubscriptions"].([]any)
		if uri == "" && filter["toolsListChanged"] == true || slices.Contains(uris, any(uri)) {
			n, _ := strconv.Atoi(id)
			params["_meta"] = object{subscriptionID: n}
			s.notify(method, params)
		}
	}
}
