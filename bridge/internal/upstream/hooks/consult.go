package hooks

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/grpc/status"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

// maxReason bounds the words of a hook that a caller is shown.
const maxReason = 2000

// consult runs a call between the hook services, and asks a person if one of them or the config wants that.
// Filter is the interceptors' review, or nil.
func (c *call) consult(ctx context.Context, req *core.Request, filter review) (core.Result, error) {
	services := c.services.acquire()
	defer release(services)
	confirm := c.confirms(req)
	var reasons []string
	var watching []int
	for i, svc := range services {
		if !svc.covers(c.name) {
			continue
		}
		response, arguments, err := before(ctx, svc, describe(req))
		switch {
		case err != nil:
			if err := c.failed(ctx, svc, i, err, "did not run"); err != nil {
				return core.Result{}, err
			}
			continue
		case response.GetDecision() == pb.HookDecision_HOOK_DECISION_DENY:
			return core.Result{}, c.denied(i, response.GetReason(), "the call")
		case response.GetDecision() == pb.HookDecision_HOOK_DECISION_CONFIRM:
			c.decide("hook%d:confirm", i+1)
			confirm, reasons = true, append(reasons, response.GetReason())
		case arguments == nil:
			c.decide("hook%d:allow", i+1)
		}
		if arguments != nil {
			c.decide("hook%d:replace_arguments", i+1)
			if req, err = c.withArguments(ctx, req, arguments); err != nil {
				return core.Result{}, err
			}
		}
		if response.GetWantOutcome() {
			watching = append(watching, i)
		}
	}
	if confirm {
		if result, accepted, err := c.askPerson(ctx, req, reasons); !accepted {
			return result, err
		}
	}
	var h core.Handler = core.HandlerFunc(func(ctx context.Context, req *core.Request) (core.Result, error) {
		return c.run(ctx, req, watching != nil || c.interceptor != nil)
	})
	for _, i := range slices.Backward(watching) {
		h = c.reviewed(h, c.reviewBy(services[i], i, req))
	}
	if filter != nil {
		h = c.reviewed(h, filter)
	}
	result, err := h.Handle(ctx, req)
	for _, i := range slices.Backward(watching) {
		result, err = c.after(ctx, services[i], i, req, result, err)
	}
	return result, err
}

func describe(req *core.Request) *pb.HookCall {
	call := &pb.HookCall{Principal: req.Caller.Principal, Server: req.Server, Method: req.Method, Name: req.Name(), ArgumentsJson: string(argumentsOf(req))}
	if req.Caller.Claims != nil {
		claims, _ := json.Marshal(req.Caller.Claims) // they were read from JSON
		call.ClaimsJson = string(claims)
	}
	return call
}

func before(ctx context.Context, svc *service, call *pb.HookCall) (response *pb.BeforeCallResponse, arguments rawjson.Value, err error) {
	if err := svc.invoke(ctx, func(ctx context.Context, hook pb.HookServiceClient) (err error) {
		response, err = hook.BeforeCall(ctx, &pb.BeforeCallRequest{Call: call})
		return err
	}); err != nil {
		return nil, nil, err
	}
	switch response.GetDecision() {
	case pb.HookDecision_HOOK_DECISION_DENY:
	case pb.HookDecision_HOOK_DECISION_ALLOW, pb.HookDecision_HOOK_DECISION_CONFIRM:
		if response.ArgumentsJson != nil {
			if arguments, err = checkObject([]byte(response.GetArgumentsJson())); err != nil {
				err = fmt.Errorf("its arguments %w", err)
			}
		}
	default:
		err = errNoDecision
	}
	return response, arguments, err
}

var errNoDecision = errors.New("it gave no decision that is valid here")

// after makes one AfterCall, whose response then allows or denies.
func after(ctx context.Context, svc *service, request *pb.AfterCallRequest) (response *pb.AfterCallResponse, err error) {
	err = svc.invoke(ctx, func(ctx context.Context, hook pb.HookServiceClient) (err error) {
		response, err = hook.AfterCall(ctx, request)
		return err
	})
	decision := response.GetDecision()
	if err == nil && decision != pb.HookDecision_HOOK_DECISION_ALLOW && decision != pb.HookDecision_HOOK_DECISION_DENY {
		err = errNoDecision
	}
	return response, err
}

// after shows a call's outcome to one hook, and returns what that makes of it.
func (c *call) after(ctx context.Context, svc *service, index int, req *core.Request, result core.Result, failure error) (core.Result, error) {
	request := &pb.AfterCallRequest{Call: describe(req)}
	if failure != nil {
		request.Outcome = &pb.AfterCallRequest_ErrorMessage{ErrorMessage: failure.Error()}
	} else {
		request.Outcome = &pb.AfterCallRequest_ResultJson{ResultJson: string(result.Body.JSON())}
	}
	response, err := after(ctx, svc, request)
	switch {
	case err != nil:
	case response.GetDecision() == pb.HookDecision_HOOK_DECISION_DENY:
		return core.Result{}, c.denied(index, response.GetReason(), "the call's outcome")
	case response.GetOutcome() == nil:
		c.decide("hook%d:allow_outcome", index+1)
		return result, failure
	case failure != nil && response.GetResultJson() == "":
		c.decide("hook%d:replace_error", index+1)
		e := core.AsError(failure)
		replaced := &core.Error{Reason: e.Reason, Message: response.GetErrorMessage(), RetryAfter: e.RetryAfter}
		if e.RPC != nil {
			replaced.RPC = &core.RPCError{Code: e.RPC.Code, Message: replaced.Message, Revision: e.RPC.Revision}
		}
		return core.Result{}, replaced
	case response.GetErrorMessage() != "":
		err = errors.New("it gave error_message for a call that succeeded; to withhold a result, deny it")
	default:
		replaced, wrong := readResult([]byte(response.GetResultJson()))
		if wrong == nil {
			c.decide("hook%d:replace_result", index+1)
			return replaced, nil
		}
		err = fmt.Errorf("its result %w", wrong)
	}
	if err := c.failed(ctx, svc, index, err, "may have run, but its outcome is withheld"); err != nil {
		return core.Result{}, err
	}
	return result, failure
}

func (c *call) denied(index int, reason, what string) error {
	c.decide("hook%d:deny", index+1)
	return core.Errorf(core.PermissionDenied, "a hook denied %s: %.*s", what, maxReason, cmp.Or(reason, "it gave no reason"))
}

// failed returns the error for a hook that was down, slow or wrong, or nil if the call goes on.
// The cause is for the log alone, since it may have the hook's address.
func (c *call) failed(ctx context.Context, svc *service, index int, cause error, consequence string) error {
	if ctx.Err() != nil {
		return core.Ended(ctx)
	}
	c.log.Warn("a hook failed", "hook", index+1, "url", svc.URL, "error", status.Convert(cause).Message())
	if svc.FailOpen {
		c.decide("hook%d:failed_open", index+1)
		return nil
	}
	c.decide("hook%d:failed", index+1)
	return core.Errorf(core.HookFailed, "hook %d of callHooks is down, slow or wrong, so the call %s; the bridge's log has the cause", index+1, consequence)
}
