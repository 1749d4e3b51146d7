package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

func expect(t *testing.T, s *Store, key, want string) Record {
	t.Helper()
	got, err := s.Get(t.Context(), key)
	if err != nil || string(got.Value) != want || (got.Value == nil) != (want == "") {
		t.Fatalf("%s holds %q (%v), want %q", key, got.Value, err, want)
	}
	return got
}

func expectSwap(t *testing.T, s *Store, key string, old Record, value []byte, want error) Record {
	t.Helper()
	record, err := s.Swap(t.Context(), key, old, value, time.Hour)
	if !errors.Is(err, want) {
		t.Fatalf("writing %q: got %v, want %v", value, err, want)
	}
	return record
}

// testShared holds what every kind of store does, as seen by two of its users.
func testShared(t *testing.T, one, two *Store) {
	expect(t, one, "k", "")
	first := expectSwap(t, one, "k", Record{}, []byte("a"), nil)
	expectSwap(t, two, "k", Record{}, []byte("b"), ErrChanged)
	second := expectSwap(t, two, "k", expect(t, two, "k", "a"), []byte("b"), nil)
	expectSwap(t, one, "k", first, nil, ErrChanged)
	expectSwap(t, one, "k", second, nil, nil)
	expect(t, two, "k", "")

	var writers sync.WaitGroup
	for _, s := range []*Store{one, two, one, two} {
		writers.Go(func() {
			for added := 0; added < 10; {
				old, _ := s.Get(t.Context(), "count")
				n, _ := strconv.Atoi(string(old.Value))
				if _, err := s.Swap(t.Context(), "count", old, []byte(strconv.Itoa(n+1)), time.Hour); err == nil {
					added++
				} else if !errors.Is(err, ErrChanged) {
					t.Error(err)
					return
				}
			}
		})
	}
	writers.Wait()
	expect(t, one, "count", "40")
	if _, err := two.Put(t.Context(), "count", []byte("0"), time.Hour); err != nil {
		t.Fatal(err)
	}
	expect(t, one, "count", "0")
	if err := errors.Join(one.Delete(t.Context(), "count"), one.Delete(t.Context(), "count")); err != nil {
		t.Fatal(err)
	}
	expect(t, two, "count", "")
}

func TestDirectory(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	s := openDirectory(t, dir)
	expect(t, s, "k", "")
	if _, err := os.Stat(dir); err == nil {
		t.Error("a read created the directory")
	}
	testShared(t, s, openDirectory(t, dir))

	// A crash in mid-write leaves this behind.
	_ = os.WriteFile(filepath.Join(dir, "writing"), []byte("half"), 0o600)
	expectSwap(t, s, "alice", Record{}, []byte("her token"), nil)
	files, _ := filepath.Glob(filepath.Join(dir, "*"))
	for _, file := range append(files, dir) {
		info, _ := os.Stat(file)
		data, _ := os.ReadFile(file)
		if runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 || strings.Contains(string(data), "her token") {
			t.Errorf("%s has mode %v and holds %q", file, info.Mode(), data)
		}
	}

	_ = os.Rename(filepath.Join(dir, nameOf("alice")+recordSuffix), filepath.Join(dir, nameOf("bob")+recordSuffix))
	moved, err := s.Get(t.Context(), "bob")
	if !errors.Is(err, ErrUnreadable) || moved.Value != nil {
		t.Fatalf("a record opened under another key: %q, %v", moved.Value, err)
	}
	expectSwap(t, s, "bob", moved, []byte("his"), nil)

	_, _ = s.Put(t.Context(), "bob", []byte("old"), -time.Second)
	expect(t, s, "bob", "")
}

func openDirectory(t *testing.T, dir string) *Store {
	s := InDirectory(dir)
	t.Cleanup(s.Close)
	return s
}

func TestASweepLeavesWhatIsInUse(t *testing.T) {
	dir := t.TempDir()
	s := openDirectory(t, dir)
	owner, _ := s.Owner(t.Context())
	_, _ = s.Put(t.Context(), "old", []byte("old"), -time.Second)
	_, _ = s.Put(t.Context(), "new", []byte("new"), time.Hour)
	for _, name := range []string{"dead" + ownerSuffix, "writing1", "writing2"} {
		_ = os.WriteFile(filepath.Join(dir, name), nil, 0o600)
	}
	_ = os.Chtimes(filepath.Join(dir, "writing1"), time.Time{}, time.Now().Add(-2*draftLifetime))

	next := openDirectory(t, dir)
	expectSwap(t, next, "other", Record{}, nil, nil)
	next.backend.(*directory).sweeper.running.Wait()
	left, _ := fs.Glob(os.DirFS(dir), "*")
	want := []string{"key", "lock", "writing2", owner + ownerSuffix, nameOf("new") + recordSuffix}
	if slices.Sort(want); !slices.Equal(left, want) {
		t.Errorf("left %q, want %q", left, want)
	}
}

// testOwners closes one.
func testOwners(t *testing.T, one, two *Store) {
	owner, err := one.Owner(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range []*Store{one, two} {
		if gone, err := s.Gone(t.Context(), owner); gone || err != nil {
			t.Fatalf("a live owner: got %v, %v", gone, err)
		}
	}
	one.Close()
	for gone := false; !gone; _ = pause(t.Context(), time.Millisecond) {
		if gone, err = two.Gone(t.Context(), owner); err != nil {
			t.Fatal(err)
		}
	}
}

func TestOwnersOfADirectory(t *testing.T) {
	dir := t.TempDir()
	testOwners(t, openDirectory(t, dir), openDirectory(t, dir))
}
