package mcpproto

import (
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

// This file has what the messages of skills and events need beyond a field for each member.

const dynamic = "dynamic"

func (r Reader) skill(o rawjson.Object, m *pb.Skill) {
	if m.Dynamic = o.Get("resources").Is(dynamic); m.Dynamic {
		o = o.Without("resources")
	}
	r.members(o, m)
}

func writeSkill(m *pb.Skill) (rawjson.Object, *FieldError) {
	o, err := writeMembers(m)
	switch {
	case err != nil || !m.GetDynamic():
		return o, err
	case len(m.GetResources()) > 0:
		return nil, problem("must not be set together with resources").in("dynamic")
	}
	return o.With("resources", rawjson.String(dynamic)), nil
}

func (r Reader) subscribe(o rawjson.Object, m *pb.SubscribeEventsRequest) {
	ttl := o.Get("ttlMs")
	m.NoExpiry = ttl != nil && !ttl.Stated()
	r.withArguments(o, m)
}

func writeSubscribe(m *pb.SubscribeEventsRequest) (rawjson.Object, *FieldError) {
	o, err := writeMembers(m)
	switch {
	case err != nil || !m.GetNoExpiry():
		return o, err
	case m.GetTtl() != nil:
		return nil, problem("must not be set together with ttl").in("noExpiry")
	}
	return o.With("ttlMs", rawjson.Null), nil
}

// eventNotes gives the notification for each kind of message on a stream of events.
var eventNotes = map[protoreflect.Name]string{
	"active": mcp.NoteEventsActive, "gap": mcp.NoteEventsActive, "event": mcp.NoteEvent, "heartbeat": mcp.NoteEventsHeartbeat,
	"interruption": mcp.NoteEventsError, "terminated": mcp.NoteEventsTerminated,
}

// StreamEvent returns the message for a notification of events/stream, with the cursor that
// the notification has. It is nil for any other notification.
func (r Reader) StreamEvent(n core.Notification) *pb.StreamEventsResponse {
	var kind protoreflect.Name
	switch n.Method {
	case mcp.NoteEvent:
		event := new(pb.Event)
		r.Read(n.Params, event)
		return &pb.StreamEventsResponse{Kind: &pb.StreamEventsResponse_Event{Event: event}, Cursor: event.Cursor}
	case mcp.NoteEventsActive:
		if kind = "active"; n.Params.Get("truncated").IsTrue() {
			kind = "gap"
		}
	case mcp.NoteEventsHeartbeat:
		kind = "heartbeat"
	case mcp.NoteEventsError:
		kind = "interruption"
	case mcp.NoteEventsTerminated:
		kind = "terminated"
	default:
		return nil
	}
	m := new(pb.StreamEventsResponse)
	r.Read(n.Params, mutable(m, kind))
	if cursor := n.Params.Get("cursor"); cursor.IsString() {
		m.Cursor = new(cursor.Text())
	}
	return m
}

// FromStreamEvent is the inverse of [Reader.StreamEvent]. The method is "" if m is no notification.
func FromStreamEvent(m *pb.StreamEventsResponse) (n core.Notification, err error) {
	fd := variantField(m.ProtoReflect())
	if fd == nil || eventNotes[fd.Name()] == "" {
		return n, nil
	}
	n.Method = eventNotes[fd.Name()]
	if n.Params, err = Write(Variant(m)); err != nil {
		return n, err
	}
	if m.GetGap() != nil {
		n.Params = n.Params.With("truncated", rawjson.True)
	}
	if n.Method == mcp.NoteEventsActive && n.Params.Get("heartbeatMs") == nil {
		const usual = 30_000
		n.Params = n.Params.With("heartbeatMs", rawjson.Int(usual)) // MCP requires it
	}
	if _, hasCursor := Variant(m).(interface{ GetCursor() string }); hasCursor && m.Cursor != nil && n.Params.Get("cursor") == nil {
		n.Params = n.Params.With("cursor", rawjson.String(m.GetCursor()))
	}
	return n, nil
}
