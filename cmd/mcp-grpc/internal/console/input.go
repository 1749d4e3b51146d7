package console

import (
	"bytes"
	"context"
	"io"
)

const ctrlC = 3

// input reads only when asked to, and stops waiting when its context ends.
type input struct {
	source io.Reader
	ctx    context.Context
	// raw is set when Ctrl-C arrives as a byte and not as a signal.
	raw bool

	pending chan chunk // the read in flight, if any
	rest    chunk
}

type chunk struct {
	data []byte
	err  error
}

func (in *input) Read(p []byte) (int, error) {
	if len(in.rest.data) == 0 && in.rest.err == nil {
		if in.pending == nil {
			in.pending = make(chan chunk, 1)
			// Nothing portable interrupts a read of standard input, so this cannot be waited
			// for. There is at most one, and the next Read takes it over.
			go func(done chan<- chunk) {
				buffer := make([]byte, 4096)
				n, err := in.source.Read(buffer)
				done <- chunk{buffer[:n], err}
			}(in.pending)
		}
		select {
		case in.rest = <-in.pending:
			in.pending = nil
		case <-in.ctx.Done():
			return 0, in.ctx.Err()
		}
	}
	if in.raw && bytes.IndexByte(in.rest.data, ctrlC) >= 0 {
		return 0, ErrInterrupted
	}
	if len(in.rest.data) == 0 {
		return 0, in.rest.err
	}
	// A line at a time, so that a reader which is thrown away takes no later answer with it.
	line := in.rest.data
	if end := bytes.IndexAny(line, "\r\n"); end >= 0 {
		line = line[:end+1]
	}
	n := copy(p, line)
	in.rest.data = in.rest.data[n:]
	return n, nil
}

// Reader returns a reader of source that stops waiting when ctx ends.
func Reader(ctx context.Context, source io.Reader) io.Reader { return &input{source: source, ctx: ctx} }
