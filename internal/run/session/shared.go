package session

import (
	"context"
	"crypto/sha256"
	"net/http"
	"sync"

	"github.com/retake/retake/internal/storage/exchange"
)

// SharedReplies gives each round of some set-up the same answers from models while it is recorded.
//
// Each of a runner's workers makes the set-up again, but a scope holds the replies of one round.
// A test that passed on what its own worker was told would then miss in replay. So only the first
// round to ask a question reaches the model. The zero value is ready.
type SharedReplies struct {
	mu         sync.Mutex
	byQuestion map[question][]*sharedReply // a round may ask the same several times
}

// A question is a request to a model, less the headers, which may hold a worker's own token.
type question struct {
	scope, method, url, lane string
	body                     [sha256.Size]byte
}

type sharedReply struct {
	rounds map[string]bool // that have claimed it; guarded by the lock of its SharedReplies
	ready  chan struct{}
	exchange.Response
}

// claim returns the next reply that a call's round has not had. If that is new, the caller must get it.
func (r *SharedReplies) claim(c *call) (_ *sharedReply, isNew bool) {
	sent := c.request.Sent
	q := question{c.scope.Name, sent.Method, sent.URL, sent.Lane, sha256.Sum256(c.body())}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, reply := range r.byQuestion[q] {
		if !reply.rounds[c.scope.Round] {
			reply.rounds[c.scope.Round] = true
			return reply, false
		}
	}
	if r.byQuestion == nil {
		r.byQuestion = map[question][]*sharedReply{}
	}
	reply := &sharedReply{rounds: map[string]bool{c.scope.Round: true}, ready: make(chan struct{})}
	r.byQuestion[q] = append(r.byQuestion[q], reply)
	return reply, true
}

func (r *sharedReply) set(res exchange.Response) {
	r.Response = res
	close(r.ready)
}

// isAnswer reports whether the reply is whole, and no passing failure. A refusal counts, since
// the set-up may have sent a bad key on purpose.
func (r *sharedReply) isAnswer() bool {
	return r.End == exchange.Complete && (!r.Transient() || isRefusal(r.Response))
}

// recordShared records a call of a model with the reply that another round got, or else live.
func (t *Transport) recordShared(c *call) (*http.Response, error) {
	for {
		reply, isNew := t.SharedReplies.claim(c)
		if isNew {
			return t.recordForOthers(c, reply)
		}
		select {
		case <-reply.ready:
		case <-c.req.Context().Done():
			return nil, context.Cause(c.req.Context())
		}
		if reply.isAnswer() {
			return t.recordAgain(c, reply.Response), nil
		}
	}
}

func (t *Transport) recordForOthers(c *call, reply *sharedReply) (*http.Response, error) {
	var once sync.Once
	c.onEnd = func(res exchange.Response) { once.Do(func() { reply.set(res) }) }
	res, err := t.recordFrom(c, t.session.opts.Upstream)
	if err != nil {
		c.onEnd(exchange.Response{}) // it may not even have been sent
	}
	return res, err
}

// recordAgain makes another round's reply that of a call, in the take too, since any round may be the one that is kept.
func (t *Transport) recordAgain(c *call, reply exchange.Response) *http.Response {
	s := t.session
	t.log(c.req, "shared")
	t.noteCall(c, nil)
	_ = s.take.AddCaptured(c.scope, c.request, exchange.Exchange{Response: reply, At: s.arrival(), Run: s.run}) // the take reports its errors when it ends
	res := exchange.Reply(c.req, reply.Status, reply.Header.Clone(), reply.Body)
	t.spell(res, reply.Spelling)
	return res
}
