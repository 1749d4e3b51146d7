// Package methodtool maps the methods of a gRPC service to MCP tools: their names and schemas,
// arguments to requests, and responses to structured content. Values are in protobuf's JSON
// form, but for bytes.
package methodtool

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/clip"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/descriptors"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// Bounds of a tool. The sizes hold whether a KB has 1,000 bytes or 1,024.
const (
	maxInputBytes  = 16_000
	maxOutputBytes = 32_000
	// maxToolComment leaves room for our own sentence within the 1,024 characters that some hosts take.
	maxToolComment = 800
)

// A stream of responses is read until the first of these, unless the arguments say otherwise.
// Many hosts give up on a call after a minute.
const (
	defaultResponses = 1000
	mostResponses    = 100_000
	defaultWait      = 30 * time.Second
	longestWait      = 24 * time.Hour
)

// Members of arguments and results that are no field of a message.
const (
	MaxResponses = "_maxResponses"
	MaxSeconds   = "_maxSeconds"
	Responses    = "responses"
	Truncated    = "truncated"
	requests     = "requests"
	// wrapped holds a request or response whose JSON form need not be an object.
	wrapped = "value"
)

const (
	operationType = "google.longrunning.Operation"
	anyType       = "google.protobuf.Any"
)

// Tool is one method as a tool.
type Tool struct {
	Name   string
	Method protoreflect.MethodDescriptor
	// LongRunning says that the method returns an operation, whose response is the tool's result.
	LongRunning bool
	// Result is the type of a result. For an operation that does not declare one, it is Any.
	Result protoreflect.MessageDescriptor
	// Path is the method's, in a request.
	Path string

	options Options
	routing []routingParameter
}

// Options are what the config says of a mapping.
type Options struct {
	// Base64 makes bytes a string of base64, as protobuf's JSON has them.
	Base64 bool
	// Missing, if set, is asked for the response of an operation if the set lacks that type.
	Missing descriptors.Fetcher
}

// Map returns the methods as tools, and their definitions as a JSON array. Problems name each
// method that had to be left out.
func Map(set *descriptors.Set, methods []protoreflect.MethodDescriptor, opts Options) (tools map[string]*Tool, list rawjson.Value, problems []string) {
	m := &mapper{
		Options: opts, set: set, templates: map[templateKey]*template{},
		options: map[protoreflect.Descriptor]rawjson.Value{}, comments: map[protoreflect.Descriptor]string{},
	}
	all := make([]*Tool, len(methods))
	var roots []protoreflect.MessageDescriptor
	for i, name := range names(methods) {
		all[i] = m.tool(name, methods[i])
		roots = append(roots, methods[i].Input(), methods[i].Output(), all[i].Result)
	}
	faults := faultsOf(roots)
	tools = make(map[string]*Tool, len(all))
	var definitions []rawjson.Value
	for _, t := range all {
		if fault := cmp.Or(faults[t.Method.Input()], faults[t.Method.Output()], faults[t.Result]); fault != "" {
			problems = append(problems, fmt.Sprintf("%s is left out: %s", descriptors.MethodName(t.Method), fault))
			continue
		}
		tools[t.Name] = t
		definitions = append(definitions, m.definition(t))
	}
	return tools, rawjson.Array(definitions...), problems
}

// mapper maps each type once, however many methods reach it.
type mapper struct {
	Options
	set *descriptors.Set
	// service is that of the method which is being mapped. Types and uses are its own.
	service protoreflect.ServiceDescriptor
	types   descriptors.Resolver
	uses    map[protoreflect.Descriptor]uint

	templates map[templateKey]*template
	options   map[protoreflect.Descriptor]rawjson.Value
	comments  map[protoreflect.Descriptor]string
}

func (m *mapper) begin(method protoreflect.MethodDescriptor) {
	if service := method.Parent().(protoreflect.ServiceDescriptor); service != m.service {
		m.service, m.types, m.uses = service, m.set.Resolver(service), usesOf(service)
		m.types.Missing = m.Missing
	}
}

func (m *mapper) tool(name string, method protoreflect.MethodDescriptor) *Tool {
	m.begin(method)
	t := &Tool{Name: name, Method: method, Result: method.Output(), Path: "/" + descriptors.MethodName(method), options: m.Options}
	t.routing = routingOf(method, m.optionsOf(method))
	if t.Result.FullName() != operationType || method.IsStreamingServer() || method.Parent().FullName() == operationType+"s" {
		return t
	}
	response := t.Result.Fields().ByName("response")
	if response == nil || response.Message() == nil {
		return t
	}
	t.LongRunning, t.Result = true, response.Message()
	declared := m.optionsOf(method).Get("[google.longrunning.operation_info]", "responseType").Text()
	for _, name := range []string{string(method.ParentFile().Package()) + "." + declared, strings.TrimPrefix(declared, ".")} {
		if found, err := m.types.FindMessageByURL(name); err == nil {
			t.Result = found.Descriptor()
			break
		}
	}
	return t
}

