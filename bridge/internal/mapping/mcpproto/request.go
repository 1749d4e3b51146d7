package mcpproto

import (
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/toolproto"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

// With this metadata on its reply to Discover, a server asks for arguments_json alone.
const (
	ArgumentsHeader = "mcp-grpc-arguments"
	ArgumentsAsText = "json"
)

// Request is the request message of any RPC that stands for an MCP method or one of the bridge's own.
type Request interface {
	proto.Message
	GetServer() string
	GetContext() *pb.RequestContext
}

// withArguments is a tool call, or a request for events.
type withArguments interface {
	proto.Message
	GetArguments() *structpb.Struct
	GetArgumentsJson() string
}

// ToRequest returns the [core.Request] for m, with no caller, and with no
// progress, which depends on the form of the call. Errors are [*core.Error] values.
func ToRequest(method string, m Request) (*core.Request, error) {
	params, err := write(m)
	if err != nil {
		return nil, invalid(err)
	}
	if call, ok := m.(withArguments); ok && call.GetArguments() != nil && call.GetArgumentsJson() == "" {
		if err := findRounded(call.GetArguments()); err != nil {
			return nil, invalid(err.in("arguments"))
		}
	}
	req := &core.Request{Method: method, Server: m.GetServer(), Merged: m.GetContext().GetMerged()}
	req.Typed = m.GetContext().GetValidateArguments()
	if req.Server == "-" {
		req.Server = ""
	}
	if again, ok := m.(interface{ GetAbandon() bool }); ok {
		req.Abandon = again.GetAbandon()
	}
	req.Params = params[:0] // filtered in place: write made params for us
	for _, member := range params {
		switch v := member.Value; {
		case member.Name == "_meta":
			err = setMeta(req, v)
		case member.Name == "inputResponses" && v.IsObject():
			req.Answers = v.Object()
		case member.Name == "requestState" && v.IsString():
			req.State = v.Text()
		case member.Name == "inputResponses", member.Name == "requestState":
			err = problem("has the wrong type").in(member.Name)
		case member.Name == "cursor" && v.Is("") && !isAboutEvent(method):
		default:
			req.Params = append(req.Params, member)
		}
		if err != nil {
			return nil, invalid(err)
		}
	}
	if req.Abandon && req.State == "" {
		return nil, invalid(problem("needs the requestState of the call to give up").in("abandon"))
	}
	if roots := m.GetContext().GetRoots(); roots != nil {
		offered, err := write(roots)
		if err != nil {
			return nil, invalid(err.in("context.roots"))
		}
		req.Roots = offered.Get("roots")
	}
	return req, nil
}

// isAboutEvent reports whether a method's cursor is a position among events. An empty one may be
// a server's name for the start, while none means now.
func isAboutEvent(method string) bool {
	row := mcp.Of(method)
	return row.About == mcp.Event && row.Subject != ""
}

// findRounded finds a number that its sender may have rounded, and by which a tool would act on
// another record. The Struct is not too deep, since it has been written.
func findRounded(s *structpb.Struct) *FieldError {
	for name, v := range s.GetFields() {
		if err := findRoundedIn(v); err != nil {
			return err.in(name)
		}
	}
	return nil
}

func findRoundedIn(v *structpb.Value) *FieldError {
	switch kind := v.GetKind().(type) {
	case *structpb.Value_NumberValue:
		if rawjson.MayBeRounded(kind.NumberValue) {
			return problem("%s", toolproto.RoundedProblem)
		}
	case *structpb.Value_StructValue:
		return findRounded(kind.StructValue)
	case *structpb.Value_ListValue:
		for i, element := range kind.ListValue.GetValues() {
			if err := findRoundedIn(element); err != nil {
				return err.in(index(i))
			}
		}
	}
	return nil
}

func setMeta(req *core.Request, meta rawjson.Value) *FieldError {
	if len(meta) == len(rawjson.EmptyObject) {
		return nil
	}
	for _, member := range meta.Object() {
		switch member.Name {
		case mcp.MetaCapabilities:
			req.Capabilities = mcp.ParseCapabilities(member.Value)
		case mcp.MetaClientInfo:
			req.ClientInfo = member.Value
		case mcp.MetaLogLevel:
			if req.LogLevel = member.Value.Text(); !mcp.IsLogLevel(req.LogLevel) {
				return problem("%s is not a log level", member.Value).in("context.logLevel")
			}
		case mcp.MetaVersion, mcp.MetaProgressToken: // back ends use their own
		default:
			req.Meta = append(req.Meta, member)
		}
	}
	return nil
}

// invalid returns the error for a request with a field that has no JSON.
func invalid(err *FieldError) *core.Error {
	reason := core.InvalidRequest
	if strings.HasPrefix(err.Field, "inputResponses.") {
		reason = core.InvalidAnswer
	}
	return core.Violated(reason, "the request is not valid", []core.Violation{{Field: err.Field, Description: err.Problem}})
}

// Request is the inverse of [ToRequest]: it fills m, which must be empty, and
// always gives it a context. The server's name and req.Merged are left to the caller.
func (r Reader) Request(req *core.Request, m Request) {
	params := req.Params
	if req.Answers != nil {
		params = params.With("inputResponses", req.Answers.JSON())
	}
	if req.State != "" {
		params = params.With("requestState", rawjson.String(req.State))
	}
	r.Read(params, m)
	if fd := field(m.ProtoReflect(), "abandon"); fd != nil && req.Abandon {
		m.ProtoReflect().Set(fd, protoreflect.ValueOfBool(true))
	}

	meta := req.Meta.With(mcp.MetaCapabilities, req.Capabilities.JSON).With(mcp.MetaClientInfo, req.ClientInfo)
	if req.LogLevel != "" {
		meta = meta.With(mcp.MetaLogLevel, rawjson.String(req.LogLevel))
	}
	context := mutable(m, "context").(*pb.RequestContext)
	r.members(meta, context)
	if req.Roots != nil {
		r.members(rawjson.Object{rawjson.M("roots", req.Roots)}, mutable(context, "roots"))
	}
}
