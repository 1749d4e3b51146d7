package conftree

import (
	"regexp"
	"strings"
)

var (
	dotenvLine = regexp.MustCompile(`\A(?:export[ \t]+)?([\w.-]+)[ \t]*(?:=|:[ \t])[ \t]*?` +
		`(?:"((?:[^"\\]|\\(?s:.))*)"|'([^']*)'|([^"'\s][^\n]*?)??)(?:[ \t]+#[^\n]*)?[ \t]*(?:\n|\z)`)
	dotenvEscapes = strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\"`, `"`, `\\`, `\`)
)

// Dotenv reads NAME=value lines. Unlike the libraries for it, and like VS Code, it
// leaves a $ in a value alone: passwords have them. Errors are [*Error] values.
func Dotenv(data []byte) (map[string]string, error) {
	text, err := Text(data)
	if err != nil {
		return nil, err
	}
	values := make(map[string]string)
	for rest := strings.TrimLeft(string(text), " \t\n"); rest != ""; rest = strings.TrimLeft(rest, " \t\n") {
		if rest[0] == '#' {
			_, rest, _ = strings.Cut(rest, "\n")
			continue
		}
		match := dotenvLine.FindStringSubmatch(rest)
		if match == nil {
			return nil, &Error{(&lines{text: text}).at(len(text) - len(rest)), "it is not NAME=value, or a quote is not closed"}
		}
		values[match[1]] = dotenvEscapes.Replace(match[2]) + match[3] + match[4]
		rest = rest[len(match[0]):]
	}
	return values, nil
}
