package core

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// Error is every error that a [Handler] returns. Errors may be shared between
// requests, so one that came from elsewhere is copied before it is changed.
type Error struct {
	Reason  Reason
	Message string
	// Server is the server that the error is about, if any.
	Server string
	// Name and Decisions are as in [Result].
	Name, Decisions string
	// MayHaveRun says that the request may have reached the server. It is false only with proof:
	// the request was never sent, or the protocol that carried it refused it.
	MayHaveRun bool
	// RPC is the JSON-RPC error that this one stands for, if there is one.
	RPC *RPCError
	// Violations name each wrong field.
	Violations []Violation
	// Suggestions are names near to one that was not found.
	Suggestions []string
	// RetryAfter is when to try again, if that is known.
	RetryAfter time.Duration
	// Challenge is a WWW-Authenticate value. A back end sets it when the server refuses credentials,
	// and it reaches only a caller that brought them.
	Challenge string
	// LoginURL is where the caller can sign in to the server, with [LoginRequired].
	LoginURL string
	// ToolResult is what the tool returned, with [ToolFailed]. Only a front sets it.
	ToolResult rawjson.Object
	// Cursor is where a stream of events can be resumed, or nil. Only a front sets it.
	Cursor *string
	// RequestID is that of the request that failed. The telemetry layer sets it, or else the front.
	RequestID string
}

// RPCError is a JSON-RPC error object, exactly as it was sent.
type RPCError struct {
	Code    int64
	Message string
	Data    rawjson.Value `json:",omitempty"`
	// Revision is the MCP revision that it was written in, which decides what some
	// codes mean. "" is [mcp.Modern].
	Revision string
}

// Violation is one wrong field.
type Violation struct {
	// Field is a path such as "content.age" or "items[2].name".
	Field       string
	Description string
}

