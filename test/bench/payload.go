//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"
)

// load is a payload, and how many callers send it at once.
type load struct {
	name, title string
	callers     int
	payload     payload
}

const smallest = 100

var (
	small    = &load{"small", "100 B, 64 callers", 64, textOf(smallest)}
	alone    = &load{"alone", "100 B, one caller", 1, textOf(smallest)}
	rows     = &load{"rows", "10 KB of rows, 64 callers", 64, rowsOf(10_000)}
	document = &load{"document", "a document of 1 MB, one caller", 1, documentOf(1_000_000)}
	bulk     = &load{"bulk", "1 MB of rows, one caller", 1, rowsOf(1_000_000)}

	loads = []*load{small, alone, rows, document, bulk}
)

func (l *load) isSmall() bool { return l == small || l == alone }

// payload is a call's arguments, which come back as its result.
type payload struct {
	text string
	// rows is a JSON array like a query's result, and document a long text like a file's. Either may be "".
	rows, document string
}

const (
	words = "Pack my box with five dozen liquor jugs. "
	// last stands at the end of the rows or the document.
	last = "the last line"
)

// textOf returns arguments of size bytes of JSON, with one plain text.
func textOf(size int) payload {
	return payload{text: strings.Repeat(words, size/len(words)+1)[:size-len(payload{}.arguments())]}
}

// rowsOf returns arguments of about size bytes: objects of small fields, with some escapes.
func rowsOf(size int) payload {
	var array strings.Builder
	for i := 0; array.Len() < size-smallest; i++ {
		fmt.Fprintf(&array, `{"id":%d,"name":"Item %[1]d","price":%d.25,"active":%t,"tags":["a","b"],"note":"say \"hé\"\n","parent":null},`, i, i%97, i%2 == 0)
	}
	return payload{text: words, rows: "[" + array.String() + `{"name":"` + last + `"}]`}
}

// documentOf returns arguments of about size bytes: prose and code in short lines, with quotes, tabs and other scripts.
func documentOf(size int) payload {
	var text strings.Builder
	for i := 0; text.Len() < size; i++ {
		fmt.Fprintf(&text, "## Step %d\n\nThe café's menu (菜单) is read from \"C:\\menus\" once a day, and kept until it changes.\n\n"+
			"\tif err := load(\"menu-%[1]d\"); err != nil {\n\t\treturn fmt.Errorf(\"reading: %%w\", err)\n\t}\n\n", i)
	}
	return payload{text: words, document: text.String() + last}
}

func (p payload) arguments() string {
	arguments := `{` + jsonTag + `,"count":3,"exact":true,"text":"` + p.text + `"`
	if p.rows != "" {
		arguments += `,"rows":` + p.rows
	}
	if p.document != "" {
		quoted, _ := json.Marshal(p.document) // a string always has a JSON form
		arguments += `,"document":` + string(quoted)
	}
	return arguments + `}`
}

func (p payload) structure() *structpb.Struct {
	arguments := new(structpb.Struct)
	if err := arguments.UnmarshalJSON([]byte(p.arguments())); err != nil {
		panic(err)
	}
	return arguments
}

func (p payload) script(request []byte, marks ...string) script {
	if p.rows != "" || p.document != "" {
		marks = append(marks, last)
	}
	return script{request, p.text, marks}
}