func (m *mapper) definition(t *Tool) rawjson.Value {
	m.begin(t.Method)
	options := m.optionsOf(t.Method)
	description := m.comment(t.Method, maxToolComment)
	if description == "" {
		description = clip.Text(m.describe(t), maxToolComment)
	}
	if options.Get("deprecated").IsTrue() {
		description = "Deprecated. " + description
	}
	switch {
	case t.Method.IsStreamingServer():
		description += fmt.Sprintf("\nReturns the responses of a stream, which is read until it ends, or until %s or %s.", MaxResponses, MaxSeconds)
	case t.LongRunning:
		description += "\nStarts a long-running operation, and returns its response."
	}
	var annotations rawjson.Object
	switch level := options.Get("idempotencyLevel"); {
	case level.Is("NO_SIDE_EFFECTS"), level == nil && options.Get(httpOption, "get") != nil:
		annotations = rawjson.Object{rawjson.M("readOnlyHint", rawjson.True), rawjson.M("idempotentHint", rawjson.True)}
	case level.Is("IDEMPOTENT"):
		annotations = rawjson.Object{rawjson.M("idempotentHint", rawjson.True)}
	}
	return rawjson.Obj(
		rawjson.M("name", rawjson.String(t.Name)),
		rawjson.M("title", rawjson.String(descriptors.MethodName(t.Method))), // by which a rule may deny it
		rawjson.M("description", rawjson.String(description)),
		rawjson.M("inputSchema", m.inputSchema(t)),
		rawjson.M("outputSchema", m.outputSchema(t)),
		rawjson.M("annotations", annotations.OrNil()))
}

var (
	streamBounds = fmt.Sprintf(`%q:{"type":"integer","minimum":1,"maximum":%d,"description":"Stop after this many responses. Default %d."},`+
		`%q:{"type":"number","exclusiveMinimum":0,"maximum":%.0f,"description":"Stop after this many seconds. Default %.0f."}`,
		MaxResponses, mostResponses, defaultResponses, MaxSeconds, longestWait.Seconds(), defaultWait.Seconds())
	truncatedSchema = fmt.Sprintf(`%q:{"type":"string","description":"Why reading stopped before the stream ended. Absent if the stream ended."}`, Truncated)
)

func (m *mapper) inputSchema(t *Tool) rawjson.Value {
	top := root{message: t.Method.Input(), list: t.Method.IsStreamingClient()}
	if t.Method.IsStreamingServer() {
		top.extra = streamBounds
	}
	if top.list {
		top.member = requests
	} else if isWrapped(top.message) {
		top.member = wrapped
	}
	return m.schema(top, input, maxInputBytes)
}

func (m *mapper) outputSchema(t *Tool) rawjson.Value {
	top := root{message: t.Result, list: t.Method.IsStreamingServer()}
	if top.list {
		top.member, top.extra = Responses, truncatedSchema
	} else if isWrapped(top.message) {
		top.member = wrapped
	}
	return m.schema(top, output, maxOutputBytes)
}

// faultsOf says, for each message that the roots reach, why it has no JSON form. It visits each once.
func faultsOf(roots []protoreflect.MessageDescriptor) map[protoreflect.Descriptor]string {
	faults, users := map[protoreflect.Descriptor]string{}, map[protoreflect.Descriptor][]protoreflect.Descriptor{}
	var faulty []protoreflect.Descriptor
	for queue := roots; len(queue) > 0; queue = queue[1:] {
		message := queue[0]
		if _, seen := faults[message]; seen {
			continue
		}
		if faults[message] = faultOf(message); faults[message] != "" {
			faulty = append(faulty, message)
		}
		for field := range fieldsOf(message) {
			if used := field.Message(); used != nil {
				users[used] = append(users[used], message)
				queue = append(queue, used)
			}
		}
	}
	for ; len(faulty) > 0; faulty = faulty[1:] {
		for _, user := range users[faulty[0]] {
			if faults[user] == "" {
				faults[user], faulty = faults[faulty[0]], append(faulty, user)
			}
		}
	}
	return faults
}

func faultOf(message protoreflect.MessageDescriptor) string {
	const undefined = "the descriptors do not define %s"
	if message.IsPlaceholder() {
		return fmt.Sprintf(undefined, message.FullName())
	}
	for field := range fieldsOf(message) {
		switch name := field.JSONName(); {
		case field.Enum() != nil && field.Enum().IsPlaceholder():
			return fmt.Sprintf(undefined, field.Enum().FullName())
		case message.Fields().ByJSONName(name) != field:
			return fmt.Sprintf("two fields of %s have the JSON name %q", message.FullName(), name)
		case name == MaxResponses, name == MaxSeconds:
			return fmt.Sprintf("%s has the JSON name %q, which the bridge uses", field.FullName(), name)
		}
	}
	return ""
}
