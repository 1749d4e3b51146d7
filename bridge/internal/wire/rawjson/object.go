package rawjson

import (
	"hash/maphash"
	"slices"
	"strings"
)

// Member is one name and value of an [Object].
type Member struct {
	Name  string
	Value Value
}

// Object is a JSON object split at its top level. Nil means absent. Its methods
// never modify it, so one Object can be shared.
type Object []Member

// M returns a Member. With a nil value it is left out when the object is written.
func M(name string, value Value) Member { return Member{name, value} }

// Obj returns the JSON object of the given members.
func Obj(members ...Member) Value { return Object(members).JSON() }

// Object splits v, or returns nil if v is not an object. Of members with one name
// the last counts, as in most parsers, and the others are gone: whoever reads the
// object after us cannot see another value than we did.
func (v Value) Object() Object {
	if !v.IsObject() {
		return nil
	}
	s := Scan(v)
	return s.TakeObject()
}

// TakeObject is [Scanner.TakeWhole] and [Value.Object] in one pass, for a next value that is an object.
func (s *Scanner) TakeObject() Object {
	const scanUpTo = 16 // past this many members a table finds repeats faster
	text, object := s.text, make(Object, 0, 4)
	i := skipGap(text, skipGap(text, s.at)+1)
	for i < len(text) && text[i] == '"' {
		if len(object) == scanUpTo {
			return s.TakeWhole().wideObject()
		}
		key, value, next := memberAt(text, i)
		name := intern(key)
		if at := object.index(name); at >= 0 {
			object[at].Value = value
		} else {
			object = append(object, Member{name, value})
		}
		i = next
	}
	s.at = i + 1
	return object
}

var seed = maphash.MakeSeed()

// wideObject is [Value.Object] for many members. A slice that grows and a map would take
// five times the memory.
func (v Value) wideObject() Object {
	count := v.Len()
	object := make(Object, 0, count)
	table := make([]uint32, 2*count) // open addressing; each slot has an index + 1
	for key, value := range v.Members() {
		name := key.Text()
		slot := maphash.String(seed, name) % uint64(len(table))
		for table[slot] != 0 && object[table[slot]-1].Name != name {
			slot = (slot + 1) % uint64(len(table))
		}
		if table[slot] == 0 {
			object = append(object, Member{Name: name})
			table[slot] = uint32(len(object))
		}
		object[table[slot]-1].Value = value
	}
	return object
}

// intern spares an allocation for the names that every tool call has.
func intern(key Value) string {
	switch string(key) {
	case `"name"`:
		return "name"
	case `"arguments"`:
		return "arguments"
	case `"_meta"`:
		return "_meta"
	case `"content"`:
		return "content"
	case `"structuredContent"`:
		return "structuredContent"
	case `"resultType"`:
		return "resultType"
	}
	return key.Text()
}

func (o Object) index(name string) int {
	for i := range o {
		if o[i].Name == name {
			return i
		}
	}
	return -1
}

// Get returns the value of a member, or nil.
func (o Object) Get(name string) Value {
	if i := o.index(name); i >= 0 {
		return o[i].Value
	}
	return nil
}

// With returns o with a member set. A nil value removes the member.
func (o Object) With(name string, value Value) Object {
	if value == nil {
		return o.Without(name)
	}
	out := append(make(Object, 0, len(o)+1), o...)
	if i := o.index(name); i >= 0 {
		out[i].Value = value
		return out
	}
	return append(out, Member{name, value})
}

// Without returns o less the named members.
func (o Object) Without(names ...string) Object {
	named := func(m Member) bool { return slices.Contains(names, m.Name) }
	if !slices.ContainsFunc(o, named) {
		return o
	}
	return slices.DeleteFunc(slices.Clone(o), named)
}

// Size returns about how many bytes o takes as text.
func (o Object) Size() int {
	size := 2
	for _, m := range o {
		size += len(m.Name) + len(m.Value) + 4
	}
	return size
}

// JSON returns o as text; an absent object is {}.
func (o Object) JSON() Value { return o.AppendTo(make([]byte, 0, o.Size())) }

// OrNil returns o as text, or nil if it has no members.
func (o Object) OrNil() Value {
	if len(o) == 0 {
		return nil
	}
	return o.JSON()
}

// AppendTo appends o to dst as text.
func (o Object) AppendTo(dst []byte) []byte {
	dst = append(dst, '{')
	start := len(dst)
	for _, m := range o {
		if m.Value == nil {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = append(AppendString(dst, m.Name), ':')
		dst = append(dst, m.Value...)
	}
	return append(dst, '}')
}

// MarshalJSON writes o as an object.
func (o Object) MarshalJSON() ([]byte, error) { return o.JSON(), nil }

// UnmarshalJSON splits a copy of text.
func (o *Object) UnmarshalJSON(text []byte) error {
	var v Value
	err := v.UnmarshalJSON(text)
	*o = v.Object()
	return err
}

// Canonical returns v with members sorted, strings spelt one way and no space,
// for hashing and comparing. Numbers keep their digits.
func Canonical(v Value) Value { return appendCanonical(make([]byte, 0, len(v)), v) }

func appendCanonical(dst []byte, v Value) []byte {
	switch {
	case v.IsObject():
		object := v.Object()
		slices.SortFunc(object, func(a, b Member) int { return strings.Compare(a.Name, b.Name) })
		dst = append(dst, '{')
		for i, m := range object {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = appendCanonical(append(AppendString(dst, m.Name), ':'), m.Value)
		}
		return append(dst, '}')
	case v.IsArray():
		dst = append(dst, '[')
		start := len(dst)
		for element := range v.Elements() {
			if len(dst) > start {
				dst = append(dst, ',')
			}
			dst = appendCanonical(dst, element)
		}
		return append(dst, ']')
	case v.IsString():
		return AppendString(dst, v.Text())
	}
	return append(dst, v...)
}
