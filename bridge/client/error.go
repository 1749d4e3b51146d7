package client

import (
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/protoadapt"

	mcpgrpcv1 "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

// ErrorOf returns what the bridge says about a failed request: its reason, whether it may have
// run, and more. It is nil for an error that is not the bridge's, such as a failure to connect.
func ErrorOf(err error) *mcpgrpcv1.Error {
	for _, detail := range status.Convert(err).Details() {
		if e, ok := detail.(*mcpgrpcv1.Error); ok {
			return e
		}
	}
	return nil
}

// statusError returns a status for e, which keeps those of others that are of another type.
func statusError(code codes.Code, e *mcpgrpcv1.Error, others []any) error {
	details := []protoadapt.MessageV1{e}
	for _, other := range others {
		_, replaced := other.(*mcpgrpcv1.Error)
		if m, ok := other.(protoadapt.MessageV1); ok && !replaced {
			details = append(details, m)
		}
	}
	detailed, err := status.New(code, e.GetMessage()).WithDetails(details...)
	if err != nil {
		return status.Error(code, e.GetMessage())
	}
	return detailed.Err()
}
