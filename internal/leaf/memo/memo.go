// Package memo remembers results, so that work is done once for each distinct input.
package memo

import "sync"

// A Map holds a result for each key. Its zero value is empty, and it is safe for
// concurrent use.
type Map[K comparable, V any] struct {
	mu      sync.RWMutex
	results map[K]V
}

// Get returns the result for a key, and calls work for it if there is none. Callers that
// ask at the same moment may each do the work, but all get the same result.
func (m *Map[K, V]) Get(key K, work func() V) V {
	m.mu.RLock()
	result, ok := m.results[key]
	m.mu.RUnlock()
	if ok {
		return result
	}
	result = work()
	m.mu.Lock()
	defer m.mu.Unlock()
	if first, ok := m.results[key]; ok {
		return first
	}
	if m.results == nil {
		m.results = map[K]V{}
	}
	m.results[key] = result
	return result
}
