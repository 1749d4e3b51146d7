package overrides

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/pattern"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

const (
	// maxViolations bounds those of one call, which may repeat a mistake in each item of a list.
	maxViolations = 10
	// maxLists bounds the lists directly within each other, since each level reads all that is in it.
	maxLists = 4
	// maxFilledBytes bounds what one call gains beyond its own size, since each item of a list gets its own values.
	maxFilledBytes = 4 << 20
)

// fields are the overridden fields of one object.
type fields []*field

type field struct {
	// name is as the schema spells it, and key its [pattern.FieldKey].
	name, key string
	// value is the fixed value or the default, or nil.
	value     rawjson.Value
	forbidden bool
	// list says that the inner fields are those of each item.
	list  bool
	inner fields
	// notNull says that the schema takes no null here, so a null stands for a field that is left out.
	notNull bool
	// rivals are the keys of the fields that cannot be set with this one, as in a oneof.
	rivals []string
}

func (fs fields) get(name string) *field {
	key := pattern.FieldKey(name)
	if i := slices.IndexFunc(fs, func(f *field) bool { return f.key == key }); i >= 0 {
		return fs[i]
	}
	return nil
}

// add records a rule for a path. A later value wins, but no default frees a field or replaces a fixed value.
func (fs *fields) add(path []string, value rawjson.Value, forbidden bool) {
	f := fs.get(path[0])
	if f == nil {
		f = &field{name: path[0], key: pattern.FieldKey(path[0])}
		*fs = append(*fs, f)
	}
	if len(path) > 1 {
		f.inner.add(path[1:], value, forbidden)
		return
	}
	if value != nil && (forbidden || !f.forbidden || f.value == nil) {
		f.value = value
	}
	f.forbidden = f.forbidden || forbidden
}

func (fs fields) forbids() bool {
	return slices.ContainsFunc(fs, func(f *field) bool { return f.forbidden || f.inner.forbids() })
}

// restoring returns the fixed values alone, as defaults.
func (fs fields) restoring() (kept fields) {
	for _, f := range fs {
		copied := field{name: f.name, key: f.key, list: f.list, inner: f.inner.restoring(), notNull: true, rivals: f.rivals}
		if f.forbidden {
			copied.value, copied.rivals = f.value, nil
		}
		if copied.value != nil || copied.inner != nil {
			kept = append(kept, &copied)
		}
	}
	return kept
}

// hasValue reports whether the field gets a value that the caller did not send. The items of a list
// get theirs, but no list is made.
func (f *field) hasValue() bool {
	return f.value != nil || !f.list && slices.ContainsFunc(f.inner, (*field).hasValue)
}

// yields reports whether an object has a field in place of f, which then gets no value unless it is fixed.
func (f *field) yields(members rawjson.Object) bool {
	return f.rivals != nil && !f.forbidden && slices.ContainsFunc(members, func(m rawjson.Member) bool {
		return m.Value.Stated() && slices.Contains(f.rivals, pattern.FieldKey(m.Name))
	})
}

// fill returns an object, or each object in a list, with its fixed values and defaults. It writes each
// overridden name once and as the schema does, so that the server reads what was checked. Lists
// counts those directly around the value. What it adds is taken from room; once that is negative, its result is not whole.
func (fs fields) fill(value rawjson.Value, at string, lists int, room *int) (_ rawjson.Value, violations []core.Violation) {
	refuse := func(more ...core.Violation) {
		violations = append(violations, more[:min(len(more), maxViolations-len(violations))]...)
	}
	switch {
	case *room < 0:
		return value, nil
	case value.IsArray() && lists < maxLists:
		i := 0
		return value.Map(func(item rawjson.Value) rawjson.Value {
			item, wrong := fs.fill(item, fmt.Sprintf("%s[%d]", at, i), lists+1, room)
			refuse(wrong...)
			i++
			return item
		}), violations
	case !value.IsObject() && value.Stated(): // some servers would parse a string as JSON
		return value, []core.Violation{{Field: at, Description: "must be an object"}}
	}
	var filled rawjson.Object
	sent := map[*field]rawjson.Value{}
	members := value.Object()
	for _, m := range members {
		head, _, dotted := strings.Cut(m.Name, ".")
		f, path := fs.get(m.Name), join(at, fmt.Sprintf("%.200s", m.Name))
		switch outer := fs.get(head); {
		case f != nil && f.forbidden, f == nil && dotted && outer != nil && (outer.forbidden || outer.inner.forbids()):
			refuse(core.Violation{Field: path, Description: "cannot be set; leave it out"})
		case f == nil:
			filled = append(filled, m)
		case sent[f] != nil:
			refuse(core.Violation{Field: path, Description: "is given twice, in two spellings"})
		default:
			sent[f] = m.Value
		}
	}
	for _, f := range fs {
		inner := sent[f]
		if !inner.Stated() && f.yields(members) {
			continue
		}
		if f.value != nil && (inner == nil || f.notNull && !inner.Stated()) {
			inner = f.value
			*room -= len(f.value)
		}
		if f.inner != nil && (inner.Stated() || f.hasValue()) {
			var wrong []core.Violation
			inner, wrong = f.inner.fill(inner, join(at, f.name), 0, room)
			refuse(wrong...)
		}
		if inner != nil && sent[f] == nil {
			*room -= len(f.name) + len(`"":,`)
		}
		if inner != nil {
			filled = append(filled, rawjson.M(f.name, inner))
		}
	}
	return filled.JSON(), violations
}

func join(path, name string) string { return strings.TrimPrefix(path+"."+name, ".") }
