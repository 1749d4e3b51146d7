// Package arguments turns the words key=value into a tool's JSON arguments, with the types that
// its schema asks for. Numbers are never parsed as floats, so large integers stay exact.
package arguments

import (
	"bytes"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

var typeDescriptions = map[string]string{
	"string": "text", "integer": "a whole number", "number": "a number", "boolean": "true or false",
	"null": "null", "object": "a JSON object", "array": "a JSON list",
}

// word is one argument on the command line.
type word struct {
	key, value string
	// raw is set for key:=JSON, which is not converted by the schema.
	raw bool
}

// Arguments are what the user gave, before the tool's schema is known.
type Arguments struct {
	base  []member
	words []word
}

type member struct {
	key   string
	value []byte
}

// Parse reads a JSON object, which may be nil, and words of the forms key=value and key:=JSON.
func Parse(object []byte, words []string) (a Arguments, err error) {
	if object != nil {
		if a.base, err = members(object); err != nil {
			return a, fmt.Errorf("the arguments are no JSON object: %w", err)
		}
	}
	for _, text := range words {
		key, value, found := strings.Cut(text, "=")
		key, raw := strings.CutSuffix(key, ":")
		switch {
		case !utf8.ValidString(text):
			return a, fmt.Errorf("the argument %q is not valid UTF-8", text)
		case !found || key == "":
			return a, fmt.Errorf("the argument %q is neither key=value nor key:=JSON", text)
		case raw && !jsontext.Value(value).IsValid():
			return a, fmt.Errorf("%s: %q is not JSON; write %[1]s=… for text", key, value)
		}
		a.words = append(a.words, word{key, value, raw})
	}
	return a, nil
}

func members(object []byte) (list []member, err error) {
	value := jsontext.Value(object).Clone()
	if err := value.Compact(jsontext.AllowDuplicateNames(false), jsontext.AllowInvalidUTF8(false)); err != nil {
		return nil, err
	}
	decoder := jsontext.NewDecoder(bytes.NewReader(value))
	if first, err := decoder.ReadToken(); err != nil || first.Kind() != '{' {
		return nil, errors.New("they do not start with {")
	}
	for decoder.PeekKind() == '"' {
		name, err := decoder.ReadToken()
		if err != nil {
			return nil, err
		}
		key := name.String()
		value, err := decoder.ReadValue()
		if err != nil {
			return nil, err
		}
		list = append(list, member{key, value.Clone()})
	}
	return list, nil
}

// JSON returns the arguments as an object, in which words override the members of the given one.
// It also returns the keys of words that the schema allows but does not list, which may be typos.
func (a Arguments) JSON(schema Schema) (text string, unlisted []string, err error) {
	all, listed := slices.Clone(a.base), schema.Keys()
	index := func(key string) int { return slices.IndexFunc(all, func(m member) bool { return m.key == key }) }
	byKey := map[string][]word{}
	for _, w := range a.words {
		if byKey[w.key] = append(byKey[w.key], w); index(w.key) < 0 {
			all = append(all, member{key: w.key})
		}
	}
	var problems []error
	pairs := make([][]byte, len(all))
	for i, m := range all {
		if words := byKey[m.key]; words != nil {
			if m.value, err = schema.Property(m.key).read(words); err != nil {
				problems = append(problems, fmt.Errorf("%s: %w", m.key, err))
			}
			switch {
			case slices.Contains(listed, m.key):
			case schema.closed():
				problems = append(problems, fmt.Errorf("%s: the tool has no such argument; it takes %q", m.key, listed))
			case listed != nil:
				unlisted = append(unlisted, m.key)
			}
		}
		pairs[i] = slices.Concat(encode(m.key), []byte(":"), m.value)
	}
	for _, key := range schema.Required() {
		if index(key) < 0 {
			problems = append(problems, fmt.Errorf("%s: it is required; write %[1]s=VALUE", key))
		}
	}
	if problems != nil {
		return "", unlisted, errors.Join(problems...)
	}
	return "{" + string(bytes.Join(pairs, []byte(","))) + "}", unlisted, nil
}

// read returns the value of the words with one key. A list is JSON, or a word for each item.
func (s Schema) read(words []word) ([]byte, error) {
	types := s.types()
	isList := slices.Contains(types, "array")
	if len(words) == 1 {
		value, err := s.readOne(words[0])
		if err == nil || !isList || looksLikeJSONList(words[0].value) {
			return value, err
		}
	} else if !isList && types != nil {
		return nil, errors.New("it is given more than once, and is no list")
	}
	items := make([][]byte, len(words))
	for i, w := range words {
		var err error
		if items[i], err = s.items().readOne(w); err != nil {
			return nil, err
		}
	}
	return slices.Concat([]byte("["), bytes.Join(items, []byte(",")), []byte("]")), nil
}

// looksLikeJSONList keeps a mistyped list from being taken for one item.
func looksLikeJSONList(text string) bool { return strings.HasPrefix(text, "[") }

func (s Schema) readOne(w word) ([]byte, error) {
	if w.raw {
		return []byte(w.value), nil
	}
	// A listed constant that is no string, such as the 1 of [1, "auto"], keeps its type.
	if constants := s.constants(); !slices.ContainsFunc(constants, func(c any) bool { text, ok := c.(string); return ok && text == w.value }) {
		for _, c := range constants {
			if _, isText := c.(string); !isText && c != nil && string(encode(c)) == w.value {
				return []byte(w.value), nil
			}
		}
	}
	return Value(w.value, s.types()...)
}

// Value returns text as a JSON value of one of the types. Where a string will do it is a string.
// With no types it is JSON if it reads as JSON, and a string if not.
func Value(text string, types ...string) ([]byte, error) {
	allows := func(name string) bool { return slices.Contains(types, name) }
	trimmed := strings.TrimSpace(text)
	isJSON := jsontext.Value(trimmed).IsValid()
	switch {
	case allows("string"), len(types) == 0 && !isJSON:
		return encode(text), nil
	case len(types) == 0:
		return []byte(trimmed), nil
	}
	if n, ok := new(big.Int).SetString(trimmed, 10); ok && (allows("integer") || allows("number")) {
		return []byte(n.String()), nil
	}
	if isJSON && allows(typeOf([]byte(trimmed))) {
		return []byte(trimmed), nil
	}
	if allows("boolean") {
		switch strings.ToLower(trimmed) {
		case "true", "yes", "y", "1":
			return []byte("true"), nil
		case "false", "no", "n", "0":
			return []byte("false"), nil
		}
	}
	wanted := make([]string, len(types))
	for i, name := range types {
		wanted[i] = typeDescriptions[name]
	}
	return nil, fmt.Errorf("%q is not %s", text, strings.Join(wanted, " or "))
}

func typeOf(valid []byte) string {
	switch valid[0] {
	case '"':
		return "string"
	case '{':
		return "object"
	case '[':
		return "array"
	case 't', 'f':
		return "boolean"
	case 'n':
		return "null"
	}
	return "number"
}
