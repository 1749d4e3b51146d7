package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/store/seal"
)

const (
	recordSuffix = ".record"
	ownerSuffix  = ".owner"
	draftPrefix  = "writing"
)

// StateDirectory returns the directory that the setting stateDir stands for.
func StateDirectory(configured string) string {
	if configured != "" {
		return configured
	}
	base, err := os.UserConfigDir()
	if err != nil { // a service with no home
		base = "/var/lib"
	}
	return filepath.Join(base, "mcp-grpc", "state")
}

// InDirectory returns a store that the processes of one user share. Nothing is created before
// the first write. The file "key" holds the secret that seals. A record's file holds its expiry
// in Unix milliseconds, a line break, and the record. An owner keeps a file of its own locked.
func InDirectory(path string) *Store {
	return newStore(&directory{path: path, writing: make(chan struct{}, 1)})
}

type directory struct {
	path     string
	key      atomic.Pointer[directoryKey]
	presence atomic.Pointer[flock.Flock]
	writing  chan struct{}
	sweeper  sweeper

	mu sync.Mutex
	// waiting are the changes that the next holder of the lock makes.
	waiting []*change
}

type directoryKey struct {
	secret string
	sealer *seal.Sealer
}

func (*directory) check(context.Context) error { return nil }

func (d *directory) close() {
	d.sweeper.stop()
	if presence := d.presence.Swap(nil); presence != nil {
		_ = presence.Unlock()          // the system does it at the latest
		_ = os.Remove(presence.Path()) // or a sweep
	}
}

func (d *directory) announce(ctx context.Context, owner string) error {
	if d.presence.Load() != nil {
		return nil
	}
	return d.locked(ctx, func() error { // so that no sweep sees the file before it is locked
		if d.presence.Load() != nil {
			return nil
		}
		presence := flock.New(filepath.Join(d.path, owner+ownerSuffix))
		if err := presence.Lock(); err != nil {
			return err
		}
		d.presence.Store(presence)
		return nil
	})
}

func (d *directory) gone(_ context.Context, owner string) (bool, error) {
	presence := flock.New(filepath.Join(d.path, owner+ownerSuffix), flock.SetFlag(os.O_RDONLY))
	free, err := presence.TryRLock()
	if errors.Is(err, fs.ErrNotExist) {
		return true, nil
	}
	return free, errors.Join(err, presence.Unlock())
}

// sealer reads the key each time, since a user may delete the directory and log in again.
func (d *directory) sealer() (*seal.Sealer, error) {
	path := filepath.Join(d.path, "key")
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		data, err = d.createKey(path)
	}
	if err != nil {
		return nil, err
	}
	key, secret := d.key.Load(), strings.TrimSpace(string(data))
	if secret == "" {
		return nil, fmt.Errorf("%s is empty; delete it and log in again", path)
	}
	if key == nil || key.secret != secret {
		key = &directoryKey{secret, seal.New([]string{secret}, "")}
		d.key.Store(key)
	}
	return key.sealer, nil
}

// createKey returns the key that it wrote, or that of a process that came first.
func (d *directory) createKey(path string) (key []byte, err error) {
	err = d.replace(context.Background(), path, []byte(rand.Text()+rand.Text()), func() error {
		if _, err := os.Stat(path); err == nil {
			return ErrChanged
		}
		return nil
	})
	if err != nil && !errors.Is(err, ErrChanged) {
		return nil, err
	}
	return os.ReadFile(path)
}

func (d *directory) get(_ context.Context, name string) (string, error) {
	return readRecord(filepath.Join(d.path, name+recordSuffix))
}

// readRecord returns "" for a record that is missing or has expired.
func readRecord(path string) (string, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	expiry, sealed, _ := strings.Cut(string(data), "\n")
	if hasPassed(expiry) {
		return "", nil
	}
	return strings.TrimSpace(sealed), err
}

func hasPassed(expiry string) bool {
	ms, err := strconv.ParseInt(expiry, 10, 64)
	return err == nil && ms < time.Now().UnixMilli()
}

func (d *directory) swap(ctx context.Context, name string, old *string, sealed string, expires time.Time) error {
	defer d.sweeper.startIfDue(d)
	path := filepath.Join(d.path, name+recordSuffix)
	unchanged := func() error {
		if old == nil {
			return nil
		}
		current, err := readRecord(path)
		if err == nil && current != *old {
			return ErrChanged
		}
		return err
	}
	if sealed != "" {
		return d.replace(ctx, path, fmt.Appendf(nil, "%d\n%s\n", expires.UnixMilli(), sealed), unchanged)
	}
	return d.commit(ctx, func() error {
		if err := unchanged(); err != nil {
			return err
		}
		if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	})
}

// replace writes a file if allowed returns nil. It leaves the old content or the new, whenever the
// process or the machine stops. Writers wait for the disk side by side, and not under the lock.
func (d *directory) replace(ctx context.Context, path string, data []byte, allowed func() error) error {
	if err := os.MkdirAll(d.path, 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(d.path, draftPrefix)
	if err != nil {
		return err
	}
	_, err = draft.Write(data)
	if err = errors.Join(err, draft.Sync(), draft.Close()); err == nil {
		err = d.commit(ctx, func() error {
			if err := allowed(); err != nil {
				return err
			}
			return os.Rename(draft.Name(), path)
		})
	}
	if err != nil {
		_ = os.Remove(draft.Name()) // or a sweep does
	}
	return err
}
