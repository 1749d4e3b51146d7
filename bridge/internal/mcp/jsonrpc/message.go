// Package jsonrpc reads and writes the envelope of JSON-RPC 2.0 messages, and
// frames them as lines.
package jsonrpc

import (
	"errors"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// ErrNotMessage reports valid JSON that is no JSON-RPC message.
var ErrNotMessage = errors.New("not a JSON-RPC message")

// Message is a request (ID and Method), a notification (Method alone) or a response
// (Result or Error).
type Message struct {
	// ID is a string or a number as it was written, or nil.
	ID     rawjson.Value
	Method string
	Params rawjson.Object
	Result rawjson.Object
	Error  rawjson.Value
}

// IsRequest reports whether m asks for a response.
func (m *Message) IsRequest() bool { return m.Method != "" && m.ID != nil }

// IsResponse reports whether m answers a request.
func (m *Message) IsResponse() bool { return m.Method == "" }

// Parse reads one message leniently: "jsonrpc" may be missing, and null stands for a
// member that is not set. With an error the message still has its ID and Method, if
// they could be read.
func Parse(v rawjson.Value) (*Message, error) {
	m := new(Message)
	if !v.IsObject() {
		return m, ErrNotMessage
	}
	var params, result part
	s := rawjson.Scan(v)
	for s.Take(); s.More(); {
		switch name := s.Take(); {
		case name.Is("result"):
			result = takePart(&s)
		case s.Peek() == 'n':
			s.Take()
		case name.Is("id"):
			m.ID = s.TakeWhole()
		case name.Is("method"):
			m.Method = s.TakeWhole().Text()
		case name.Is("params"):
			params = takePart(&s)
		case name.Is("error"):
			m.Error = s.TakeWhole()
		default:
			s.TakeWhole()
		}
	}
	switch {
	case m.ID != nil && !m.ID.IsString() && !m.ID.IsNumber():
		m.ID = nil
		return m, errors.New("a JSON-RPC id must be a string or a number")
	case m.Method != "":
		if m.Params = params.object; params.other != nil {
			return m, errors.New("params must be an object")
		}
	case m.Error != nil:
	case m.ID == nil, result.object == nil && result.other == nil:
		return m, ErrNotMessage
	case result.object != nil:
		m.Result = result.object
	case result.other.Stated():
		return m, errors.New("a result must be an object")
	default:
		m.Result = rawjson.Object{}
	}
	return m, nil
}

// part is a member that should be an object. It is split as it is passed, since it may be large.
type part struct {
	object rawjson.Object
	other  rawjson.Value
}

func takePart(s *rawjson.Scanner) part {
	if s.Peek() == '{' {
		return part{object: s.TakeObject()}
	}
	return part{other: s.TakeWhole()}
}

// Size returns about how many bytes m takes as text.
func (m *Message) Size() int {
	const envelope = 64
	return envelope + len(m.ID) + len(m.Method) + m.Params.Size() + m.Result.Size() + len(m.Error)
}

// JSON returns m as text.
func (m *Message) JSON() rawjson.Value { return m.AppendTo(make([]byte, 0, m.Size())) }

// AppendTo appends m to dst as one line of text, with no line break.
func (m *Message) AppendTo(dst []byte) []byte {
	dst = append(dst, `{"jsonrpc":"2.0"`...)
	if m.ID != nil {
		dst = append(append(dst, `,"id":`...), m.ID...)
	}
	switch {
	case m.Method != "":
		dst = rawjson.AppendString(append(dst, `,"method":`...), m.Method)
		if m.Params != nil {
			dst = m.Params.AppendTo(append(dst, `,"params":`...))
		}
	case m.Error != nil:
		dst = append(append(dst, `,"error":`...), m.Error...)
	default:
		dst = m.Result.AppendTo(append(dst, `,"result":`...))
	}
	return append(dst, '}')
}
