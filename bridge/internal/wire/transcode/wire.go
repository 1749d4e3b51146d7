package transcode

import (
	"fmt"
	"strconv"
	"strings"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/clip"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/pbwire"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/suggest"
)

const (
	// MaxViolations bounds the faults that are reported of one message.
	MaxViolations = 16
	// maxQuoted bounds a name or value that a fault repeats, and maxChoices its list of names.
	maxQuoted, maxChoices = 120, 1000
)

// ToWire returns the wire bytes of a message, or what is wrong with its JSON. The paths of
// violations start with root.
func (c Codec) ToWire(message protoreflect.MessageDescriptor, text rawjson.Value, root string) ([]byte, []core.Violation) {
	w := wireWriters.Get().(*wireWriter)
	w.Codec, w.root = c, root
	w.out = make([]byte, 0, len(text))
	w.in = rawjson.Scan(text)
	w.message(message)
	out, violations := w.out, w.violations
	clear(w.path[:cap(w.path)]) // their names are parts of text
	clear(w.given[:cap(w.given)])
	*w = wireWriter{path: w.path[:0], given: w.given[:0]}
	wireWriters.Put(w)
	if violations != nil {
		return nil, violations
	}
	return out, nil
}

var wireWriters = sync.Pool{New: func() any { return new(wireWriter) }}

// wireWriter reads JSON that is known to be valid. Each of its methods takes one whole value, right or wrong.
type wireWriter struct {
	Codec
	in  rawjson.Scanner
	out []byte

	root string
	path []step
	// given is a stack that has, for each field and oneof of a message, the name that it came under.
	given      []string
	violations []core.Violation
}

// step is an element's index, or if that is negative a member's name.
type step struct {
	name  string
	index int
}

// enter takes the bracket that opens an object or array. If the value is another, it takes that and reports false.
func (w *wireWriter) enter(bracket byte, expected string) bool {
	if w.in.Peek() != bracket {
		w.skip("must be %s", expected)
		return false
	}
	w.in.Take()
	return true
}

// nameOf returns the text of a member's name, without a copy.
func nameOf(quoted rawjson.Value) string { return rawjson.Value(quoted.Bytes()).View() }

func (w *wireWriter) push(s step) { w.path = append(w.path, s) }
func (w *wireWriter) pop()        { w.path = w.path[:len(w.path)-1] }
func (w *wireWriter) full() bool  { return len(w.violations) == MaxViolations }

func (w *wireWriter) fault(format string, args ...any) {
	if w.full() {
		return
	}
	path := w.root
	for _, s := range w.path {
		if s.index < 0 {
			path += "." + clip.Text(s.name, maxQuoted)
		} else {
			path += "[" + strconv.Itoa(s.index) + "]"
		}
	}
	w.violations = append(w.violations, core.Violation{Field: strings.TrimPrefix(path, "."), Description: fmt.Sprintf(format, args...)})
}

// faultOf is the fault of a member that is not being read.
func (w *wireWriter) faultOf(name, description string) {
	w.push(member(name))
	w.fault("%s", description)
	w.pop()
}

// skip is the fault of the next value.
func (w *wireWriter) skip(format string, args ...any) {
	w.fault(format, args...)
	w.in.TakeWhole()
}

func member(name string) step { return step{name: name, index: -1} }

// choices ends a fault with the names that are near a wrong one, or else with all of them.
func (w *wireWriter) choices(wrong string, count int, name func(int) string) string {
	if w.full() || count == 0 {
		return ""
	}
	names := make([]string, count)
	for i := range names {
		names[i] = name(i)
	}
	if near := suggest.Near(wrong, names); len(near) > 0 {
		return suggest.Hint(near)
	}
	return ", which has " + clip.Text(strings.Join(names, ", "), maxChoices)
}

// open starts a field that has a length, which [wireWriter.close] writes.
func (w *wireWriter) open(number protowire.Number) (start int) {
	w.out, start = pbwire.Open(w.out, number)
	return start
}

func (w *wireWriter) close(start int) { w.out = pbwire.Close(w.out, start) }

func (w *wireWriter) message(message protoreflect.MessageDescriptor) {
	if known := wellKnown[message.FullName()]; known != nil {
		w.wellKnown(known)
	} else if w.enter('{', "an object") {
		w.members(message, false)
	}
}

// members takes the rest of an object. In an Any, "@type" has been read.
func (w *wireWriter) members(message protoreflect.MessageDescriptor, inAny bool) {
	base, fields := len(w.given), message.Fields()
	w.given = append(w.given, make([]string, fields.Len()+message.Oneofs().Len())...)
	var extensions map[protoreflect.FullName]bool
	for w.in.More() {
		name := nameOf(w.in.Take())
		field := w.fieldNamed(message, name)
		w.push(member(name))
		switch {
		case inAny && name == "@type":
			inAny = false
			w.in.TakeWhole()
		case field == nil:
			jsonName := func(i int) string { return fields.Get(i).JSONName() }
			w.skip("is not a field of %s%s", message.FullName(), w.choices(name, fields.Len(), jsonName))
		case field.IsExtension() && extensions[field.FullName()]:
			w.skip("is given twice; keep one")
		case field.IsExtension():
			if extensions == nil {
				extensions = map[protoreflect.FullName]bool{}
			}
			extensions[field.FullName()] = true
			if !w.takeNull(field) {
				w.field(field)
			}
		default:
			w.member(field, name, base, base+fields.Len())
		}
		w.pop()
	}
	required := message.RequiredNumbers()
	for i := range required.Len() {
		if field := fields.ByNumber(required.Get(i)); w.given[base+field.Index()] == "" {
			w.faultOf(field.JSONName(), "is required")
		}
	}
	w.given = w.given[:base]
}

