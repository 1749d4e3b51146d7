package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"sync"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/internal/socket"
)

// listen listens at a valid address, which is HOST:PORT or unix:///PATH.
func listen(ctx context.Context, cfg bridge.Config, flag, address string) (listener net.Listener, err error) {
	if u, _ := url.Parse(address); u != nil && socket.IsAddress(address) {
		listener, err = listenOnSocket(ctx, u.Path)
	} else {
		listener, err = new(net.ListenConfig).Listen(ctx, "tcp", address)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --%s", err, flag)
	}
	if err := bridge.CheckAddress(cfg, listener.Addr()); err != nil {
		_ = listener.Close() // nothing was accepted on it
		return nil, err
	}
	return listener, nil
}

// listenOnSocket makes a socket that only this user can reach. A folder with the setgid bit is
// meant to be shared, so there the folder's group can reach it too.
func listenOnSocket(ctx context.Context, path string) (net.Listener, error) {
	folder, err := os.Stat(filepath.Dir(path))
	if err != nil {
		return nil, fmt.Errorf("the socket's folder must exist: %w", err)
	}
	if err := removeStaleSocket(ctx, path); err != nil {
		return nil, err
	}
	mode := fs.FileMode(0o600)
	if folder.Mode()&fs.ModeSetgid != 0 {
		mode = 0o660
	}
	restore := createFilesWith(mode) // a chmod afterwards would leave a moment for others to connect
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
	restore()
	if err != nil {
		return nil, err
	}
	own, err := os.Lstat(path)
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	listener.SetUnlinkOnClose(false)
	return socketListener{listener, sync.OnceFunc(func() {
		if now, err := os.Lstat(path); err == nil && os.SameFile(own, now) {
			_ = os.Remove(path) // if it stays, the next start removes it
		}
	})}, nil
}

// removeStaleSocket removes a socket that a killed process has left, and nothing else.
func removeStaleSocket(ctx context.Context, path string) error {
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.Mode().Type() != fs.ModeSocket:
		return fmt.Errorf("%s exists and is not a socket", path)
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", path)
	if err == nil {
		_ = conn.Close()
		return fmt.Errorf("another process listens on %s", path)
	}
	if !errors.Is(err, errRefused) {
		return fmt.Errorf("the socket may be in use: %w", err)
	}
	return os.Remove(path)
}

// socketListener removes its file when it is closed, unless another process has put its own there.
type socketListener struct {
	net.Listener
	remove func()
}

func (l socketListener) Close() error {
	l.remove()
	return l.Listener.Close()
}
