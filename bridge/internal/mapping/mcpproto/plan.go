// Package mcpproto converts between MCP's JSON and the contract's messages.
//
// Most messages have a field for each member of a JSON object, and convert
// by reflection, from their descriptors and the tables in this file. Unions, forms and the
// hot path of a tool call have code of their own.
//
// Reading never fails: what does not fit a field goes to extra, and what a field
// holds only in part is repeated in exact_json. Writing fails only on a message
// that has no JSON, such as one with NaN in it.
package mcpproto

import (
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// memberNames gives the member of each field whose JSON name is not that member's,
// by "Message.field" or for every message by "field". A field with "" is no member:
// it is the bridge's own, or has code of its own.
var memberNames = map[string]string{
	"meta":          "_meta",
	"context":       "_meta",
	"ttl":           "ttlMs",
	"poll_interval": "pollIntervalMs",
	"idle_timeout":  "idleTimeoutMs",
	"max_age":       "maxAgeMs",
	"next_poll":     "nextPollMs",
	"dialect":       "$schema",

	"CompleteRequest.completion_context": "context",
	"heartbeat_interval":                 "heartbeatMs",
	"DeliveryStatus.retry_after":         "retryAfterMs",
	"SamplingCapability.context":         "context",
	"RequestContext.capabilities":        mcp.MetaCapabilities,
	"RequestContext.client_info":         mcp.MetaClientInfo,
	"RequestContext.log_level":           mcp.MetaLogLevel,
	"Server.server_info":                 "serverInfo",
	"WatchToolsRequest.revision":         "revision",

	"extra": "", "exact_json": "", "server": "", "server_info": "", "revision": "", "missing_servers": "",
	"abandon": "", "content_is_list": "", "mode_omitted": "", "enum_names": "", "options": "", "fields": "",
	"RequestContext.meta": "", "RequestContext.roots": "", "RequestContext.json_only": "", "RequestContext.validate_arguments": "",
	"RequestContext.merged": "", "RequestContext.progress": "",
	"ElicitRequest.form": "", "ElicitRequest.url": "", "JsonRpcError.protocol_version": "",
	"Skill.dynamic": "", "SubscribeEventsRequest.no_expiry": "", "StreamEventsRequest.push_only": "",
	"WatchSessionRequest.session_id": "", "CloseSessionRequest.session_id": "",
}

// requiredMembers gives what is written for a required list or message that is
// unset. A required scalar needs no entry: it is a field without presence.
var requiredMembers = map[string]rawjson.Value{
	"CallToolResult.content":                           rawjson.EmptyArray,
	"Completion.values":                                rawjson.EmptyArray,
	"CreateMessageRequest.messages":                    rawjson.EmptyArray,
	"CreateMessageResult.content":                      rawjson.EmptyArray,
	"DiscoverResponse.supported_versions":              rawjson.EmptyArray,
	"GetPromptResult.messages":                         rawjson.EmptyArray,
	"EventType.delivery":                               rawjson.EmptyArray,
	"ListEventsResponse.events":                        rawjson.EmptyArray,
	"ListPromptsResponse.prompts":                      rawjson.EmptyArray,
	"ListResourceTemplatesResponse.resource_templates": rawjson.EmptyArray,
	"ListResourcesResponse.resources":                  rawjson.EmptyArray,
	"ListRootsResult.roots":                            rawjson.EmptyArray,
	"ListSkillsResponse.skills":                        rawjson.EmptyArray,
	"PollEventsResponse.events":                        rawjson.EmptyArray,
	"ReadDirectoryResponse.resources":                  rawjson.EmptyArray,
	"Skill.resources":                                  rawjson.EmptyArray,
	"ListToolsResponse.tools":                          rawjson.EmptyArray,
	"ReadResourceResult.contents":                      rawjson.EmptyArray,
	"SamplingMessage.content":                          rawjson.EmptyArray,
	"ToolResultContent.content":                        rawjson.EmptyArray,
	"DiscoverResponse.capabilities":                    rawjson.EmptyObject,
	"Event.data":                                       rawjson.EmptyObject,
	"ListenRequest.notifications":                      rawjson.EmptyObject,
	"ToolUseContent.input":                             rawjson.EmptyObject,
	"UpdateTaskRequest.input_responses":                rawjson.EmptyObject,
	"LogMessage.data":                                  rawjson.Null,
	"SubscribeEventsResponse.refresh_before":           rawjson.Null,
	"Task.ttl":                                         rawjson.Null,
	"Tool.input_schema":                                anyObject,
	"EventType.input_schema":                           anyObject,
	"EventType.payload_schema":                         anyObject,
	"WebhookDelivery.mode":                             rawjson.String("webhook"),
}

var anyObject = rawjson.Value(`{"type":"object"}`)

// enumSpellings holds the enum values that MCP does not spell as their name in lower case.
var enumSpellings = map[protoreflect.Name]string{
	"INCLUDE_CONTEXT_THIS_SERVER": "thisServer",
	"INCLUDE_CONTEXT_ALL_SERVERS": "allServers",
	"STRING_FORMAT_DATE_TIME":     "date-time",
}

// ownMessages are the bridge's own: MCP has no JSON for them.
var ownMessages = []protoreflect.Name{
	"Answer", "AnswerRefused", "CallToolInteractiveRequest", "CallToolInteractiveResponse", "CallToolStreamResponse",
	"Activity", "CancelActivityRequest", "CancelActivityResponse", "ListActivityRequest", "ListActivityResponse",
	"GetIssuerRequest", "GetIssuerResponse", "ListUsersRequest", "ListUsersResponse", "RevokeUserRequest", "RevokeUserResponse", "SignIn", "User",
	"AfterCallRequest", "AfterCallResponse", "BeforeCallRequest", "BeforeCallResponse", "HookCall",
	"CloseSessionRequest", "CloseSessionResponse", "CreateSessionRequest", "CreateSessionResponse", "Error", "Frame",
	"GetPromptStreamResponse", "GetTaskResponse", "GetToolRequest", "GetToolResponse", "ListServersRequest",
	"ListServersResponse", "ListenResponse", "MissingServer", "Question", "QuestionWithdrawn",
	"ReadResourceStreamResponse", "Server", "StreamEventsResponse", "ToolName", "Violation", "WatchSessionRequest", "WatchSessionResponse",
	"WatchTaskRequest", "WatchTaskResponse", "WatchToolsRequest", "WatchToolsResponse",
	// These are parts of a JSON object, and convert only inside their parent.
	"BooleanField", "ElicitUrl", "MultiSelectField", "NumberField", "SelectOption", "SingleSelectField", "StringField",
}

// HasJSON reports whether a message stands for a JSON object of MCP.
func HasJSON(md protoreflect.MessageDescriptor) bool {
	return md.ParentFile().Package() == "mcpgrpc.v1" && !slices.Contains(ownMessages, md.Name())
}

// member ties a field to a JSON member.
type member struct {
	name  string
	field protoreflect.FieldDescriptor
	// twin is the field with the same value as JSON text, if there is one.
	twin protoreflect.FieldDescriptor
	// unset is what to write when the field is not set; nil leaves the member out.
	unset rawjson.Value
}

// plan is how one kind of message converts.
type plan struct {
	members []*member
	byName  map[string]*member
	// extra and exact are nil in the bridge's own messages, which have no unknown members.
	extra, exact protoreflect.FieldDescriptor
	// serverInfo is set for a result, which takes it out of _meta.
	serverInfo protoreflect.FieldDescriptor
}

var plans sync.Map // protoreflect.MessageDescriptor to *plan; bounded by the contract

func planOf(md protoreflect.MessageDescriptor) *plan {
	if p, ok := plans.Load(md); ok {
		return p.(*plan)
	}
	fields := md.Fields()
	p := &plan{byName: map[string]*member{}, extra: fields.ByName("extra"), exact: fields.ByName("exact_json")}
	if md.Name() == "RequestContext" {
		p.extra = fields.ByName("meta")
	}
	for i := range fields.Len() {
		fd := fields.Get(i)
		name := memberName(fd)
		if name == "" {
			if fd.Name() == "server_info" {
				p.serverInfo = fd
			}
			continue
		}
		m := &member{name: name, field: fd, twin: fields.ByName(fd.Name() + "_json"), unset: unsetValue(fd)}
		p.members, p.byName[name] = append(p.members, m), m
	}
	plans.Store(md, p)
	return p
}

func key(fd protoreflect.FieldDescriptor) string {
	return string(fd.Parent().Name()) + "." + string(fd.Name())
}

func memberName(fd protoreflect.FieldDescriptor) string {
	for _, key := range []string{key(fd), string(fd.Name())} {
		if name, ok := memberNames[key]; ok {
			return name
		}
	}
	if strings.HasSuffix(string(fd.Name()), "_json") {
		return ""
	}
	return fd.JSONName()
}

func unsetValue(fd protoreflect.FieldDescriptor) rawjson.Value {
	switch {
	case fd.HasPresence(), fd.Cardinality() == protoreflect.Repeated, fd.Enum() != nil:
		return requiredMembers[key(fd)]
	case fd.Kind() == protoreflect.StringKind, fd.Kind() == protoreflect.BytesKind:
		return rawjson.String("")
	}
	return rawjson.Int(0)
}

// spelling returns how MCP writes an enum value.
func spelling(value protoreflect.EnumValueDescriptor) string {
	if s, ok := enumSpellings[value.Name()]; ok {
		return s
	}
	zero := value.Parent().(protoreflect.EnumDescriptor).Values().Get(0).Name()
	return strings.ToLower(string(value.Name()[len(zero)-len("UNSPECIFIED"):]))
}
