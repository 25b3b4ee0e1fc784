package attempt

import (
	"path"
	"strings"
	"sync"
)

// A set holds names or paths. Its zero value is empty. It is safe for concurrent use, since
// a call may still be running when the step that made it has ended.
type set struct{ members sync.Map }

func (s *set) add(member string) { s.members.Store(member, true) }

func (s *set) has(member string) bool {
	_, found := s.members.Load(member)
	return found
}

func (s *set) isEmpty() bool {
	for range s.members.Range {
		return false
	}
	return true
}

// covers reports whether dir is one of the set's folders, or is inside one.
func (s *set) covers(dir string) bool {
	for !s.has(dir) && strings.Contains(dir, "/") {
		dir = path.Dir(dir)
	}
	return s.has(dir)
}
