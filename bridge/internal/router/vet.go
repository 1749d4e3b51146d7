package router

import (
	"slices"
	"strings"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/rawjson"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/waist"
)

// connectionMethods change or reveal the state of a legacy connection, which callers
// share. Only the bridge sends them.
var connectionMethods = []string{
	"initialize", "ping", "logging/setLevel", "resources/subscribe", "resources/unsubscribe", "tasks/list", "tasks/result",
	"notifications/initialized", waist.NoteCancelled, waist.NoteProgress,
}

// judged are the members that routing and policy go by.
var judged = []string{
	"name", "uri", "taskId", "arguments", "ref", "type", "notifications", "resourceSubscriptions", "taskIds",
	"_meta", "inputResponses", "requestState", "task",
}

// vet refuses a request that no server should see, or that one could read differently than
// the bridge does.
func vet(req *waist.Request) error {
	if !waist.IsKnown(req.Method) {
		if slices.Contains(connectionMethods, req.Method) {
			return waist.Errorf(waist.Unsupported, "revision %s has no method %s", waist.Modern, req.Method)
		}
		return nil
	}
	if req.OneWay {
		return waist.Errorf(waist.InvalidRequest, "%s is a request, and needs an id", req.Method)
	}
	if member := waist.NameMember(req.Method); member != "" {
		if name := req.Params.Get(member); !name.IsString() || len(name) == len(`""`) {
			return waist.Violated(waist.InvalidRequest, req.Method+" was refused", []waist.Violation{{Field: member, Description: "is required, and must be a string"}})
		}
	}
	if arguments := req.Params.Get("arguments"); arguments.Stated() && !arguments.IsObject() {
		return waist.Violated(waist.InvalidRequest, req.Method+" was refused", []waist.Violation{{Field: "arguments", Description: "must be an object"}})
	}
	req.Params = req.Params.Without("_meta", "inputResponses", "requestState", "task") // back ends write these
	return vetSpelling(req.Params)
}

// vetSpelling refuses "Name" beside "name": some JSON parsers ignore case.
func vetSpelling(params rawjson.Object) error {
	for _, m := range params {
		switch {
		case m.Name == "ref", m.Name == "notifications":
			if err := vetSpelling(m.Value.Object().Without("ref", "notifications")); err != nil {
				return err
			}
		case !slices.Contains(judged, m.Name):
			if i := slices.IndexFunc(judged, func(name string) bool { return strings.EqualFold(name, m.Name) }); i >= 0 {
				return waist.Errorf(waist.InvalidRequest, "the member %q must be spelt %q", m.Name, judged[i])
			}
		}
	}
	return nil
}
