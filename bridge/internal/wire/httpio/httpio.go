// Package httpio reads the requests and writes the responses of the HTTP fronts, within bounds.
package httpio

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

const (
	// A reader must take each chunk within writeTimeout, however large the reply.
	writeTimeout = 30 * time.Second
	chunk        = 256 << 10
)

// ReadBody returns a request's body. The bridge's limits have read a large one by then.
func ReadBody(r *http.Request, maxBytes int) ([]byte, error) {
	tooLarge := func() error {
		return core.Errorf(core.RequestTooLarge, "the body is larger than the limit of %d bytes (limits.maxMessageBytes)", maxBytes)
	}
	if r.ContentLength > int64(maxBytes) {
		return nil, tooLarge()
	}
	if r.ContentLength == 0 {
		return nil, nil
	}
	var body []byte
	var err error
	switch read, isRead := r.Body.(*Body); {
	case isRead:
		body = read.Bytes()
	case r.ContentLength > 0:
		body = make([]byte, r.ContentLength)
		_, err = io.ReadFull(r.Body, body)
	default:
		body, err = io.ReadAll(io.LimitReader(r.Body, int64(maxBytes)+1))
	}
	if _, capped := errors.AsType[*http.MaxBytesError](err); capped || len(body) > maxBytes { // a program that mounts the bridge may cap it
		return nil, tooLarge()
	}
	if err != nil {
		return nil, core.Errorf(core.InvalidRequest, "the body could not be read: %v", err)
	}
	return bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF"))), nil // Windows tools write this mark
}

// ReadObject returns a request's body, a JSON object whatever its Content-Type says.
// An empty body is {}.
func ReadObject(r *http.Request, maxBytes int) (rawjson.Value, error) {
	text, err := ReadBody(r, maxBytes)
	if err != nil {
		return nil, err
	}
	if len(text) == 0 {
		return rawjson.EmptyObject, nil
	}
	object, err := rawjson.Clean(text)
	if err != nil {
		return nil, core.Errorf(core.InvalidRequest, "the body must be a JSON object: %v", err)
	}
	if !object.IsObject() {
		return nil, core.Errorf(core.InvalidRequest, "the body must be a JSON object")
	}
	return object, nil
}

// Path returns a request's path as it was sent, in which %2F is not a slash.
func Path(r *http.Request) string { return cmp.Or(r.URL.RawPath, r.URL.EscapedPath()) }

// IsTwoWay reports whether a path's caller reads replies while its body is still open. Such a body
// cannot be read ahead, so its front must bound each message.
func IsTwoWay(path string) bool { return strings.HasPrefix(path, "/grpc.reflection.") }

var units = map[byte]time.Duration{
	'H': time.Hour, 'M': time.Minute, 'S': time.Second, 'm': time.Millisecond, 'u': time.Microsecond, 'n': time.Nanosecond,
}

// Context returns a request's context, with the deadline of its Grpc-Timeout header.
func Context(r *http.Request) (context.Context, context.CancelFunc, error) {
	text := r.Header.Get("Grpc-Timeout")
	if text == "" {
		return r.Context(), func() {}, nil
	}
	unit := units[text[len(text)-1]]
	count, err := strconv.ParseUint(text[:len(text)-1], 10, 32)
	if err != nil || unit == 0 {
		return nil, nil, core.Errorf(core.InvalidRequest, "Grpc-Timeout is %.40q; it must be a whole number and a unit, such as 500m (milliseconds), 30S, 5M or 1H", text)
	}
	ctx, cancel := context.WithTimeout(r.Context(), time.Duration(min(int64(count), int64(math.MaxInt64/unit)))*unit)
	return ctx, cancel, nil
}

// Writer is a response whose writes fail if the caller stops reading.
type Writer struct{ http.ResponseWriter }

// Unwrap is for [http.ResponseController].
func (w Writer) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w Writer) Write(text []byte) (written int, err error) {
	for written < len(text) && err == nil {
		w.deadline(time.Now().Add(writeTimeout))
		var n int
		n, err = w.ResponseWriter.Write(text[written:min(len(text), written+chunk)])
		written += n
	}
	return written, err
}

// FlushError sends what has been written.
func (w Writer) FlushError() error {
	w.deadline(time.Now().Add(writeTimeout))
	err := http.NewResponseController(w.ResponseWriter).Flush()
	w.deadline(time.Time{}) // on HTTP/2 one that passes resets even a quiet stream
	if errors.Is(err, http.ErrNotSupported) {
		return nil
	}
	return err
}

func (w Writer) deadline(t time.Time) {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(t) // a wrapped response may not support it, and still works
}

var jsonType, noSniff = []string{"application/json"}, []string{"nosniff"}

// WriteJSON sends a whole reply.
func WriteJSON(w http.ResponseWriter, status int, body []byte) {
	header := w.Header()
	header["Content-Type"], header["X-Content-Type-Options"], header["Content-Length"] = jsonType, noSniff, []string{strconv.Itoa(len(body))}
	w.WriteHeader(status)
	_, _ = Writer{w}.Write(body) // the caller has left, and there is nobody else to tell
}
