package v010

import (
	"encoding/binary"
	"errors"
)

// The encoding keeps every byte, and the difference between nil and empty. Fields come in a fixed order.

var errMalformed = errors.New("a message from another replica is malformed")

// message names its fields once, for both directions.
type message interface{ fields(*codec) }

// codec writes the values that it is shown, or reads into them. In writing it never assigns,
// since values may be shared.
type codec struct {
	data    []byte
	reading bool
	failed  bool
}

func encode(m message) []byte {
	var c codec
	m.fields(&c)
	return c.data
}

// decode fills in m, whose byte slices then point into data.
func decode(data []byte, m message) error {
	c := codec{data: data, reading: true}
	if m.fields(&c); c.failed || len(c.data) > 0 {
		return errMalformed
	}
	return nil
}

func (c *codec) fail() { c.failed, c.data = true, nil }

func number[T ~int | ~int64 | ~uint64](c *codec, v *T) {
	if !c.reading {
		c.data = binary.AppendUvarint(c.data, uint64(*v))
	} else if n, size := binary.Uvarint(c.data); size > 0 {
		*v, c.data = T(n), c.data[size:]
	} else {
		c.fail()
	}
}

// length codes a count of things that take at least a byte each; -1 is nil.
func (c *codec) length(count int, isNil bool) int {
	n := uint64(count) + 1
	if isNil {
		n = 0
	}
	if number(c, &n); c.reading && (c.failed || n > uint64(len(c.data))+1) {
		c.fail()
		return -1
	}
	return int(n) - 1
}

func flag(c *codec, v *bool) {
	n := 0
	if *v {
		n = 1
	}
	if number(c, &n); c.reading {
		*v = n != 0
	}
}

func blob[T ~[]byte](c *codec, v *T) {
	if n := c.length(len(*v), *v == nil); !c.reading {
		c.data = append(c.data, *v...)
	} else if n >= 0 {
		*v, c.data = c.data[:n:n], c.data[n:]
	}
}

func text[T ~string](c *codec, v *T) {
	if n := c.length(len(*v), false); !c.reading {
		c.data = append(c.data, *v...)
	} else if n >= 0 {
		*v, c.data = T(c.data[:n]), c.data[n:]
	}
}

func list[S ~[]T, T any](c *codec, v *S, each func(*codec, *T)) {
	if n := c.length(len(*v), *v == nil); c.reading && n >= 0 {
		*v = make(S, n)
	}
	for i := range *v {
		each(c, &(*v)[i])
	}
}

func optional[T any](c *codec, v **T, each func(*codec, *T)) {
	present := *v != nil
	if flag(c, &present); !present {
		return
	}
	if c.reading {
		*v = new(T)
	}
	each(c, *v)
}

func table[M ~map[string]T, T any](c *codec, v *M, each func(*codec, *T)) {
	n := c.length(len(*v), *v == nil)
	if !c.reading {
		for key, value := range *v {
			text(c, &key)
			each(c, &value)
		}
	} else if n >= 0 {
		*v = M{}
		for range n {
			var key string
			var value T
			text(c, &key)
			each(c, &value)
			(*v)[key] = value
		}
	}
}
