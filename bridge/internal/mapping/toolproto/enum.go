package toolproto

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/pbwire"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// A property past these has no enum: the values of one, and of all in one schema.
const maxChoices, maxSchemaChoices = 1000, 10_000

// enum is the field x_enum beside a string field x that has fixed values.
type enum struct {
	field   protowire.Number
	path    string
	name    string
	choices []string
	numbers map[string]protowire.Number
	texts   map[uint64]string
}

// choicesOf returns the strings that a schema's enum or const allows, or nil if it has neither.
func (r *reader) choicesOf(o rawjson.Object) (choices []string) {
	if only := o.Get("const"); only.IsString() {
		return []string{only.Text()}
	}
	for value := range o.Get("enum").Elements() {
		if value.IsString() {
			choices = append(choices, value.Text())
		}
		if !r.affords(1) || len(choices) > maxChoices {
			return nil
		}
	}
	return choices
}

// affords bounds the work on enums apart from the rest, so that they never cost a tool its method.
func (r *reader) affords(work int) bool {
	r.enumSteps += work
	return r.enumSteps <= 10*maxSteps
}

func (r *reader) choicesOfBoth(a, b shape) []string {
	switch {
	case a.choices == nil:
		return b.choices
	case b.choices == nil:
		return a.choices
	case !r.affords(len(a.choices) * len(b.choices)):
		return nil
	}
	return slices.DeleteFunc(slices.Clone(a.choices), func(choice string) bool { return !slices.Contains(b.choices, choice) })
}

func (r *reader) choicesOfEither(a, b shape) []string {
	if n := len(a.choices) + len(b.choices); a.choices == nil || b.choices == nil || n > maxChoices || !r.affords(n) {
		return nil
	}
	return slices.Concat(a.choices, b.choices)
}

// addEnums comes after all else has its name and number, and leaves out an enum that would collide.
func (c *compiler) addEnums(root *message) (enums []*enum) {
	total := 0
	for _, m := range append([]*message{root}, c.nested...) {
		for i, f := range m.fields {
			if f.enum == nil {
				continue
			}
			_, taken := m.byNumber[f.enum.field]
			if total += len(f.enum.choices); taken || total > maxSchemaChoices || !f.enum.number() {
				f.enum = nil
				continue
			}
			m.byNumber[f.enum.field], f.enum.name = i, messageName(f.enum.path, c.names)
			enums = append(enums, f.enum)
		}
	}
	return enums
}

func newEnum(f *field, choices []string, path string) *enum {
	if f.kind != kindString || f.form == mapField || len(choices) == 0 {
		return nil
	}
	signature := "enum"
	if f.form == list {
		signature = "list<enum>"
	}
	return &enum{field: fieldNumber(f.property, signature), path: path, choices: choices}
}

// number numbers the values, and reports whether no two collide.
func (e *enum) number() bool {
	e.numbers, e.texts = map[string]protowire.Number{}, map[uint64]string{}
	all := e.choices
	e.choices = nil
	for _, choice := range all {
		if number := fieldNumber(choice, "enum"); e.numbers[choice] == 0 {
			e.numbers[choice], e.texts[uint64(number)], e.choices = number, choice, append(e.choices, choice)
		}
	}
	return len(e.numbers) == len(e.texts)
}

// valueNames returns the name of each value, after that of zero. Taken is shared by a message's enums.
func (e *enum) valueNames(taken fieldNames) []string {
	parts, _ := words(e.name)
	prefix := snake(parts)
	if strings.Contains(e.name, "_") { // it ends in a hash
		prefix = strings.ToLower(e.name)
	}
	names, wanted := make([]string, len(e.choices)), map[string]int{}
	for i, choice := range e.choices {
		parts, whole := words(choice)
		switch names[i] = snake(parts); {
		case choice == "":
			names[i] = "empty"
		case !whole, strings.HasSuffix(names[i], "field_number"): // which Python and Java add to a field's name
			names[i] = strings.TrimPrefix(names[i]+suffix(choice), "_")
		}
		wanted[fold(names[i])]++
	}
	all := []string{strings.ToUpper(taken.claim(prefix+"_unspecified", e.path))}
	for i, choice := range e.choices {
		// Java also declares X_VALUE for each X.
		if stem, cut := strings.CutSuffix(fold(names[i]), "value"); wanted[fold(names[i])] > 1 && names[i] != choice || cut && wanted[stem] > 0 {
			names[i] += suffix(choice)
		}
		all = append(all, strings.ToUpper(taken.claim(prefix+"_"+names[i], choice)))
	}
	return all
}

// choices writes the value of an enum field, given its occurrences.
func (d *decoder) choices(f *field, wire []byte, found []uint64) *fieldError {
	if f.form == list {
		d.out = append(d.out, '[')
	}
	write := func(number uint64) *fieldError {
		text, known := f.enum.texts[number]
		if !known && number == 0 {
			return invalid("has an unspecified value")
		} else if !known {
			return &fieldError{reason: core.SchemaMismatch, text: "has a value that the tool no longer takes; generate the client again"}
		}
		if d.out = rawjson.AppendString(d.out, text); f.form == list {
			d.out = append(d.out, ',')
		}
		return nil
	}
	for _, at := range found {
		t, _ := pbwire.Next(wire[uint32(at):])
		packed := t.Bytes
		if t.Type != protowire.VarintType && (t.Type != protowire.BytesType || f.form != list) {
			return malformed()
		}
		for len(packed) > 0 {
			number, n := protowire.ConsumeVarint(packed)
			if n < 0 {
				return malformed()
			}
			if d.chosen += len(f.enum.texts[number]); d.chosen > maxChoiceBytes {
				return &fieldError{reason: core.RequestTooLarge, text: "has too many enum values; send them as strings"}
			}
			if err := write(number); err != nil {
				return err
			}
			packed = packed[n:]
		}
	}
	if f.form == list {
		d.out = rawjson.CloseWith(d.out, ']')
	}
	return nil
}

// maxChoiceBytes bounds the text that the enum values of one request stand for, which may be far longer than they are.
const maxChoiceBytes = 4 << 20

// choices writes the enum field beside a string or a list of them. A text that it lacks is zero.
func (e *encoder) choices(f *field, v rawjson.Value) {
	if f.form == single {
		if number := f.enum.numbers[string(v.Bytes())]; number != 0 {
			e.out = protowire.AppendVarint(protowire.AppendTag(e.out, f.enum.field, protowire.VarintType), uint64(number))
		}
		return
	}
	start := e.open(f.enum.field)
	for element := range v.Elements() {
		e.out = protowire.AppendVarint(e.out, uint64(f.enum.numbers[string(element.Bytes())]))
	}
	e.close(start)
}
