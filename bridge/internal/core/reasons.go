package core

import (
	"maps"
	"net/http"
	"slices"

	"google.golang.org/grpc/codes"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
)

// Reason is the stable name of a kind of error. With the prefix ERROR_REASON_ it
// is a value of the contract's ErrorReason, which documents each.
type Reason string

// The reasons.
const (
	ServerError         Reason = "SERVER_ERROR" // the server's own JSON-RPC error
	InvalidRequest      Reason = "INVALID_REQUEST"
	InvalidArguments    Reason = "INVALID_ARGUMENTS" // they break the tool's schema
	InvalidAnswer       Reason = "INVALID_ANSWER"    // the question stays open
	InvalidRequestState Reason = "INVALID_REQUEST_STATE"
	RequestStateExpired Reason = "REQUEST_STATE_EXPIRED"
	ServerRequired      Reason = "SERVER_REQUIRED" // there are several, and the call names none
	ServerNotFound      Reason = "SERVER_NOT_FOUND"
	ToolNotFound        Reason = "TOOL_NOT_FOUND"
	PromptNotFound      Reason = "PROMPT_NOT_FOUND"
	ResourceNotFound    Reason = "RESOURCE_NOT_FOUND"
	EventNotFound       Reason = "EVENT_NOT_FOUND"
	TaskNotFound        Reason = "TASK_NOT_FOUND"
	SessionNotFound     Reason = "SESSION_NOT_FOUND" // closed, expired or another's
	RouteNotFound       Reason = "ROUTE_NOT_FOUND"
	SessionRequired     Reason = "SESSION_REQUIRED"
	SessionLost         Reason = "SESSION_LOST" // its process died, and its state with it
	CapabilityRequired  Reason = "CAPABILITY_REQUIRED"
	CannotAnswer        Reason = "CANNOT_ANSWER"   // a typed method's tool asked something
	SchemaMismatch      Reason = "SCHEMA_MISMATCH" // a typed method no longer fits its tool
	ToolFailed          Reason = "TOOL_FAILED"     // a result with isError, for a caller that asked for that as an error
	Unsupported         Reason = "UNSUPPORTED"
	ServerUnavailable   Reason = "SERVER_UNAVAILABLE"
	ServerDied          Reason = "SERVER_DIED"
	BadServerReply      Reason = "BAD_SERVER_REPLY"
	RequestTooLarge     Reason = "REQUEST_TOO_LARGE"
	ReplyTooLarge       Reason = "REPLY_TOO_LARGE"
	ServerBusy          Reason = "SERVER_BUSY" // no free lease, session or turn
	RateLimited         Reason = "RATE_LIMITED"
	TooManyCalls        Reason = "TOO_MANY_CALLS"
	SlowReader          Reason = "SLOW_READER"
	DeadlineExceeded    Reason = "DEADLINE_EXCEEDED"
	Cancelled           Reason = "CANCELLED"
	Unauthenticated     Reason = "UNAUTHENTICATED"
	PermissionDenied    Reason = "PERMISSION_DENIED"
	LoginRequired       Reason = "LOGIN_REQUIRED" // to the server, not to the bridge
	ShuttingDown        Reason = "SHUTTING_DOWN"
	OwnerGone           Reason = "OWNER_GONE" // the replica that held the call or session
	Internal            Reason = "INTERNAL"
	CallRefused         Reason = "CALL_REFUSED" // by an interceptor
	HookFailed          Reason = "HOOK_FAILED"

	IdempotencyKeyReused Reason = "IDEMPOTENCY_KEY_REUSED"
	StoreUnavailable     Reason = "STORE_UNAVAILABLE"
	ActivityNotFound     Reason = "ACTIVITY_NOT_FOUND"
)

// Status is how each protocol says one kind of error.
type Status struct {
	GRPC codes.Code
	HTTP int
	RPC  int64
}

const statusClientClosed = 499 // nginx's, and grpc-gateway's, for a caller that left

var (
	invalid      = Status{codes.InvalidArgument, http.StatusBadRequest, mcp.CodeInvalidParams}
	notFound     = Status{codes.NotFound, http.StatusNotFound, mcp.CodeInvalidParams}
	precondition = Status{codes.FailedPrecondition, http.StatusBadRequest, mcp.CodeInvalidParams}
	gone         = Status{codes.FailedPrecondition, http.StatusGone, mcp.CodeInternal}
	unsupported  = Status{codes.Unimplemented, http.StatusNotImplemented, mcp.CodeMethodNotFound}
	unavailable  = Status{codes.Unavailable, http.StatusServiceUnavailable, mcp.CodeInternal}
	badGateway   = Status{codes.Internal, http.StatusBadGateway, mcp.CodeInternal}
	exhausted    = Status{codes.ResourceExhausted, http.StatusTooManyRequests, mcp.CodeInternal}
)

