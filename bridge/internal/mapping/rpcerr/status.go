package rpcerr

import (
	"cmp"
	"encoding/base64"
	"errors"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	spb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/clip"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

// maxTrailerBytes bounds what a status takes on the wire. Java and C clients drop
// trailers past 8 KiB, and the rest of that is left for other metadata.
const maxTrailerBytes = 7 << 10

// statusError is a status that remembers its error, so that a front which calls
// the services in-process gets that back uncut.
type statusError struct {
	whole *core.Error
}

func (e statusError) Error() string { return e.whole.Error() }
func (e statusError) Unwrap() error { return e.whole }

// GRPCStatus is how gRPC reads the error.
func (e statusError) GRPCStatus() *status.Status {
	code, m := e.whole.Status().GRPC, ToProto(e.whole)
	s := newStatus(code, m)
	for _, cut := range truncations {
		if trailerBytes(s) <= maxTrailerBytes {
			break
		}
		cut(m)
		m.Truncated = true
		s = newStatus(code, m)
	}
	return status.FromProto(s)
}

// ToStatus returns err as a gRPC status with an Error detail, cut to
// [maxTrailerBytes]. Nil, and what is a status already, come back as they are.
func ToStatus(err error) error {
	if _, isStatus := err.(interface{ GRPCStatus() *status.Status }); isStatus || err == nil {
		return err
	}
	return statusError{core.AsError(err)}
}

func newStatus(code codes.Code, m *pb.Error) *spb.Status {
	s := &spb.Status{Code: int32(code), Message: m.Message}
	for _, detail := range details(m) {
		packed := new(anypb.Any)
		if anypb.MarshalFrom(packed, detail, proto.MarshalOptions{Deterministic: true}) == nil {
			s.Details = append(s.Details, packed)
		}
	}
	return s
}

// trailerBytes counts grpc-status-details-bin, and grpc-message with its percent escapes.
func trailerBytes(s *spb.Status) int {
	size := base64.StdEncoding.EncodedLen(proto.Size(s)) + len(s.Message)
	for _, c := range []byte(s.Message) {
		if c < ' ' || c > '~' || c == '%' {
			size += 2
		}
	}
	return size
}

// truncations are made in turn until a status fits. After the last, any does.
var truncations = []func(*pb.Error){
	func(m *pb.Error) { shorten(m, 1024, 16, 200) },
	func(m *pb.Error) {
		if rpc := m.JsonRpc; rpc != nil {
			m.JsonRpc = &pb.JsonRpcError{Code: rpc.Code, Message: rpc.Message, ProtocolVersion: rpc.ProtocolVersion}
		}
	},
	func(m *pb.Error) { shorten(m, 400, 4, 100) },
	func(m *pb.Error) { m.ToolResult, m.Cursor = nil, nil },
}

// shorten bounds the messages, the number of violations and suggestions, and every other text.
func shorten(m *pb.Error, messageBytes, items, textBytes int) {
	if len(m.LoginUrl)+len(m.Challenge) > 2*messageBytes { // neither is of use in part
		m.LoginUrl, m.Challenge = "", ""
	}
	m.Message, m.Server = clip.Text(m.Message, messageBytes), clip.Text(m.Server, textBytes)
	if rpc := m.JsonRpc; rpc != nil {
		rpc.Message, rpc.ProtocolVersion = clip.Text(rpc.Message, messageBytes), clip.Text(rpc.ProtocolVersion, textBytes)
	}
	m.Violations, m.Suggestions = m.Violations[:min(items, len(m.Violations))], m.Suggestions[:min(items, len(m.Suggestions))]
	for _, v := range m.Violations {
		v.Field, v.Description = clip.Text(v.Field, textBytes), clip.Text(v.Description, textBytes)
	}
	for i, name := range m.Suggestions {
		m.Suggestions[i] = clip.Text(name, textBytes)
	}
}

// plainReasons reads the code of a status that has no Error detail. Any other
// code is the server's own error.
var plainReasons = map[codes.Code]core.Reason{
	codes.Canceled:          core.Cancelled,
	codes.InvalidArgument:   core.InvalidRequest,
	codes.OutOfRange:        core.InvalidRequest,
	codes.DeadlineExceeded:  core.DeadlineExceeded,
	codes.NotFound:          core.ResourceNotFound,
	codes.PermissionDenied:  core.PermissionDenied,
	codes.ResourceExhausted: core.ServerBusy,
	codes.Unimplemented:     core.Unsupported,
	codes.Unavailable:       core.ServerUnavailable,
	codes.Unauthenticated:   core.Unauthenticated,
}

// FromStatus is the inverse of [ToStatus], and nil for nil. A status with no
// Error detail is read by its code, and may have run unless that code is a refusal.
// Gone connections are UNAVAILABLE too, so that code alone does not make a retry safe.
func FromStatus(err error) *core.Error {
	var whole *core.Error
	if errors.As(err, &whole) {
		return whole
	}
	s, isStatus := status.FromError(err)
	if !isStatus || err == nil {
		return core.AsError(err)
	}
	return read(s, Detail(err))
}

// FromStream reads the Error that is a stream's last message, and the status that follows it.
func FromStream(last *pb.Error, end error) *core.Error {
	if s, isStatus := status.FromError(end); isStatus && end != nil && s.Code() != codes.Canceled {
		return read(s, last)
	}
	return FromProto(last) // the status never came
}

// read prefers m, which may be nil, and falls back on the code for a reason that is not known here.
func read(s *status.Status, m *pb.Error) *core.Error {
	e := &core.Error{Reason: cmp.Or(plainReasons[s.Code()], core.ServerError), Message: cmp.Or(s.Message(), s.Code().String())}
	switch s.Code() {
	case codes.InvalidArgument, codes.NotFound, codes.PermissionDenied, codes.Unimplemented, codes.Unauthenticated:
	default:
		e.MayHaveRun = true
	}
	if m != nil {
		plain := e
		e = FromProto(m)
		e.Message = cmp.Or(e.Message, plain.Message)
		if !hasReason(m) && e.RPC == nil {
			e.Reason = plain.Reason
		}
	}
	for _, detail := range s.Details() {
		if retry, ok := detail.(*errdetails.RetryInfo); ok && e.RetryAfter == 0 {
			e.RetryAfter = retry.GetRetryDelay().AsDuration()
		}
	}
	return e
}

// Detail returns the Error among a status's details, or nil.
func Detail(err error) *pb.Error {
	for _, detail := range status.Convert(err).Details() {
		if m, ok := detail.(*pb.Error); ok {
			return m
		}
	}
	return nil
}
