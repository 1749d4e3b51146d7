// Package memo keeps values that are costly to build, within a bound on their bytes.
package memo

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// entryBytes is what an entry counts for besides its value.
const entryBytes = 512

// Cache drops the least recently used value first. The value that was built last stays even
// if it alone is past the bound, since its user would otherwise build it again and again.
type Cache[K comparable, V any] struct {
	maxBytes int

	mu       sync.Mutex
	bytes    int
	built    *simplelru.LRU[K, entry[V]]
	building map[K]func() V
}

type entry[V any] struct {
	value V
	bytes int
}

// New returns an empty Cache.
func New[K comparable, V any](maxBytes int) *Cache[K, V] {
	c := &Cache[K, V]{maxBytes: maxBytes, building: map[K]func() V{}}
	dropped := func(_ K, e entry[V]) { c.bytes -= e.bytes }
	c.built, _ = simplelru.NewLRU(math.MaxInt, dropped) // it fails only for a size below 1
	return c
}

// Get returns the value of a key, which must cover all that build depends on. Those who ask
// during a build wait for it.
func (c *Cache[K, V]) Get(key K, build func() (value V, bytes int)) V {
	c.mu.Lock()
	if e, known := c.built.Get(key); known {
		c.mu.Unlock()
		return e.value
	}
	await := c.building[key]
	if await == nil {
		await = sync.OnceValue(func() V { return c.add(key, build) })
		c.building[key] = await
	}
	c.mu.Unlock()
	return await()
}

func (c *Cache[K, V]) add(key K, build func() (V, int)) V {
	defer func() { // also after a panic
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.building, key)
	}()
	value, bytes := build()
	c.mu.Lock()
	defer c.mu.Unlock()
	e := entry[V]{value, bytes + entryBytes}
	c.built.Add(key, e)
	c.bytes += e.bytes
	for c.bytes > c.maxBytes && c.built.Len() > 1 {
		c.built.RemoveOldest()
	}
	return value
}
