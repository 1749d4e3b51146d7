package telemetry

import (
	"strings"
	"testing"
)

type writes chan string

func (w writes) Write(p []byte) (int, error) {
	w <- string(p)
	return len(p), nil
}

func TestBatcherLosesNoLine(t *testing.T) {
	out := make(writes, 8)
	b := NewBatcher(out)
	_, _ = b.Write([]byte("by itself\n"))
	got := <-out
	big := strings.Repeat("x", batchBytes)
	if _, _ = b.Write([]byte(big)); len(out) != 1 {
		t.Error("more than the bound is waiting")
	}
	_, _ = b.Write([]byte("at close\n"))
	b.Close()
	_, _ = b.Write([]byte("after\n"))
	for len(out) > 0 {
		got += <-out
	}
	if got != "by itself\n"+big+"at close\nafter\n" {
		t.Errorf("got %.100q", got)
	}
}
