package telemetry

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func reporting(w io.Writer) (b *Batcher) {
	b = NewBatcher(w, func(dropped int64) { fmt.Fprintf(b, "dropped %d\n", dropped) })
	return b
}

func TestBatcherKeepsEveryLineInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got, want strings.Builder
		b := reporting(&got)
		for i := range 10_000 {
			if fmt.Fprintln(io.MultiWriter(b, &want), i); i%1000 == 0 {
				time.Sleep(batchDelay)
			}
		}
		if b.Flush(); got.String() != want.String() {
			t.Errorf("got %d bytes, want %d", got.Len(), want.Len())
		}
	})
}

func TestAStalledOutputBlocksNothingAndIsToldWhatItLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, w := io.Pipe()
		b, line := reporting(w), strings.Repeat("x", 1023)+"\n"
		fmt.Fprint(b, line)
		b.Flush() // which gives up, with that line on its way
		for range maxPendingBytes/len(line) + 7 {
			fmt.Fprint(b, line)
		}
		go func() { b.Flush(); w.Close() }()
		if got, _ := io.ReadAll(r); string(got) != strings.Repeat(line, 1+maxPendingBytes/len(line))+"dropped 7\n" {
			t.Errorf("got %d bytes that end in %q", len(got), got[len(got)-20:])
		}
		fmt.Fprint(b, line) // to a closed pipe
		if b.Flush(); b.Dropped() != 8 {
			t.Errorf("%d dropped", b.Dropped())
		}
	})
}
