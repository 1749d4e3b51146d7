//go:build linux

package main

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"
)

// payload is a call's arguments, which come back as its result.
type payload struct {
	text string
	// rows is a JSON array like a query's result, or "".
	rows string
	// forService puts the text in the gRPC service's message.
	forService bool
}

const lastRow = "the last row"

// payloadOf returns arguments of about size bytes of JSON: one long text, or rows of small fields with some escapes.
func payloadOf(size int, rows bool) payload {
	const words = "Pack my box with five dozen liquor jugs. "
	if !rows {
		return payload{text: strings.Repeat(words, size/len(words)+1)[:size-len(payload{}.arguments())]}
	}
	var array strings.Builder
	for i := 0; array.Len() < size-smallest; i++ {
		fmt.Fprintf(&array, `{"id":%d,"name":"Item %[1]d","price":%d.25,"active":%t,"tags":["a","b"],"note":"say \"hé\"\n","parent":null},`, i, i%97, i%2 == 0)
	}
	return payload{text: words, rows: "[" + array.String() + `{"name":"` + lastRow + `"}]`}
}

func (p payload) arguments() string {
	arguments := `{` + jsonTag + `,"count":3,"exact":true,"text":"` + p.text + `"`
	if p.rows != "" {
		arguments += `,"rows":` + p.rows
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
	if p.rows != "" {
		marks = append(marks, lastRow)
	}
	return script{request, p.text, marks}
}
