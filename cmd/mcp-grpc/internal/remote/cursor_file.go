package remote

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"sync"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

const (
	cursorFormat = 1
	// saveInterval is how long a cursor may wait to be saved. A reader that is killed repeats that much.
	saveInterval = 100 * time.Millisecond
	// maxPrinted bounds [position.Printed]. The events past it come again.
	maxPrinted = 10_000
)

// position is what a cursor file holds. A cursor of other events could skip some of these, so
// it says which they are.
type position struct {
	Version   int            `json:"version"`
	Server    string         `json:"server"`
	Name      string         `json:"name"`
	Arguments map[string]any `json:"arguments"`
	Cursor    *string        `json:"cursor"`
	// Printed has the ids of the events after the cursor that were printed. Many servers move the cursor only
	// once for a batch, so a run that stops inside each batch would otherwise never get further.
	Printed []string `json:"printed,omitempty"`
	// AfterGap says that a gap came before those. It comes again when the cursor is used again.
	AfterGap bool `json:"afterGap,omitempty"`
}

// cursorFile keeps the cursor of `mcp-grpc events`.
type cursorFile struct {
	path string
	// due are the events that an earlier run printed, and that have yet to come again.
	due []string

	mu    sync.Mutex
	saved position
	// pending is set while a cursor waits to be saved, and written once one has been.
	pending *time.Timer
	written bool
	err     error
}

func decodeExactly(text []byte, v any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(v)
}

// openCursorFile reads the position of req's events. A file that is absent or empty has none.
func openCursorFile(path string, req *pb.StreamEventsRequest) (*cursorFile, error) {
	want := position{Version: cursorFormat, Server: req.GetServer(), Name: req.GetName()}
	if err := decodeExactly([]byte(req.GetArgumentsJson()), &want.Arguments); err != nil {
		return nil, err
	}
	text, err := os.ReadFile(path)
	if err == nil {
		text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target // so that saving does not replace a link
	}
	var found position
	switch err := decodeExactly(text, &found); {
	case errors.Is(err, io.EOF):
		return &cursorFile{path: path, saved: want}, nil
	case err != nil || found.Version < 1:
		return nil, fmt.Errorf("%s is no cursor file of this command; name a new file, and give a bare cursor with --cursor", path)
	case found.Version > cursorFormat:
		return nil, fmt.Errorf("%s is from a later release of mcp-grpc", path)
	}
	want.Cursor, want.Printed, want.AfterGap = found.Cursor, found.Printed, found.AfterGap
	if !reflect.DeepEqual(found, want) {
		arguments, _ := json.Marshal(found.Arguments) // it has just been JSON
		return nil, fmt.Errorf("%s has the cursor of %q on %q with the arguments %s; name another file", path, found.Name, found.Server, arguments)
	}
	return &cursorFile{path: path, saved: found, due: found.Printed}, nil
}

// repeats reports whether a message is an event that an earlier run printed.
func (f *cursorFile) repeats(m *pb.StreamEventsResponse) bool {
	event := m.GetEvent()
	if event != nil && len(f.due) > 0 && f.due[0] == event.GetEventId() {
		f.due = f.due[1:]
		return true
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if (event != nil || m.GetGap() != nil && !f.saved.AfterGap) && len(f.due) > 0 { // the server does not replay what it sent before
		f.due, f.saved.Printed = nil, nil
	}
	return false
}

// keep saves the position after a message: the first at once, since a restart without it would begin from then.
// Its error may be that of an earlier save.
func (f *cursorFile) keep(m *pb.StreamEventsResponse, repeated bool) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch id := m.GetEvent().GetEventId(); {
	case m.Cursor == nil || f.saved.Cursor == nil || m.GetCursor() != *f.saved.Cursor:
		f.saved.Cursor, f.saved.Printed, f.saved.AfterGap = m.Cursor, nil, false
	case id != "" && !repeated && len(f.saved.Printed) < maxPrinted:
		f.saved.Printed = append(f.saved.Printed, id)
	}
	f.saved.AfterGap = f.saved.AfterGap || m.GetGap() != nil
	switch {
	case !f.written:
		f.save()
	case f.pending == nil:
		f.pending = time.AfterFunc(saveInterval, func() { _ = f.close() }) // the next keep returns the error
	}
	return f.err
}

// close saves the cursor that waits, if one does.
func (f *cursorFile) close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.pending != nil {
		f.pending.Stop()
		f.pending = nil
		f.save()
	}
	return f.err
}

func (f *cursorFile) save() {
	f.written = true
	if err := replaceFile(f.path, f.saved); err != nil {
		f.err = fmt.Errorf("saving the cursor: %w", err)
	}
}

// replaceFile writes a value as JSON. The file has its old content or the new, whatever happens meanwhile.
func replaceFile(path string, value any) error {
	temporary, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(json.NewEncoder(temporary).Encode(value), temporary.Sync(), temporary.Close()); err != nil {
		return err
	}
	return os.Rename(temporary.Name(), path)
}
