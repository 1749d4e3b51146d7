//go:build linux

package main

import (
	"bytes"
	"errors"
	"testing"
)

func TestCallerRefusesWrongReplies(t *testing.T) {
	text := textOf(1000).text
	var previous []byte
	for name, c := range map[string]struct {
		reply func(request []byte) []byte
		want  error
	}{
		"its own":      {bytes.Clone, nil},
		"another's":    {func([]byte) []byte { return previous }, errWrongReply},
		"cut short":    {func(r []byte) []byte { return r[:len(r)-3] }, errWrongReply},
		"a wrong byte": {func(r []byte) []byte { return bytes.Replace(r, []byte("jugs"), []byte("mugs"), 1) }, errWrongReply},
		"empty":        {func([]byte) []byte { return nil }, errWrongReply},
	} {
		answer := bytes.Clone
		l := &link{script: script{[]byte(payload{text: text}.arguments()), text, []string{jsonTag}}, dial: func() func([]byte, *[]byte) error {
			return func(request []byte, reply *[]byte) error { *reply = answer(request); return nil }
		}}
		caller := l.newCaller()
		if err := caller.call(); err != nil || len(caller.request) != 1000 {
			t.Fatalf("a request of %d bytes: %v", len(caller.request), err)
		}
		previous, answer = caller.reply, c.reply
		if err := caller.call(); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}
