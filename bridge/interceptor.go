package bridge

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/upstream/hooks"
)

// Call is a request that returns content, as an [Interceptor] sees it. Only Arguments and Filter may be changed.
type Call struct {
	// Principal is who is calling, such as "key:ci" or "jwt:ada"; "" is anonymous.
	Principal string
	// Claims are the verified claims of the caller's token, or nil.
	Claims map[string]any
	// Server is the server's name in the config.
	Server string
	// Method is "tools/call", "resources/read", "prompts/get", "completion/complete", one about a single skill,
	// directory or event, or one that the bridge does not know.
	Method string
	// Name is the name of the tool, prompt or event, or the URI of the resource or skill. Other methods have none.
	// A tool that ToolOverrides renames has its new name.
	Name string
	// Arguments is a JSON object in which no name is repeated. For a method with no Name it is all the params.
	Arguments json.RawMessage
	// Filter, if set, is shown all else that the server says in the call, and returns what the caller gets.
	// Part is the method of a notification or a question, whose params are the content, or "error" for the
	// message and data of a JSON-RPC error. An error withholds it. An interceptor that blanks something
	// in results sets Filter, and calls the one that it replaces, if any.
	Filter func(ctx context.Context, part string, content []byte) ([]byte, error)
}

// CallFunc makes a call, and returns its final MCP result as a JSON object. Package convert turns
// that into a message and back. Its errors are gRPC statuses.
type CallFunc func(ctx context.Context, call *Call) (json.RawMessage, error)

// Interceptor wraps each call once, on every front, however many questions the call asks and even
// if it runs as a task. It can change the arguments, change the result, or refuse with a gRPC status.
type Interceptor func(next CallFunc) CallFunc

// WithInterceptor adds interceptors. The first is the outermost. They come after the config's
// rules, and before its hooks and confirmations.
func WithInterceptor(interceptors ...Interceptor) Option {
	return func(b *Bridge) { b.interceptors = append(b.interceptors, interceptors...) }
}

type nextKey struct{}

// joinInterceptors returns them as one, or nil if there are none.
func joinInterceptors(interceptors []Interceptor) hooks.Interceptor {
	if len(interceptors) == 0 {
		return nil
	}
	// Each interceptor is built once, so that what it keeps outside its CallFunc lasts.
	type rest struct {
		call Call
		next hooks.Next
	}
	chain := CallFunc(func(ctx context.Context, call *Call) (json.RawMessage, error) {
		r, ok := ctx.Value(nextKey{}).(*rest)
		if !ok || call.Principal != r.call.Principal || call.Server != r.call.Server || call.Method != r.call.Method || call.Name != r.call.Name {
			return nil, status.Error(codes.Internal, "an interceptor must pass on a context derived from its own, and change only the call's Arguments")
		}
		return r.next(ctx, call.Arguments, call.Filter)
	})
	for _, interceptor := range slices.Backward(interceptors) {
		chain = interceptor(chain)
	}
	return func(ctx context.Context, req *core.Request, arguments []byte, next hooks.Next) ([]byte, error) {
		call := Call{req.Caller.Principal, maps.Clone(req.Caller.Claims), req.Server, req.Method, req.Name(), arguments, nil}
		return chain(context.WithValue(ctx, nextKey{}, &rest{call, next}), &call)
	}
}
