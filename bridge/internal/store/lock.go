package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
)

const (
	lockTimeout = 10 * time.Second
	lockPoll    = 2 * time.Millisecond
)

// change adds, replaces or removes a file of a directory.
type change struct {
	make func() error
	// durable says that its writer waits until it is on the disk.
	durable bool
	outcome chan error
}

// locked runs write while no other goroutine or process writes. The system frees the lock of
// a process that dies.
func (d *directory) locked(ctx context.Context, write func() error) error {
	return d.submit(ctx, &change{make: write})
}

// commit is [directory.locked] for a write that must outlast a stop of the machine.
func (d *directory) commit(ctx context.Context, write func() error) error {
	return d.submit(ctx, &change{make: write, durable: true})
}

// submit returns once a change is made or never will be. Whoever gets the lock makes all that wait,
// so that they share one wait for the disk.
func (d *directory) submit(ctx context.Context, c *change) error {
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	c.outcome = make(chan error, 1)
	d.mu.Lock()
	d.waiting = append(d.waiting, c)
	d.mu.Unlock()

	var failure error
	select {
	case err := <-c.outcome:
		return err
	case d.writing <- struct{}{}:
		failure = d.makeWaiting(ctx)
		<-d.writing
	case <-ctx.Done():
		failure = fmt.Errorf("cannot lock %s: %w", d.path, ctx.Err())
	}
	if failure != nil && d.withdraw(c) {
		return failure
	}
	return <-c.outcome
}

// withdraw reports false if it is too late.
func (d *directory) withdraw(c *change) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	i := slices.Index(d.waiting, c)
	if i >= 0 {
		d.waiting = slices.Delete(d.waiting, i, i+1)
	}
	return i >= 0
}

// makeWaiting fails only if it cannot get the lock, and then leaves the changes waiting.
func (d *directory) makeWaiting(ctx context.Context) error {
	if err := os.MkdirAll(d.path, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(d.path, "lock"))
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return fmt.Errorf("cannot lock %s: %w", d.path, err)
	}
	d.mu.Lock()
	changes := d.waiting
	d.waiting = nil
	d.mu.Unlock()

	outcomes := make([]error, len(changes))
	for i, c := range changes {
		outcomes[i] = c.make()
	}
	unlocked := lock.Unlock()
	if slices.ContainsFunc(changes, func(c *change) bool { return c.durable }) {
		d.sync()
	}
	for i, c := range changes {
		c.outcome <- errors.Join(outcomes[i], unlocked)
	}
	return nil
}

func (d *directory) sync() {
	if dir, err := os.Open(d.path); err == nil {
		_, _ = dir.Sync(), dir.Close() // Windows cannot sync a directory
	}
}
