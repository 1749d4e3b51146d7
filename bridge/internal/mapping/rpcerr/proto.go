// Package rpcerr converts a [core.Error] to and from gRPC and HTTP statuses.
package rpcerr

import (
	"strings"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/mcpproto"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

const reasonPrefix = "ERROR_REASON_"

// ToProto returns the whole of e as a message, or nil for nil.
func ToProto(e *core.Error) *pb.Error {
	if e == nil {
		return nil
	}
	m := &pb.Error{
		Reason:     pb.ErrorReason(pb.ErrorReason_value[reasonPrefix+string(e.Reason)]),
		Message:    validUTF8(e.Message),
		Server:     validUTF8(e.Server),
		MayHaveRun: e.MayHaveRun,
		LoginUrl:   e.LoginURL,
		Challenge:  validUTF8(e.Challenge),
		RequestId:  e.RequestID,
		Cursor:     e.Cursor,
	}
	if m.Reason == pb.ErrorReason_ERROR_REASON_UNSPECIFIED {
		m.Reason = pb.ErrorReason_ERROR_REASON_INTERNAL
	}
	if e.RPC != nil {
		m.JsonRpc = &pb.JsonRpcError{ProtocolVersion: e.RPC.Revision}
		members := e.RPC.JSON().Object()
		if mcpproto.CheckValues(e.RPC.Data.Count(), len(e.RPC.Data)) != nil { // as a Value it would be too large
			members, m.JsonRpc.ExactJson = members.Without("data"), string(rawjson.Obj(rawjson.M("data", e.RPC.Data)))
		}
		mcpproto.Reader{}.Read(members, m.JsonRpc)
	}
	if e.ToolResult != nil {
		if m.Truncated = len(e.ToolResult.JSON()) > maxTrailerBytes; !m.Truncated {
			m.ToolResult = new(pb.CallToolResult)
			mcpproto.Reader{}.Read(e.ToolResult, m.ToolResult)
		}
	}
	for _, v := range e.Violations {
		m.Violations = append(m.Violations, &pb.Violation{Field: validUTF8(v.Field), Description: validUTF8(v.Description)})
	}
	for _, name := range e.Suggestions {
		m.Suggestions = append(m.Suggestions, validUTF8(name))
	}
	if e.RetryAfter > 0 {
		m.RetryAfter = durationpb.New(e.RetryAfter)
	}
	return m
}

// validUTF8 corrects text that may quote a process's output: protobuf refuses a whole
// message for one bad byte.
func validUTF8(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }

// FromProto is the inverse of [ToProto]. A reason that is not stated or not
// known here reads as the server's own error.
func FromProto(m *pb.Error) *core.Error {
	if m == nil {
		return nil
	}
	e := &core.Error{
		Reason:      core.ServerError,
		Message:     m.GetMessage(),
		Server:      m.GetServer(),
		MayHaveRun:  m.GetMayHaveRun(),
		LoginURL:    m.GetLoginUrl(),
		Challenge:   m.GetChallenge(),
		RequestID:   m.GetRequestId(),
		Suggestions: m.GetSuggestions(),
		RetryAfter:  m.GetRetryAfter().AsDuration(),
	}
	if hasReason(m) {
		e.Reason = core.Reason(strings.TrimPrefix(m.GetReason().String(), reasonPrefix))
	}
	if rpc := m.GetJsonRpc(); rpc != nil {
		e.RPC = &core.RPCError{Code: int64(rpc.GetCode()), Message: rpc.GetMessage()}
		if object, err := mcpproto.Write(rpc); err == nil { // bad data must not hide the error
			e.RPC = core.ParseRPCError(object.JSON())
		}
		e.RPC.Revision = rpc.GetProtocolVersion()
	}
	for _, v := range m.GetViolations() {
		e.Violations = append(e.Violations, core.Violation{Field: v.GetField(), Description: v.GetDescription()})
	}
	return e
}

func hasReason(m *pb.Error) bool {
	_, known := pb.ErrorReason_name[int32(m.GetReason())]
	return known && m.GetReason() != pb.ErrorReason_ERROR_REASON_UNSPECIFIED
}
