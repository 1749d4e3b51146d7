package hooks

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/rpcerr"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// Filter is shown what a server says in a call besides its result, and returns what the caller gets.
type Filter func(ctx context.Context, part string, content []byte) ([]byte, error)

// Next goes on with a call, and returns its MCP result. The filter may be nil.
type Next func(ctx context.Context, arguments []byte, filter Filter) (result []byte, err error)

// Interceptor is the program's own code around a call. Arguments and results are its to change.
type Interceptor func(ctx context.Context, req *core.Request, arguments []byte, next Next) (result []byte, err error)

// refusals says what an interceptor's status means. Any other is [core.CallRefused].
var refusals = map[codes.Code]core.Reason{
	codes.InvalidArgument: core.InvalidArguments, codes.PermissionDenied: core.PermissionDenied, codes.Unauthenticated: core.Unauthenticated,
	codes.ResourceExhausted: core.RateLimited, codes.Unimplemented: core.Unsupported, codes.Unavailable: core.HookFailed,
	codes.DeadlineExceeded: core.DeadlineExceeded, codes.Canceled: core.Cancelled, codes.Internal: core.Internal,
}

func (c *call) intercept(ctx context.Context, req *core.Request) (core.Result, error) {
	original := argumentsOf(req)
	var given atomic.Pointer[[]byte]
	text, err := c.interceptor(ctx, req, slices.Clone(original), func(ctx context.Context, arguments []byte, filter Filter) ([]byte, error) {
		passed, decision := req, "allow"
		if !bytes.Equal(arguments, original) {
			checked, err := checkObject(arguments)
			if err != nil {
				return nil, statusError{core.Errorf(core.Internal, "an interceptor's arguments %v", err)}
			}
			if passed, err = c.withArguments(ctx, req, checked); err != nil {
				return nil, statusError{core.AsError(err)}
			}
			decision = "replace_arguments"
		}
		c.decide("interceptor:%s", decision)
		result, err := c.consult(ctx, passed, filter.review())
		if err != nil {
			return nil, statusError{core.AsError(err)}
		}
		text := []byte(result.Body.JSON())
		given.Store(&text)
		return slices.Clone(text), nil
	})
	if passedOn, ok := errors.AsType[statusError](err); ok && passedOn.Error() == err.Error() {
		return core.Result{}, passedOn.err
	} else if err != nil {
		c.decide("interceptor:deny")
		s, isStatus := status.FromError(err)
		if !isStatus {
			s = status.FromContextError(err)
		}
		reason := cmp.Or(refusals[s.Code()], core.CallRefused)
		if s.Code() == codes.NotFound {
			reason = cmp.Or(core.NotFoundReason(mcp.Of(req.Method).About), reason)
		}
		return core.Result{}, core.Errorf(reason, "%s", s.Message())
	}
	if before := given.Load(); before == nil || !bytes.Equal(*before, text) {
		c.decide("interceptor:replace_result")
	}
	result, err := readResult(text)
	if err != nil {
		return result, core.Errorf(core.Internal, "an interceptor's result %v", err)
	}
	return result, nil
}

func (filter Filter) review() review {
	if filter == nil {
		return nil
	}
	return func(ctx context.Context, part string, content rawjson.Value) (rawjson.Value, error) {
		text, err := filter(ctx, part, slices.Clone(content))
		if err == nil {
			content, err = checkObject(text)
		}
		if err != nil {
			return nil, core.Errorf(core.CallRefused, "an interceptor withheld what the server said: %s", status.Convert(err).Message())
		}
		return content, nil
	}
}

// statusError is a call's error as an interceptor sees it: a gRPC status, with the Error as its detail.
type statusError struct{ err *core.Error }

func (e statusError) Error() string              { return e.err.Message }
func (e statusError) GRPCStatus() *status.Status { return status.Convert(rpcerr.ToStatus(e.err)) }
