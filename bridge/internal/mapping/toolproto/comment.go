package toolproto

import (
	"strings"
	"unicode"
)

const maxComment = 4000

// Generators copy comments into Python docstrings and line comments, not all of them with care.
// These are the sequences that would end or escape one, or that a tool reads as an order. Spaces
// are put in by pairs so that none is made anew.
//
// The marks of a block comment stay, since globs need them. Google's own .proto files are full of
// "projects/*/locations/*", so generators that write block comments escape them.
var defuser = strings.NewReplacer(`\`, "＼", `"""`, `'''`, "@@", "@ @ ", "+build", "+ build", "buf:", "buf :")

// comment returns a server's text as the leading comment of a descriptor: lines that
// start with a space, safe in generated code and on a terminal.
func comment(text string) string {
	text = strings.Map(func(r rune) rune {
		switch {
		case r == '\n', r >= ' ' && r <= '~':
			return r
		case unicode.IsSpace(r):
			return ' '
		case unicode.IsGraphic(r):
			return r
		}
		return unicode.ReplacementChar
	}, strings.TrimSpace(text))
	if strings.ContainsAny(text, `\"@+:`) { // each sequence has one of these
		text = defuser.Replace(text)
	}
	var b strings.Builder
	b.Grow(len(text) + 2)
	for line := range strings.Lines(text) {
		if line = strings.TrimRight(line, " \n"); line != "" {
			b.WriteByte(' ')
			b.WriteString(line)
		}
		b.WriteByte('\n')
	}
	return b.String()
}
