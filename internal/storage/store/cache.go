package store

import "sync"

// cacheSize is how many bytes a cache holds before it starts afresh.
const cacheSize = 12 << 20

// A cache keeps what was read lately. Its zero value is empty, and it is safe for
// concurrent use.
type cache[V any] struct {
	mu     sync.Mutex
	values map[string]V
	size   int
	// room, if set, is used in place of cacheSize.
	room int
}

// get returns the value under key. If there is none, load gives it and its size.
func (c *cache[V]) get(key string, load func() (V, int, error)) (V, error) {
	c.mu.Lock()
	v, ok := c.values[key]
	c.mu.Unlock()
	if ok {
		return v, nil
	}
	v, size, err := load()
	if err != nil {
		return v, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.size += size
	if c.values == nil || c.size > max(c.room, cacheSize) {
		c.values, c.size = map[string]V{}, size
	}
	c.values[key] = v
	return v, nil
}

func (c *cache[V]) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.values = nil
}
