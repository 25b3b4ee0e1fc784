package session

import (
	"crypto/sha256"
	"io"
	"net/http"
	"path"
	"sync"

	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/provider"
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
	scope, method, url, places string
	body                       [sha256.Size]byte
}

type sharedReply struct {
	*relay
	rounds map[string]bool // that have claimed it; guarded by the lock of its SharedReplies
}

// claim returns the next reply that a call's round has not had. If that is new, the caller must get it.
func (r *SharedReplies) claim(c *call) (_ *relay, isNew bool) {
	sent := c.request.Sent
	q := question{c.scope.Name, sent.Method, sent.URL, sent.Lane.Places(), sha256.Sum256(c.body())}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, reply := range r.byQuestion[q] {
		if !reply.rounds[c.scope.Round] {
			reply.rounds[c.scope.Round] = true
			return reply.relay, false
		}
	}
	if r.byQuestion == nil {
		r.byQuestion = map[question][]*sharedReply{}
	}
	reply := &sharedReply{newRelay(), map[string]bool{c.scope.Round: true}}
	r.byQuestion[q] = append(r.byQuestion[q], reply)
	return reply.relay, true
}

// isShareable reports whether a call asks a model, or deletes a stored answer, of which the rounds have only one.
func (s *Session) isShareable(c *call) bool {
	return s.asksAModel(c) || c.req.Method == http.MethodDelete && provider.Generates(path.Dir(c.req.URL.Path))
}

// recordShared records a call with the reply that another round got, or else live.
func (t *Transport) recordShared(c *call) (*http.Response, error) {
	ctx := c.req.Context()
	for {
		reply, isNew := t.SharedReplies.claim(c)
		if isNew {
			return t.recordForOthers(c, reply)
		}
		head, err := reply.head(ctx)
		if err != nil {
			return nil, err
		}
		// A refusal is an answer, since the set-up may have sent a bad key on purpose.
		if !head.Transient() || isRefusal(head) {
			return t.follow(c, reply, head), nil
		}
	}
}

func (t *Transport) recordForOthers(c *call, reply *relay) (*http.Response, error) {
	c.relay = reply
	res, err := t.recordFrom(c, t.session.opts.Upstream)
	if err != nil {
		reply.end(exchange.Response{}) // it may not even have been sent
	}
	return res, err
}

// follow gives a call another round's reply as it arrives. The take gets it too, since any round may be the one that is kept.
func (t *Transport) follow(c *call, reply *relay, head exchange.Response) *http.Response {
	s, at := t.session, t.session.arrival()
	t.log(c.req, "shared")
	t.noteCall(c, nil)
	reply.afterEnd(func(whole exchange.Response) {
		_ = s.take.AddCaptured(c.scope, c.request, exchange.Exchange{Response: whole, At: at, Run: s.run}) // the take reports its errors when it ends
	})
	res := exchange.Reply(c.req, head.Status, head.Header.Clone(), nil)
	res.Body, res.ContentLength = io.NopCloser(reply.body(c.req.Context())), -1
	t.spell(res, head.Spelling)
	return res
}
