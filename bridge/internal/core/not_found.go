package core

import (
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

var notFoundReasons = map[mcp.Kind]Reason{
	mcp.Tool: ToolNotFound, mcp.Prompt: PromptNotFound, mcp.Resource: ResourceNotFound, mcp.Skill: ResourceNotFound,
	mcp.Event: EventNotFound, mcp.Task: TaskNotFound,
}

// NotFoundReason returns the reason that says that there is no such thing of a kind, or "".
func NotFoundReason(kind mcp.Kind) Reason { return notFoundReasons[kind] }

// NotFound returns the error for something that a server does not have, or that a caller may not know of.
func NotFound(kind mcp.Kind, server, name string) *Error {
	e := Lacking(kind, name, "the server %q has no %s %.200q", server, kind, name)
	e.Server = server
	return e
}

// Lacking is [NotFound] in other words, and about no one server.
func Lacking(kind mcp.Kind, name, format string, args ...any) *Error {
	e := Errorf(NotFoundReason(kind), format, args...)
	switch {
	case kind.HasURI():
		e.MayHaveRun = true // as for a resource that the server itself did not find
		e.RPC = &RPCError{Code: mcp.CodeInvalidParams, Message: e.Message, Data: rawjson.Obj(rawjson.M("uri", rawjson.String(name)))}
	case kind == mcp.Event:
		e.RPC = &RPCError{Code: mcp.CodeNotFound, Message: e.Message, Data: rawjson.Value(`{"kind":"event"}`)}
	}
	return e
}
