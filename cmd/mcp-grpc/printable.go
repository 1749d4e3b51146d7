package main

import (
	"strconv"
	"strings"
	"unicode"
)

// printable escapes whatever in a server's text could control a terminal. Line breaks and tabs stay.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// oneLine is printable for a cell of a table.
func oneLine(text string) string { return printable(strings.Join(strings.Fields(text), " ")) }
