package toolproto

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/pbwire"
)

// The fields of CallOptions. Those from 5 are numbered as in mcpgrpc.v1.CallToolRequest.
const (
	failNumber    protowire.Number = 1
	taskIDNumber  protowire.Number = 2
	answersNumber protowire.Number = 5
	stateNumber   protowire.Number = 6
	abandonNumber protowire.Number = 7
	contextNumber protowire.Number = 100
)

// Options are a request's call_options.
type Options struct {
	// ErrorAsResponse says that fail_on_tool_error is set, and false.
	ErrorAsResponse bool
	TaskID          string
	// Call is the rest, as the wire bytes of a CallToolRequest.
	Call []byte
}

// ReadOptions returns the options in a request's wire bytes. They are the same for every tool.
func ReadOptions(wire []byte) (o Options, err error) {
	for len(wire) > 0 {
		whole, size := pbwire.Next(wire)
		if size < 0 {
			break // which Arguments reports
		}
		if wire = wire[size:]; whole.Number != optionsNumber {
			continue
		}
		for rest := whole.Bytes; len(rest) > 0 || whole.Type != protowire.BytesType; {
			t, n := pbwire.Next(rest)
			switch {
			case n > 0 && t.Number == failNumber && t.Type == protowire.VarintType:
				o.ErrorAsResponse = t.Scalar() == 0
			case n > 0 && t.Number == taskIDNumber && t.Type == protowire.BytesType:
				o.TaskID = string(t.Bytes)
			case n > 0 && (t.Number == answersNumber || t.Number == stateNumber || t.Number == abandonNumber || t.Number == contextNumber):
				o.Call = append(o.Call, rest[:n]...)
			default:
				return Options{}, core.Errorf(core.SchemaMismatch, "field number 1 is not call_options as this bridge has them; generate the client again")
			}
			rest = rest[n:]
		}
	}
	return o, nil
}

// AppendInputRequired appends the wire bytes of an InputRequired to a response.
func AppendInputRequired(dst, wire []byte) []byte {
	return pbwire.AppendBytes(dst, inputRequiredNumber, wire)
}

// AppendTask appends the wire bytes of a Task to a response.
func AppendTask(dst, wire []byte) []byte { return pbwire.AppendBytes(dst, taskNumber, wire) }

// ResponseEvent returns the event that holds a response. Every other event has the wire bytes of
// a CallToolStreamResponse.
func ResponseEvent(response []byte) []byte { return pbwire.AppendBytes(nil, responseNumber, response) }
