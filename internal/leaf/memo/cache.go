package memo

import "sync"

// cacheSize is how many bytes a cache holds before it starts afresh.
const cacheSize = 12 << 20

// A Cache is like a [Map] that is emptied when it is full, so that its memory is bounded.
// Its zero value is empty, and it is safe for concurrent use.
type Cache[K comparable, V any] struct {
	// Room is how many bytes it holds, if that is more than the usual 12 MB.
	Room int

	mu      sync.Mutex
	results map[K]V
	size    int
}

// Get returns the result for a key. If there is none, work gives it and the bytes that it holds.
func (c *Cache[K, V]) Get(key K, work func() (result V, size int)) V {
	result, _ := c.Load(key, func() (V, int, error) {
		result, size := work()
		return result, size, nil
	})
	return result
}

// Load is like [Cache.Get] for work that may fail. A failure is not kept.
func (c *Cache[K, V]) Load(key K, work func() (result V, size int, err error)) (V, error) {
	const entrySize = 256 // about what a key and its place take, with the room that the collector leaves
	c.mu.Lock()
	result, ok := c.results[key]
	c.mu.Unlock()
	if ok {
		return result, nil
	}
	result, size, err := work()
	room := max(c.Room, cacheSize)
	if err != nil || size > room {
		return result, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.size += entrySize + size
	if c.results == nil || c.size > room {
		c.results, c.size = map[K]V{}, entrySize+size
	}
	c.results[key] = result
	return result, nil
}

// Clear forgets all results.
func (c *Cache[K, V]) Clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.results = nil
}
