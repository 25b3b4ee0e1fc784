// Package alias lets a program that holds ids from a recording talk to a live service, which
// has made the same things again under new ids.
//
// Say that a recorded POST /threads gave "thread_old1", and the same call now gives
// "thread_new2". From then on, a request that names thread_old1 is sent with thread_new2, and
// a reply that names thread_new2 reaches the program with thread_old1.
package alias

import (
	"context"
	"net/http"
	"strings"
	"sync"

	"github.com/retake/retake/internal/leaf/httpbody"
)

// A Transport swaps ids in the traffic that it passes to Next. It is safe for concurrent use.
type Transport struct {
	Next http.RoundTripper

	mu sync.Mutex
	// ids holds the live id for each recorded one, and recordedIDs the reverse.
	ids         table
	recordedIDs map[string]string
	// paths holds, by host and path, the live path of each thing whose id is too short to be
	// swapped wherever it stands.
	paths table
}

// A table holds what is live in place of what was recorded. Several workers may each have made
// the thing again, so each has entries of its own. Those of worker 0 are the latest of any.
type table map[entry]string

type entry struct {
	worker   int
	recorded string
}

func (t table) set(worker int, recorded, live string) {
	t[entry{worker, recorded}], t[entry{0, recorded}] = live, live
}

func (t table) get(worker int, recorded string) (live string, ok bool) {
	if live, ok := t[entry{worker, recorded}]; ok {
		return live, true
	}
	live, ok = t[entry{0, recorded}]
	return live, ok
}

type (
	workerKey    struct{}
	liveReplyKey struct{}
)

// WithWorker returns a context whose requests come from one of a program's processes. Where
// that has made a thing itself, they are about its own.
func WithWorker(ctx context.Context, pid int) context.Context {
	return context.WithValue(ctx, workerKey{}, pid)
}

func workerOf(req *http.Request) int {
	pid, _ := req.Context().Value(workerKey{}).(int)
	return pid
}

// WithLiveReply returns a context whose replies keep their live ids, as [Transport.Learn] needs.
func WithLiveReply(ctx context.Context) context.Context {
	return context.WithValue(ctx, liveReplyKey{}, true)
}

// RoundTrip sends a request with live ids, and returns its reply with recorded ones.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if !t.hasIDs() || httpbody.IsSigned(req) {
		return t.Next.RoundTrip(req)
	}
	worker := workerOf(req)
	req, err := swap(func(id string) string { return t.liveID(worker, id) }).inRequest(req)
	if err != nil {
		return nil, err
	}
	res, err := t.Next.RoundTrip(req)
	if err != nil || req.Context().Value(liveReplyKey{}) != nil {
		return res, err
	}
	toRecorded := swap(func(id string) string { return t.recordedID(worker, id) })
	toRecorded.inHeader(res.Header)
	kind := res.Header.Get("Content-Type")
	if req.Method != http.MethodHead && (strings.HasPrefix(kind, "text/") || strings.Contains(kind, "json")) {
		res.Header.Del("Content-Length")
		res.Body, res.ContentLength = toRecorded.inBody(res.Body), -1
	}
	return res, nil
}

func (t *Transport) hasIDs() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.ids) > 0
}

// liveID returns what the service is to get for a word of a worker's.
func (t *Transport) liveID(worker int, id string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if live, ok := t.ids.get(worker, id); ok {
		return live
	}
	return id
}

// recordedID returns what a worker is to get for a word of the service's.
//
// The service may have some other thing under a recorded id, as when it counts from 1 again. The
// program must not take the two for one, so it is given the live id that it has no use for.
func (t *Transport) recordedID(worker int, id string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if recorded, ok := t.recordedIDs[id]; ok {
		return recorded
	}
	spare := id
	for range len(t.ids) {
		live, isInUse := t.ids.get(worker, spare)
		if !isInUse {
			break
		}
		spare = live
	}
	if _, isInUse := t.ids.get(worker, spare); isInUse || spare == id {
		return id
	}
	t.pair(worker, spare, id)
	return spare
}

// pair makes a recorded id stand for a live one. The caller holds the lock.
func (t *Transport) pair(worker int, recorded, live string) {
	if t.ids == nil {
		t.ids, t.recordedIDs = table{}, map[string]string{}
	}
	t.ids.set(worker, recorded, live)
	t.recordedIDs[live] = recorded
}
