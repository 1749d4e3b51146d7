package conftree

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

type jsonParser struct {
	*jsontext.Decoder
	lines
}

func parseJSON(text []byte) (*Node, error) {
	text, err := standardJSON(text)
	if err != nil {
		return nil, err
	}
	// Invalid UTF-8 is out already, so this only lets a lone surrogate's escape pass.
	p := jsonParser{jsontext.NewDecoder(bytes.NewReader(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)), lines{text: text}}
	root, err := p.value()
	if err != nil {
		return nil, p.explain(err)
	}
	if rest := bytes.TrimLeft(text[p.InputOffset():], " \t\n"); len(rest) > 0 {
		return nil, &Error{p.at(len(text) - len(rest)), "invalid JSON: there is more after the first value; a file has one { … } around everything"}
	}
	return root, nil
}

func (p *jsonParser) value() (*Node, error) {
	token, err := p.ReadToken()
	if err != nil {
		return nil, err
	}
	n := &Node{Line: p.at(int(p.InputOffset()))}
	switch token.Kind() {
	case '"':
		n.Kind, n.Text = String, token.String()
	case '0':
		n.Kind, n.Text = Number, token.String()
	case 't', 'f':
		n.Kind, n.Text = Bool, token.String()
	case '[':
		n.Kind = List
		return n, p.children(n, ']')
	case '{':
		n.Kind = Map
		return n, p.children(n, '}')
	}
	return n, nil
}

func (p *jsonParser) children(n *Node, end jsontext.Kind) error {
	if p.StackDepth() > maxDepth {
		return &Error{n.Line, "values are nested too deeply"}
	}
	for p.PeekKind() != end {
		child, err := p.value()
		if err != nil {
			return err
		}
		if key := child; n.Kind == Map {
			if child, err = p.value(); err != nil {
				return err
			}
			child.Key, child.Line = key.Text, key.Line
		}
		n.Children = append(n.Children, child)
	}
	_, err := p.ReadToken()
	return err
}

// explain puts a syntax error in our own words, since the decoder's quote the text.
func (p *jsonParser) explain(err error) error {
	if own, ok := errors.AsType[*Error](err); ok {
		return own
	}
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	if !ok || errors.Is(err, io.ErrUnexpectedEOF) {
		return &Error{p.at(len(bytes.TrimSpace(p.text))), "invalid JSON: the file ends too early; a closing }, ] or \" is missing"}
	}
	offset := min(int(syntax.ByteOffset), len(p.text))
	found, _ := utf8.DecodeRune(p.text[offset:])
	cause := "a value is missing, or text is not in double quotes"
	switch message := syntax.Err.Error(); {
	case strings.ContainsRune("'‘’“”„", found):
		cause = `text must be in straight double quotes (")`
	case strings.Contains(message, "escape"):
		cause = `a backslash in text must be doubled, as in "C:\\tools"`
	case strings.Contains(message, "in string"):
		cause = "text has a line break or tab in it, or lacks its closing quote"
	case strings.Contains(message, "after object name"):
		cause = "a colon is missing after a key"
	case strings.Contains(message, "after object"), strings.Contains(message, "after array"):
		cause = "a comma or a closing bracket is missing before this point"
	}
	return &Error{p.at(offset), "invalid JSON: " + cause}
}

// standardJSON returns text with spaces in place of comments, trailing commas and the
// odd blanks that come along from web pages. Every offset stays.
func standardJSON(text []byte) ([]byte, error) {
	text = bytes.Clone(text)
	comma, last := -1, byte(0) // a comma that follows a value, and the last byte that counts
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRune(text[i:])
		blank := true
		switch rest := text[i:]; {
		case bytes.HasPrefix(rest, []byte("//")), r == '#':
			line, _, _ := bytes.Cut(rest, []byte("\n"))
			size = len(line)
		case bytes.HasPrefix(rest, []byte("/*")):
			inside, _, closed := bytes.Cut(rest[2:], []byte("*/"))
			if !closed {
				return nil, &Error{(&lines{text: text}).at(i), "invalid JSON: a /* comment is not closed"}
			}
			size = len(inside) + len("/**/")
		case unicode.IsSpace(r), r == '\u200B', r == '\uFEFF':
		default:
			if r == '"' {
				size = stringLength(rest)
			}
			if comma >= 0 && (r == '}' || r == ']') {
				text[comma] = ' '
			}
			if comma = -1; r == ',' && strings.IndexByte("{[,:", last) < 0 {
				comma = i
			}
			blank, last = false, text[i]
		}
		for end := i + size; i < end; i++ {
			if blank && text[i] != '\n' {
				text[i] = ' '
			}
		}
	}
	return text, nil
}

func stringLength(text []byte) int {
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"', '\n':
			return i + 1
		}
	}
	return len(text)
}
