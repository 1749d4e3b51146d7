package conftree

import (
	"errors"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// quoting matches an error from where it begins to quote the file.
var quoting = regexp.MustCompile(`(?s)(: | ["'\x60]| U\+).*`)

func parseTOML(text []byte) (*Node, error) {
	// The decoder checks all of TOML's rules, but only the parser knows lines.
	if err := toml.Unmarshal(text, new(map[string]any)); err != nil {
		line := 1
		if at, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ = at.Position()
		}
		return nil, &Error{line, "invalid TOML: " + quoting.ReplaceAllString(strings.TrimPrefix(err.Error(), "toml: "), "")}
	}
	b := tomlBuilder{lines: lines{text: text}, index: make(map[tomlKey]*Node)}
	root := &Node{Kind: Map, Line: 1}
	table := root
	var p unstable.Parser
	for p.Reset(text); p.NextExpression(); {
		switch e := p.Expression(); e.Kind {
		case unstable.KeyValue:
			b.fill(b.descend(table, e), e.Value())
		case unstable.Table:
			table = b.descend(root, e)
		case unstable.ArrayTable:
			list := b.descend(root, e)
			table = &Node{Kind: Map, Line: b.at(b.offset)}
			list.Kind, list.Children = List, append(list.Children, table)
		}
	}
	return root, nil
}

type tomlBuilder struct {
	lines
	index map[tomlKey]*Node
}

type tomlKey struct {
	parent *Node
	name   string
}

// descend follows a dotted key from n, and makes the maps that are missing.
func (b *tomlBuilder) descend(n *Node, keyed *unstable.Node) *Node {
	for parts := keyed.Key(); parts.Next(); {
		if n.Kind == List && len(n.Children) > 0 {
			n = n.Children[len(n.Children)-1]
		}
		key, line := tomlKey{n, string(parts.Node().Data)}, b.at(int(parts.Node().Raw.Offset))
		if b.index[key] == nil {
			b.index[key] = &Node{Kind: Map, Key: key.name, Line: line}
			n.Children = append(n.Children, b.index[key])
		}
		n = b.index[key]
	}
	return n
}

func (b *tomlBuilder) fill(n *Node, value *unstable.Node) {
	switch value.Kind {
	case unstable.InlineTable:
		for members := value.Children(); members.Next(); {
			b.fill(b.descend(n, members.Node()), members.Node().Value())
		}
	case unstable.Array:
		n.Kind = List
		for items := value.Children(); items.Next(); {
			item := &Node{Kind: Map, Line: n.Line}
			b.fill(item, items.Node())
			n.Children = append(n.Children, item)
		}
	case unstable.Integer, unstable.Float:
		n.Kind, n.Text = Number, strings.ReplaceAll(string(value.Data), "_", "")
	case unstable.Bool:
		n.Kind, n.Text = Bool, string(value.Data)
	default:
		n.Kind, n.Text = String, string(value.Data)
	}
}
