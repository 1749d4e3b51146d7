//go:build unix

package config

import (
	"context"
	"path/filepath"
	"syscall"
	"testing"
)

func TestWatchDoesNotWaitOnAPipe(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	Watch(ctx, path, func() { t.Error("a pipe changed") })
}
