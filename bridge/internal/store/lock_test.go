package store

import (
	"context"
	"errors"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gofrs/flock"
)

func TestChangesThatWaitTogetherKeepTheirOwnOutcomes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := InDirectory(t.TempDir()).backend.(*directory)
		other := flock.New(filepath.Join(d.path, "lock")) // as another process holds it
		if err := other.Lock(); err != nil {
			t.Fatal(err)
		}
		leaving, leave := context.WithCancel(t.Context())
		var made string
		var writers sync.WaitGroup
		write := func(ctx context.Context, name string, outcome, want error) {
			writers.Go(func() {
				if err := d.commit(ctx, func() error { made += name; return outcome }); !errors.Is(err, want) {
					t.Errorf("%s: got %v, want %v", name, err, want)
				}
			})
			synctest.Wait()
		}
		write(leaving, "a", nil, context.Canceled) // the one that asks for the lock
		write(t.Context(), "b", nil, nil)
		write(leaving, "c", nil, context.Canceled)
		write(t.Context(), "d", ErrChanged, ErrChanged)
		write(t.Context(), "e", nil, nil)
		leave()
		synctest.Wait()
		_ = other.Unlock()
		if writers.Wait(); made != "bde" {
			t.Errorf("made %q", made)
		}

		_ = other.Lock()
		defer func() { _ = other.Unlock() }()
		start := time.Now()
		write(t.Context(), "f", nil, context.DeadlineExceeded)
		write(t.Context(), "g", nil, context.DeadlineExceeded)
		if writers.Wait(); made != "bde" || len(d.waiting) > 0 || time.Since(start) != lockTimeout {
			t.Errorf("made %q, and %d wait after %v", made, len(d.waiting), time.Since(start))
		}
	})
}
