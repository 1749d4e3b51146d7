package arguments

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// maxBranches bounds the references and combinations followed for one value, which may be a cycle.
const maxBranches = 256

// Schema is a tool's input schema, or a part of one. Malformed parts are ignored.
type Schema struct {
	root, node any
}

// ReadSchema reads a JSON Schema. One that is empty or malformed allows anything.
func ReadSchema(text string) Schema {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var root any
	if decoder.Decode(&root) != nil {
		return Schema{}
	}
	return Schema{root, root}
}

// branches returns the schema and all that it refers to or combines.
func (s Schema) branches() (found []map[string]any) {
	for queue := []any{s.node}; len(queue) > 0 && len(found) < maxBranches; queue = queue[1:] {
		node, ok := queue[0].(map[string]any)
		if !ok {
			continue
		}
		found = append(found, node)
		if ref, ok := node["$ref"].(string); ok {
			queue = append(queue, s.follow(ref))
		}
		for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
			list, _ := node[keyword].([]any)
			queue = append(queue, list[:min(len(list), maxBranches)]...)
		}
	}
	return found
}

// follow resolves a local JSON pointer. Nothing is fetched.
func (s Schema) follow(ref string) any {
	steps := strings.Split(ref, "/")
	if steps[0] != "#" {
		return nil
	}
	node := s.root
	for _, step := range steps[1:] {
		object, _ := node.(map[string]any)
		node = object[strings.NewReplacer("~1", "/", "~0", "~").Replace(step)]
	}
	return node
}

// gather returns what pick finds in any branch, as one schema.
func (s Schema) gather(pick func(branch map[string]any) any) Schema {
	var parts []any
	for _, branch := range s.branches() {
		if part := pick(branch); part != nil {
			parts = append(parts, part)
		}
	}
	return Schema{s.root, map[string]any{"anyOf": parts}}
}

// Keys returns the names of the properties, sorted.
func (s Schema) Keys() []string {
	var keys []string
	for _, branch := range s.branches() {
		properties, _ := branch["properties"].(map[string]any)
		keys = slices.AppendSeq(keys, maps.Keys(properties))
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// Property returns the schema of the value under key.
func (s Schema) Property(key string) Schema {
	return s.gather(func(branch map[string]any) any {
		if properties, _ := branch["properties"].(map[string]any); properties[key] != nil {
			return properties[key]
		}
		return branch["additionalProperties"]
	})
}

func (s Schema) items() Schema {
	return s.gather(func(branch map[string]any) any { return branch["items"] })
}

// Required returns the properties that must be given: those that are required and have no default.
func (s Schema) Required() (keys []string) {
	node, _ := s.node.(map[string]any)
	list, _ := node["required"].([]any)
	for _, item := range list {
		if key, ok := item.(string); ok && !s.Property(key).has("default") && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

func (s Schema) has(keyword string) bool {
	return slices.ContainsFunc(s.branches(), func(branch map[string]any) bool {
		_, found := branch[keyword]
		return found
	})
}

// closed reports whether the schema forbids properties that it does not list.
func (s Schema) closed() bool {
	node, _ := s.node.(map[string]any)
	return node["additionalProperties"] == false && node["patternProperties"] == nil
}

// Description returns the first description in the schema.
func (s Schema) Description() string {
	for _, branch := range s.branches() {
		if text, ok := branch["description"].(string); ok {
			return text
		}
	}
	return ""
}

// Default returns the schema's default as JSON, or "".
func (s Schema) Default() string {
	for _, branch := range s.branches() {
		if value, ok := branch["default"]; ok {
			return string(encode(value))
		}
	}
	return ""
}

// TypeName words the types that the value may have.
func (s Schema) TypeName() string {
	names := s.types()
	if i, items := slices.Index(names, "array"), s.items().types(); i >= 0 && len(items) == 1 {
		names[i] = "list of " + items[0]
	}
	if names == nil {
		return "any"
	}
	return strings.Join(names, " | ")
}

// constants returns the values that enum and const list.
func (s Schema) constants() (values []any) {
	for _, branch := range s.branches() {
		list, _ := branch["enum"].([]any)
		values = append(values, list...)
		if value, ok := branch["const"]; ok {
			values = append(values, value)
		}
	}
	return values
}

// Choices returns the words that the value may be, if the schema lists them.
func (s Schema) Choices() (words []string) {
	for _, value := range s.constants() {
		if text, ok := value.(string); ok {
			words = append(words, text)
		} else {
			words = append(words, string(encode(value)))
		}
	}
	if words == nil && slices.Contains(s.types(), "boolean") {
		return []string{"true", "false"}
	}
	return words
}

// types returns the JSON types that the schema states or implies. None means any.
func (s Schema) types() (names []string) {
	for _, branch := range s.branches() {
		stated, isList := branch["type"].([]any)
		if !isList {
			stated = []any{branch["type"]}
		}
		for _, item := range stated {
			if name, ok := item.(string); ok && typeDescriptions[name] != "" {
				names = append(names, name)
			}
		}
	}
	if names == nil {
		for _, value := range s.constants() {
			names = append(names, typeOf(encode(value)))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// encode writes a string or a decoded value, neither of which can fail.
func encode(value any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return bytes.TrimSpace(out.Bytes())
}
