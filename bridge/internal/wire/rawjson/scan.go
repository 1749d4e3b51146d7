package rawjson

import (
	"bytes"
	"iter"
)

// Members yields the name (as a JSON string) and value of each member of an
// object, in order. It yields nothing for any other value.
func (v Value) Members() iter.Seq2[Value, Value] {
	return func(yield func(Value, Value) bool) {
		if !v.IsObject() {
			return
		}
		for i := skipGap(v, 1); i < len(v) && v[i] == '"'; {
			name, value, next := memberAt(v, i)
			if !yield(name, value) {
				return
			}
			i = next
		}
	}
}

// memberAt returns the member whose name opens at i, and the index of the token after it.
func memberAt(v Value, i int) (name, value Value, next int) {
	nameEnd := skipString(v, i)
	start := skipGap(v, nameEnd)
	end, _ := skip(v, start)
	return v[i:nameEnd:nameEnd], v[start:end:end], skipGap(v, end)
}

// Elements yields each element of an array. It yields nothing for any other value.
func (v Value) Elements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if !v.IsArray() {
			return
		}
		for i := skipGap(v, 1); i < len(v) && v[i] != ']'; {
			end, _ := skip(v, i)
			if end == i || !yield(v[i:end:end]) {
				return
			}
			i = skipGap(v, end)
		}
	}
}

// Len returns how many elements or members v has.
func (v Value) Len() (count int) {
	for range v.Members() {
		count++
	}
	for range v.Elements() {
		count++
	}
	return count
}

// Count returns about how many values v holds, at every depth.
func (v Value) Count() (count int) {
	for i := 0; i < len(v); i++ {
		switch v[i] {
		case '"':
			i = skipString(v, i) - 1
		case ',', '[', '{':
			count++
		}
	}
	return count
}

// Depth returns how deeply arrays and objects nest in v: 0 for a scalar.
func (v Value) Depth() int {
	_, depth := skip(v, 0)
	return depth
}

// skipGap passes the space and punctuation between two tokens.
func skipGap(text []byte, i int) int {
	for i < len(text) && (text[i] <= ' ' || text[i] == ',' || text[i] == ':') {
		i++
	}
	return i
}

// skipString returns the index after the string that opens at i.
func skipString(text []byte, i int) int {
	for i++; i < len(text); i++ {
		n := bytes.IndexByte(text[i:], '"')
		if n < 0 {
			break
		}
		i += n
		escapes := 0
		for text[i-1-escapes] == '\\' {
			escapes++
		}
		if escapes%2 == 0 {
			return i + 1
		}
	}
	return len(text)
}

// skip returns the index after the value that starts at i, and that value's
// depth. It is safe, though not meaningful, on invalid text.
func skip(text []byte, i int) (end, deepest int) {
	depth := 0
	for i < len(text) {
		switch text[i] {
		case '"':
			i = skipString(text, i)
			if depth == 0 {
				return i, 0
			}
			continue
		case '{', '[':
			depth++
			deepest = max(deepest, depth)
		case '}', ']':
			if depth == 0 {
				return i, 0
			}
			if depth--; depth == 0 {
				return i + 1, deepest
			}
		case ',', ' ', '\t', '\r', '\n':
			if depth == 0 {
				return i, 0
			}
		}
		i++
	}
	return i, deepest
}

// Scanner reads a value in one pass, however deeply it nests.
type Scanner struct {
	text Value
	at   int
}

// Scan returns a Scanner at the start of v.
func Scan(v Value) Scanner { return Scanner{text: v} }

// Take returns the next name or scalar, or the bracket that opens an object or array.
func (s *Scanner) Take() Value {
	start := skipGap(s.text, s.at)
	switch s.at = start + 1; s.text[start] {
	case '{', '[':
	case '"':
		s.at = skipString(s.text, start)
	default:
		for s.at < len(s.text) && !endsScalar(s.text[s.at]) {
			s.at++
		}
	}
	return s.text[start:s.at]
}

// Peek returns the first byte of what [Scanner.Take] would return.
func (s *Scanner) Peek() byte { return s.text[skipGap(s.text, s.at)] }

// TakeWhole returns the next name or value, with all that is in it.
func (s *Scanner) TakeWhole() Value {
	start := skipGap(s.text, s.at)
	s.at, _ = skip(s.text, start)
	return s.text[start:s.at:s.at]
}

func endsScalar(c byte) bool { return c == ',' || c == '}' || c == ']' || c <= ' ' }

// More reports whether the open object or array has another item. If not, it takes the closing bracket.
func (s *Scanner) More() bool {
	s.at = skipGap(s.text, s.at)
	if c := s.text[s.at]; c != '}' && c != ']' {
		return true
	}
	s.at++
	return false
}
