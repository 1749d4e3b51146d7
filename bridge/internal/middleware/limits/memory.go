package limits

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/codec/rpcerr"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
)

const (
	// smallBytes is the most that a request may have without counting against the budget.
	smallBytes = 64 << 10
	// bodyTimeout keeps a sender that stalls from holding its share for good.
	bodyTimeout = time.Minute

	firstChunk, lastChunk = 4 << 10, 256 << 10
)

// reservation is what an HTTP request has of the budget. It is in the request's context.
type reservation struct{ bytes atomic.Int64 }

type reservationKey struct{}

// unreservedSize returns how much more of the budget req needs.
func unreservedSize(ctx context.Context, req *core.Request) int {
	size := req.Params.Size() + req.Meta.Size() + req.Answers.Size() + len(req.State)
	if size <= smallBytes {
		return 0
	}
	if reserved, ok := ctx.Value(reservationKey{}).(*reservation); ok {
		if size -= int(reserved.bytes.Load()); size <= smallBytes {
			return 0
		}
	}
	return size
}

// reserve takes more bytes of the budget, for a request that then has total.
func (l *Limits) reserve(s *settings, more, total int) error {
	if total > s.MaxBufferedBytes { // waiting would not help
		return core.Errorf(core.RequestTooLarge, "the request is larger than %d bytes (limits.maxBufferedBytes)", s.MaxBufferedBytes)
	}
	if !l.bytes.tryAcquire(more, s.MaxBufferedBytes) {
		return busy("large requests in progress leave no room for this one in %d bytes (limits.maxBufferedBytes)", s.MaxBufferedBytes)
	}
	return nil
}

// grow makes reserved cover a body of the given size.
func (l *Limits) grow(s *settings, reserved *reservation, size int64) error {
	if size > int64(s.MaxMessageBytes) {
		return core.Errorf(core.RequestTooLarge, "the request is larger than %d bytes (limits.maxMessageBytes)", s.MaxMessageBytes)
	}
	if size <= smallBytes {
		return nil
	}
	if err := l.reserve(s, int(size-reserved.bytes.Load()), int(size)); err != nil {
		return err
	}
	reserved.bytes.Store(size)
	return nil
}

// HTTP makes a large body take its share of the budget before it is read, and gives
// every body a minute to arrive. It belongs inside authentication.
func (l *Limits) HTTP(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength != 0 {
			// The deadline covers only the body: net/http lifts it when that ends.
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTimeout))
		}
		if 0 <= r.ContentLength && r.ContentLength <= smallBytes {
			next.ServeHTTP(w, r)
			return
		}
		s, reserved := l.current.Load(), new(reservation)
		defer func() { l.bytes.release(int(reserved.bytes.Swap(0))) }()
		r = r.WithContext(context.WithValue(r.Context(), reservationKey{}, reserved))
		var err error
		if r.ContentLength > 0 {
			err = l.grow(s, reserved, r.ContentLength)
		} else {
			err = l.bufferBody(s, reserved, r)
		}
		if err != nil {
			rpcerr.WriteHTTP(w, err)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// bufferBody reads a body of unknown length here, so that a refusal looks the same on
// every route. Each chunk is let go as soon as the handler has read it.
func (l *Limits) bufferBody(s *settings, reserved *reservation, r *http.Request) error {
	var chunks net.Buffers
	var size int64
	for chunk := firstChunk; ; chunk = min(2*chunk, lastChunk) {
		data, err := fill(make([]byte, chunk), r.Body)
		chunks, size = append(chunks, data), size+int64(len(data))
		if err := l.grow(s, reserved, size); err != nil {
			return err
		}
		switch {
		case errors.Is(err, io.EOF):
			r.Body, r.ContentLength = io.NopCloser(&chunks), size
			return nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			return core.Errorf(core.InvalidRequest, "the request's body did not arrive within %v", bodyTimeout)
		case err != nil:
			return core.Errorf(core.InvalidRequest, "the request's body broke off: %v", err)
		}
	}
}

// fill is io.ReadFull, except that it tells a body's end from a body that broke off.
func fill(buffer []byte, body io.Reader) (data []byte, err error) {
	filled := 0
	for filled < len(buffer) && err == nil {
		var n int
		n, err = body.Read(buffer[filled:])
		filled += n
	}
	return buffer[:filled], err
}
