package conftree

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

func parseYAML(text []byte) (*Node, error) {
	var root *Node
	budget := maxNodes
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, explainYAML(err, text)
		}
		for _, content := range document.Content {
			switch n, err := fromYAML(content, 0, &budget); {
			case err != nil:
				return nil, err
			case n.Kind == Null:
			case root != nil:
				return nil, &Error{n.Line, "a second YAML document begins; the file may have only one"}
			default:
				root = n
			}
		}
	}
	if root == nil {
		return nil, &Error{1, "the file is empty"}
	}
	return root, nil
}

var (
	yamlError  = regexp.MustCompile(`^yaml: (?:line (\d+): )?(.*)`)
	yamlAnchor = regexp.MustCompile(`anchor '(.*)'`)
)

func explainYAML(err error, text []byte) error {
	match := yamlError.FindStringSubmatch(err.Error())
	if match == nil {
		return &Error{1, "invalid YAML"}
	}
	line, _ := strconv.Atoi(match[1])
	cause := match[2]
	if anchor := yamlAnchor.FindStringSubmatch(cause); anchor != nil {
		line = (&lines{text: text}).at(max(0, bytes.Index(text, []byte("*"+anchor[1]))))
		cause = "a value that begins with * must be in quotes, or name an anchor"
	} else if strings.Contains(cause, "cannot start any token") {
		cause += " (indent with spaces, not tabs, and put a value that begins with @ or % in quotes)"
	} else if strings.Contains(cause, "expected alphabetic or numeric") {
		cause = "a value that begins with * or & must be in quotes"
	} else if strings.Contains(cause, "expected ','") {
		cause += " (inside [ ] or { }, put a value with ${…} in quotes)"
	}
	return &Error{max(line, 1), "invalid YAML: " + cause}
}

func fromYAML(y *yaml.Node, depth int, budget *int) (*Node, error) {
	if *budget--; *budget < 0 || depth > maxDepth {
		return nil, &Error{y.Line, "values are nested too deeply, or aliases repeat too much"}
	}
	n := &Node{Kind: String, Line: y.Line, Text: y.Value}
	switch tag := y.ShortTag(); {
	case y.Kind == yaml.AliasNode:
		return fromYAML(y.Alias, depth+1, budget)
	case !strings.HasPrefix(tag, "!!"):
		return nil, &Error{y.Line, "a value that begins with ! must be in quotes"}
	case y.Kind == yaml.MappingNode:
		n.Kind = Map
		return n, yamlMembers(n, y, depth, budget)
	case y.Kind == yaml.SequenceNode:
		n.Kind = List
		for _, item := range y.Content {
			child, err := fromYAML(item, depth+1, budget)
			if err != nil {
				return nil, err
			}
			n.Children = append(n.Children, child)
		}
	case tag == "!!null":
		n.Kind, n.Text = Null, ""
	case tag == "!!int", tag == "!!float":
		n.Kind = Number
	case tag == "!!bool":
		n.Kind = Bool
	}
	return n, nil
}

// yamlMembers fills in a map. What `<<` merges in yields to what is there.
func yamlMembers(n *Node, y *yaml.Node, depth int, budget *int) error {
	var merged []*Node
	have := make(map[string]bool)
	for i := 0; i+1 < len(y.Content); i += 2 {
		key := y.Content[i]
		child, err := fromYAML(y.Content[i+1], depth+1, budget)
		switch {
		case err != nil:
			return err
		case key.Kind != yaml.ScalarNode:
			return &Error{key.Line, "a key must be plain text; put a value that begins with { in quotes"}
		case key.ShortTag() != "!!merge":
			child.Key, child.Line, have[key.Value] = key.Value, key.Line, true
			n.Children = append(n.Children, child)
		case child.Kind == List:
			merged = append(merged, child.Children...)
		default:
			merged = append(merged, child)
		}
	}
	for _, source := range merged {
		if source.Kind != Map {
			return &Error{source.Line, "<< can only merge maps"}
		}
		for _, child := range source.Children {
			if !have[child.Key] {
				n.Children = append(n.Children, child)
			}
		}
		for _, child := range source.Children {
			have[child.Key] = true
		}
	}
	return nil
}
