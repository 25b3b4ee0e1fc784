package session

import (
	"cmp"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/store"
)

// A Call is a request that a transport has recorded or replayed.
type Call struct {
	At time.Time
	// Name is the [CallName] of its recording.
	Name string
	// File and Index say where the recording that answered it is. File is "" for a live call.
	File  string
	Index int
}

type callLog struct {
	mu    sync.Mutex
	calls []Call
}

// CallName returns the method and the URL of a stored request.
func CallName(r exchange.Request) string { return r.Method + " " + r.URL }

// IsRead reports whether a request with that method changes nothing.
func IsRead(method string) bool {
	return method == http.MethodGet || method == http.MethodHead
}

// Calls returns the calls so far. Only a transport with a fixed scope keeps them. They include
// the calls of the transports that [Transport.For] has made from it.
func (t *Transport) Calls() []Call {
	t.calls.mu.Lock()
	defer t.calls.mu.Unlock()
	return slices.Clone(t.calls.calls)
}

// noteCall notes a call, with the recording that answers it, or nil.
func (t *Transport) noteCall(c *call, from *store.Entry) {
	if !t.Fixed {
		return
	}
	noted := Call{At: time.Now()}
	if from != nil {
		noted.File, noted.Index = from.File, from.Index
	}
	if clean, err := c.request.Clean(t.session.policy); err == nil { // otherwise it has no recording to name
		noted.Name = CallName(clean)
	}
	log := &cmp.Or(t.whole, t).calls
	log.mu.Lock()
	defer log.mu.Unlock()
	log.calls = append(log.calls, noted)
}
