package router

import (
	"slices"
	"strings"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/glob"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// connectionMethods change or reveal the state of a legacy connection, which callers
// share. Only the bridge sends them.
var connectionMethods = []string{
	"initialize", "ping", "logging/setLevel", "resources/subscribe", "resources/unsubscribe", "tasks/list", "tasks/result",
	"notifications/initialized", mcp.NoteCancelled, mcp.NoteProgress,
}

// backEndMembers are the members that only back ends write.
var backEndMembers = []string{"_meta", "inputResponses", "requestState", "task"}

// routingMembers are the members that routing and policy go by.
var routingMembers = []string{
	"name", "uri", "taskId", "arguments", "ref", "type", "notifications", "resourceSubscriptions", "taskIds", "delivery", "ttlMs",
	"_meta", "inputResponses", "requestState", "task",
}

// validate refuses a request that no server should see, or that one could read differently than
// the bridge does.
func validate(req *core.Request) error {
	if !mcp.IsKnown(req.Method) {
		if slices.Contains(connectionMethods, req.Method) {
			return core.Errorf(core.Unsupported, "revision %s has no method %s", mcp.Modern, req.Method)
		}
		if known := glob.Fold(req.Method); mcp.IsKnown(known) { // a server might not tell them apart, and no rule would apply
			return core.Errorf(core.Unsupported, "the method %.100q must be spelt %q", req.Method, known)
		}
		return nil
	}
	if req.OneWay {
		return core.Errorf(core.InvalidRequest, "%s is a request, and needs an id", req.Method)
	}
	if member := mcp.NameMember(req.Method); member != "" {
		if name := req.Params.Get(member); !name.IsString() || len(name) == len(`""`) {
			return core.Violated(core.InvalidRequest, req.Method+" was refused", []core.Violation{{Field: member, Description: "is required, and must be a string"}})
		}
	}
	if arguments := req.Params.Get("arguments"); arguments.Stated() && !arguments.IsObject() {
		return core.Violated(core.InvalidRequest, req.Method+" was refused", []core.Violation{{Field: "arguments", Description: "must be an object"}})
	}
	return validateSpelling(req.Params)
}

// validateSpelling refuses "Name" beside "name": some JSON parsers ignore case.
func validateSpelling(params rawjson.Object) error {
	for _, m := range params {
		switch {
		case m.Name == "ref", m.Name == "notifications":
			if err := validateSpelling(m.Value.Object().Without("ref", "notifications")); err != nil {
				return err
			}
		case !slices.Contains(routingMembers, m.Name):
			if i := slices.IndexFunc(routingMembers, func(name string) bool { return strings.EqualFold(name, m.Name) }); i >= 0 {
				return core.Errorf(core.InvalidRequest, "the member %q must be spelt %q", m.Name, routingMembers[i])
			}
		}
	}
	return nil
}
