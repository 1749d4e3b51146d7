package config

import (
	"bytes"
	"context"
	"io/fs"
	"os"
	"time"
)

const (
	pollEvery = time.Second
	// settle is how long new content must stay the same, so that half a save is not taken for one.
	settle = 200 * time.Millisecond
)

// Watch calls changed each time the content at path has changed, and returns when ctx
// ends. It reads the file once a second, so it also sees one that was renamed into
// place or, as in Kubernetes, reached through a new symlink. It waits out a file
// that cannot be read, and never reads a pipe or a device.
func Watch(ctx context.Context, path string, changed func()) {
	known, _ := readRegular(path)
	pending := known
	for delay := pollEvery; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
		}
		delay = pollEvery
		switch now, err := readRegular(path); {
		case err != nil || bytes.Equal(now, known):
			pending = known
		case bytes.Equal(now, pending):
			known = now
			changed()
		default:
			pending, delay = now, settle
		}
	}
}

// readRegular refuses what a read could wait on for good, or take another reader's input from.
func readRegular(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fs.ErrInvalid
	}
	return readFile(path)
}
