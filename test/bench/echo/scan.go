package main

import "bytes"

// pick finds up to three members of a valid JSON object, without looking into their values.
func pick(object []byte, a, b, c string) (valueA, valueB, valueC []byte) {
	for at := 1; ; {
		quote := bytes.IndexByte(object[at:], '"')
		if quote < 0 {
			return valueA, valueB, valueC
		}
		at += quote
		nameEnd := stringEnd(object, at)
		start := nameEnd + bytes.IndexByte(object[nameEnd:], ':') + 1
		end := valueEnd(object, start)
		switch value := bytes.TrimSpace(object[start:end]); string(object[at+1 : nameEnd-1]) {
		case a:
			valueA = value
		case b:
			valueB = value
		case c:
			valueC = value
		}
		at = end
	}
}

// stringEnd returns the index after the string that starts at text[at].
func stringEnd(text []byte, at int) int {
	for {
		at += 1 + bytes.IndexByte(text[at+1:], '"')
		slashes := 0
		for text[at-1-slashes] == '\\' {
			slashes++
		}
		if slashes%2 == 0 {
			return at + 1
		}
	}
}

// valueEnd returns the index of the comma or brace after the value that starts at text[at].
func valueEnd(text []byte, at int) int {
	for depth := 0; ; at++ {
		switch text[at] {
		case '"':
			at = stringEnd(text, at) - 1
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth < 0 {
				return at
			}
		case ',':
			if depth == 0 {
				return at
			}
		}
	}
}