// member takes a field, unless it or its oneof has been given. Those of its message begin at fields and oneofs in w.given.
func (w *wireWriter) member(field protoreflect.FieldDescriptor, name string, fields, oneofs int) {
	if earlier := w.given[fields+field.Index()]; earlier != "" {
		w.skip("is the same field as %q; keep one", earlier)
		return
	}
	isNull := w.takeNull(field)
	if !isNull || field.Cardinality() != protoreflect.Required {
		w.given[fields+field.Index()] = name
	}
	if isNull {
		return
	}
	if oneof := field.ContainingOneof(); oneof != nil {
		if earlier := w.given[oneofs+oneof.Index()]; earlier != "" {
			w.skip("cannot be set with %q, since both are in the oneof %s; keep one", earlier, oneof.Name())
			return
		}
		w.given[oneofs+oneof.Index()] = name
	}
	w.field(field)
}

func (w *wireWriter) fieldNamed(message protoreflect.MessageDescriptor, name string) protoreflect.FieldDescriptor {
	if field := message.Fields().ByJSONName(name); field != nil {
		return field
	}
	if strings.HasPrefix(name, "[") && strings.HasSuffix(name, "]") {
		extension, err := w.Types.FindExtensionByName(protoreflect.FullName(name[1 : len(name)-1]))
		if err == nil && extension.TypeDescriptor().ContainingMessage().FullName() == message.FullName() {
			return extension.TypeDescriptor()
		}
	}
	return message.Fields().ByTextName(name)
}

// takeNull takes a null that stands for a field which is not set.
func (w *wireWriter) takeNull(field protoreflect.FieldDescriptor) bool {
	if w.in.Peek() != 'n' {
		return false
	}
	isValue := field.Message() != nil && field.Message().FullName() == valueType || field.Enum() != nil && field.Enum().FullName() == nullType
	if isValue && !field.IsList() {
		return false
	}
	w.in.TakeWhole()
	return true
}

func (w *wireWriter) field(field protoreflect.FieldDescriptor) {
	switch {
	case field.IsMap():
		w.entries(field)
	case field.IsList():
		w.list(field)
	default:
		w.value(field, field.HasPresence())
	}
}

// value takes one value of a field, and writes it with its tag.
func (w *wireWriter) value(field protoreflect.FieldDescriptor, evenZero bool) {
	switch field.Kind() {
	case protoreflect.MessageKind:
		start := w.open(field.Number())
		w.message(field.Message())
		w.close(start)
	case protoreflect.GroupKind:
		w.out = protowire.AppendTag(w.out, field.Number(), protowire.StartGroupType)
		w.message(field.Message())
		w.out = protowire.AppendTag(w.out, field.Number(), protowire.EndGroupType)
	default:
		if t := w.scalar(field, w.in.TakeWhole()); evenZero || t.Scalar != 0 || len(t.Bytes) > 0 {
			w.write(field.Number(), t)
		}
	}
}

func (w *wireWriter) write(number protowire.Number, t scalar) {
	w.out = appendValue(protowire.AppendTag(w.out, number, t.Type), t)
}

func (w *wireWriter) list(field protoreflect.FieldDescriptor) {
	if !w.enter('[', "an array") {
		return
	}
	packed, start := field.IsPacked(), 0
	for i := 0; w.in.More(); i++ {
		w.push(step{index: i})
		if packed && i == 0 {
			start = w.open(field.Number())
		}
		if packed {
			w.out = appendValue(w.out, w.scalar(field, w.in.TakeWhole()))
		} else {
			w.value(field, true)
		}
		w.pop()
	}
	if start > 0 {
		w.close(start)
	}
}

func (w *wireWriter) entries(field protoreflect.FieldDescriptor) {
	if !w.enter('{', "an object") {
		return
	}
	keyField, valueField := field.MapKey(), field.MapValue()
	type identity struct {
		text   string
		number uint64
	}
	seen := map[identity]bool{}
	for w.in.More() {
		quoted := w.in.TakeWhole()
		name := nameOf(quoted)
		w.push(member(name))
		key, ok := parseKey(keyField.Kind(), quoted, name)
		id := identity{number: key.Scalar}
		if keyField.Kind() == protoreflect.StringKind {
			id.text = name
		}
		switch {
		case !ok:
			w.skip("the key must be %s", expected(keyField.Kind()))
		case seen[id]:
			w.skip("is given twice; keep one")
		default:
			seen[id] = true
			start := w.open(field.Number())
			w.write(keyField.Number(), key)
			w.value(valueField, true)
			w.close(start)
		}
		w.pop()
	}
}
