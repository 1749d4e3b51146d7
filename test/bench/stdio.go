//go:build linux

package main

import (
	"bufio"
	"bytes"
	"io"
	"sync"
)

// stdioLink puts all callers on the subject's pipes, as one host.
func stdioLink(p *process, c toolCall) (*link, error) {
	lines := bufio.NewReaderSize(p.stdout, maxMessage)
	if _, err := io.WriteString(p.stdin, initialize+"\n"); err != nil {
		return nil, err
	}
	if _, err := lines.ReadSlice('\n'); err != nil {
		return nil, err
	}
	if _, err := io.WriteString(p.stdin, initialized+"\n"); err != nil {
		return nil, err
	}
	var waiting sync.Map // for each id, the function that takes its reply
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for {
			line, err := lines.ReadSlice('\n')
			if err != nil {
				return
			}
			if take, found := waiting.LoadAndDelete(idOf(line)); found {
				take.(func([]byte))(line)
			}
		}
	}()
	s := c.message("")
	s.request = append(s.request, '\n')
	dial := func() func([]byte, *[]byte) error {
		done := make(chan struct{}, 1)
		return func(request []byte, reply *[]byte) error {
			waiting.Store(idOf(request), func(line []byte) {
				*reply = append((*reply)[:0], line...)
				done <- struct{}{}
			})
			if _, err := p.stdin.Write(request); err != nil {
				return err
			}
			select {
			case <-done:
				return nil
			case <-ended:
				return io.ErrUnexpectedEOF
			}
		}
	}
	return &link{s, dial, func() {}}, nil
}

// idOf returns the id of a message, which every subject writes before the payload.
func idOf(message []byte) string {
	_, rest, _ := bytes.Cut(message, []byte(`"id":`))
	return string(rest[:min(len(rest), len(serial))])
}