// statuses is the one table from errors to gRPC, HTTP and JSON-RPC. UNAVAILABLE is
// kept for requests that can safely be sent again, since clients retry on it.
var statuses = map[Reason]Status{
	ServerError:         {codes.Unknown, http.StatusBadGateway, mcp.CodeInternal}, // but see serverStatuses
	ToolFailed:          {codes.Unknown, http.StatusBadGateway, mcp.CodeInternal},
	InvalidRequest:      invalid,
	InvalidArguments:    invalid,
	InvalidAnswer:       invalid,
	InvalidRequestState: invalid,
	RequestStateExpired: {codes.FailedPrecondition, http.StatusGone, mcp.CodeInvalidParams},
	ServerRequired:      invalid,
	ServerNotFound:      notFound,
	ToolNotFound:        notFound,
	PromptNotFound:      notFound,
	ResourceNotFound:    notFound,
	EventNotFound:       {codes.NotFound, http.StatusNotFound, mcp.CodeNotFound},
	TaskNotFound:        notFound,
	SessionNotFound:     notFound,
	RouteNotFound:       {codes.NotFound, http.StatusNotFound, mcp.CodeMethodNotFound},
	SessionRequired:     precondition,
	SessionLost:         gone,
	CapabilityRequired:  {codes.FailedPrecondition, http.StatusBadRequest, mcp.CodeMissingCapability},
	CannotAnswer:        precondition,
	SchemaMismatch:      precondition,
	Unsupported:         unsupported,
	ServerUnavailable:   unavailable,
	ServerDied:          badGateway,
	BadServerReply:      badGateway,
	RequestTooLarge:     {codes.ResourceExhausted, http.StatusRequestEntityTooLarge, mcp.CodeInvalidRequest},
	ReplyTooLarge:       {codes.ResourceExhausted, http.StatusBadGateway, mcp.CodeInternal},
	ServerBusy:          exhausted,
	RateLimited:         exhausted,
	TooManyCalls:        exhausted,
	SlowReader:          exhausted,
	DeadlineExceeded:    {codes.DeadlineExceeded, http.StatusGatewayTimeout, mcp.CodeInternal},
	Cancelled:           {codes.Canceled, statusClientClosed, mcp.CodeInternal},
	Unauthenticated:     {codes.Unauthenticated, http.StatusUnauthorized, mcp.CodeInvalidRequest},
	PermissionDenied:    {codes.PermissionDenied, http.StatusForbidden, mcp.CodeInvalidRequest},
	LoginRequired:       {codes.PermissionDenied, http.StatusForbidden, mcp.CodeInvalidRequest},
	ShuttingDown:        unavailable,
	OwnerGone:           gone,
	CallRefused:         precondition,
	HookFailed:          unavailable, // but see Status
	Internal:            {codes.Internal, http.StatusInternalServerError, mcp.CodeInternal},

	IdempotencyKeyReused: {codes.InvalidArgument, http.StatusUnprocessableEntity, mcp.CodeInvalidParams},
	StoreUnavailable:     unavailable,
	ActivityNotFound:     notFound,
}

// serverStatuses refines [ServerError] by the server's JSON-RPC code.
var serverStatuses = map[int64]Status{
	mcp.CodeParse:              badGateway,
	mcp.CodeInvalidRequest:     invalid,
	mcp.CodeMethodNotFound:     unsupported,
	mcp.CodeInvalidParams:      invalid,
	mcp.CodeInternal:           badGateway,
	mcp.CodeResourceNotFound:   notFound,
	mcp.CodeHeaderMismatch:     badGateway,
	mcp.CodeMissingCapability:  precondition,
	mcp.CodeUnsupportedVersion: badGateway,
	mcp.CodeNotFound:           notFound,
	mcp.CodeForbidden:          {codes.PermissionDenied, http.StatusForbidden, mcp.CodeForbidden},
	mcp.CodeResourceExhausted:  exhausted,
	mcp.CodeUnsupported:        precondition,
	mcp.CodeCallbackEndpoint:   precondition,
	mcp.CodeURLRequired:        precondition,
}

// Reasons returns every reason, sorted.
func Reasons() []Reason { return slices.Sorted(maps.Keys(statuses)) }

// Status returns how gRPC, HTTP and JSON-RPC say e.
func (e *Error) Status() Status {
	status, known := statuses[e.Reason]
	if !known {
		status = statuses[Internal]
	}
	if e.Reason == HookFailed && e.MayHaveRun {
		status = badGateway
	}
	if e.RPC != nil {
		if refined, ok := serverStatuses[e.RPC.Code]; ok && e.Reason == ServerError && !e.RPC.IsOwnCode() {
			status = refined
		}
		status.RPC = e.RPC.Code
	}
	return status
}

// MayPass reports whether a failure may be over when a subscription is tried again.
func MayPass(err error) bool {
	e := AsError(err)
	if e == nil {
		return false
	}
	switch e.Reason {
	case ServerUnavailable, ServerDied, ServerBusy, ShuttingDown, StoreUnavailable, HookFailed,
		RateLimited, TooManyCalls, SlowReader, DeadlineExceeded:
		return true
	case ServerError:
		return e.RPC == nil || e.RPC.Code == mcp.CodeInternal || e.RPC.Code == mcp.CodeResourceExhausted
	}
	return false
}