// Errorf returns an error for a request that did not run.
func Errorf(reason Reason, format string, args ...any) *Error {
	return &Error{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Violated returns an error whose message is lead followed by each violation.
func Violated(reason Reason, lead string, violations []Violation) *Error {
	parts := make([]string, len(violations))
	for i, v := range violations {
		parts[i] = strings.TrimPrefix(v.Field+": "+v.Description, ": ")
	}
	return &Error{Reason: reason, Message: lead + ": " + strings.Join(parts, "; "), Violations: violations}
}

// FromServer returns the error for a server's JSON-RPC error object.
func FromServer(object rawjson.Value, revision string) *Error {
	rpc := ParseRPCError(object)
	rpc.Revision = revision
	e := &Error{Reason: ServerError, Message: rpc.Message, MayHaveRun: true, RPC: rpc}
	if rpc.Code == mcp.CodeMissingCapability && !rpc.IsOwnCode() {
		e.Reason = CapabilityRequired
	}
	return e
}

// ParseRPCError reads a JSON-RPC error object, or whatever was sent in its place.
func ParseRPCError(object rawjson.Value) *RPCError {
	code, ok := object.Get("code").Int()
	if !ok {
		code = mcp.CodeInternal
	}
	rpc := &RPCError{Code: code, Message: object.Get("message").Text(), Data: object.Get("data")}
	if object.IsString() {
		rpc.Message = object.Text()
	}
	return rpc
}

// IsOwnCode reports whether a legacy server chose, for itself, a code that [mcp.Modern] has since reserved.
func (e *RPCError) IsOwnCode() bool {
	if e.Code == mcp.CodeMissingCapability && e.Data.Get("requiredCapabilities").IsObject() {
		return false // a server of both eras means the same by it in each
	}
	return e.Revision != "" && e.Revision < mcp.Modern && e.Code <= mcp.CodeHeaderMismatch && e.Code >= -32099 && e.Code != mcp.CodeURLRequired
}

// JSON returns the JSON-RPC error object.
func (e *RPCError) JSON() rawjson.Value {
	return rawjson.Obj(
		rawjson.M("code", rawjson.Int(e.Code)),
		rawjson.M("message", rawjson.String(e.Message)),
		rawjson.M("data", e.Data))
}

// MissingCapability returns the error for a question that needs the given
// ClientCapabilities.
func MissingCapability(needs rawjson.Value) *Error {
	e := Errorf(CapabilityRequired, "the server has a question that needs the capabilities %s, which the caller did not declare", needs)
	e.MayHaveRun = true
	e.RPC = &RPCError{Code: mcp.CodeMissingCapability, Message: e.Message, Data: rawjson.Obj(rawjson.M("requiredCapabilities", needs))}
	return e
}

func (e *Error) Error() string { return e.Message }

// RPCError returns the JSON-RPC error that says e. One of the bridge's own has its
// reason, and whether the call may have run, as data.
func (e *Error) RPCError() *RPCError {
	if e.RPC != nil {
		return e.RPC
	}
	data := rawjson.Object{rawjson.M("reason", rawjson.String(string(e.Reason))), rawjson.M("mayHaveRun", rawjson.Bool(e.MayHaveRun))}
	if e.LoginURL != "" {
		data = append(data, rawjson.M("loginUrl", rawjson.String(e.LoginURL)))
	}
	if e.RetryAfter > 0 {
		data = append(data, rawjson.M("retryAfterMs", rawjson.Int(e.RetryAfter.Milliseconds())))
	}
	if e.RequestID != "" {
		data = append(data, rawjson.M("requestId", rawjson.String(e.RequestID)))
	}
	return &RPCError{Code: e.Status().RPC, Message: e.Message, Data: data.JSON()}
}

// Ran returns a copy of e that says that the request may have run.
func (e *Error) Ran() *Error {
	ran := *e
	ran.MayHaveRun = true
	return &ran
}

// WithRequestID returns err with the id of its request, for one that a front refuses itself. It returns nil for nil.
func WithRequestID(err error, id string) error {
	if e, ours := errors.AsType[*Error](err); ours && e.RequestID == "" {
		named := *e
		named.RequestID = id
		return &named
	}
	return err
}

// AfterStart returns the error of a later step as that of a call that has begun, which must
// not look safe to send again.
func AfterStart(err error) *Error {
	e := AsError(err).Ran()
	if e.Reason == ServerUnavailable || e.Reason == ShuttingDown {
		e.Reason = ServerDied
	}
	return e
}

// BeforeStart returns the error of a lookup or another earlier step as that of a request that was never sent.
func BeforeStart(err error) *Error {
	e := *AsError(err)
	if e.MayHaveRun = false; e.Reason == ServerDied {
		e.Reason = ServerUnavailable
	}
	return &e
}

// AsError returns err as an [*Error], or nil for nil.
func AsError(err error) *Error {
	if err == nil {
		return nil // before e, which is allocated
	}
	var e *Error
	switch {
	case errors.As(err, &e):
		return e
	case errors.Is(err, context.DeadlineExceeded):
		return Errorf(DeadlineExceeded, "the deadline passed")
	case errors.Is(err, context.Canceled):
		return Errorf(Cancelled, "the caller cancelled the request")
	}
	return &Error{Reason: Internal, Message: err.Error(), MayHaveRun: true}
}

// Ended returns why ctx ended. An [*Error] given as the cause comes back as it is.
func Ended(ctx context.Context) *Error { return AsError(context.Cause(ctx)) }

// EndedWhile is [Ended] for a call that had not run yet, and says what it was waiting for.
func EndedWhile(ctx context.Context, waiting string) *Error {
	e := *Ended(ctx)
	e.Message += " while " + waiting
	return &e
}

// Is reports whether err has the given reason.
func Is(err error, reason Reason) bool { return err != nil && AsError(err).Reason == reason }

// IsRefusal reports whether err is about credentials, so that the same request may work with others.
func IsRefusal(err error) bool {
	e := AsError(err)
	return e != nil && (e.Reason == Unauthenticated || e.Reason == PermissionDenied || e.Reason == LoginRequired)
}

// RPCCode returns the code of the JSON-RPC error that err stands for, or 0.
func RPCCode(err error) int64 {
	if e := AsError(err); e != nil && e.RPC != nil {
		return e.RPC.Code
	}
	return 0
}
