package session

import (
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/retake/retake/internal/leaf/httpbody"
	"github.com/retake/retake/internal/run/player"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/provider/compose"
	"github.com/retake/retake/internal/storage/store"
)

// A Fork has a repeated run keep the first replies of the take that it replays, and get new
// ones from there on. A call is known by its request and not by when it comes, so parallel
// calls may come in any order.
type Fork struct {
	// At is the number of the first call that is not replayed; see [ModelCalls]. If it is one
	// past the last call, the whole take is replayed.
	At int
	// Reply, if set, gives that call's answer, in place of a model.
	Reply func() string
	// Model, if set, is asked in place of each live call's own.
	Model string
	// Admit, if set, is asked before each live model call, which is refused if it says no.
	// It may be called concurrently.
	Admit func() bool
	// First names another take. Its services' replies answer the requests that the forked
	// take never got as far as making.
	First string
}

// A recordingID says where an exchange is stored.
type recordingID struct {
	file  string
	index int
}

func idOf(e store.Entry) recordingID { return recordingID{e.File, e.Index} }

// A fork is a [Fork] under way.
type fork struct {
	Fork
	numbers   map[recordingID]int // of the take's model calls, from 1
	dirs      []string            // the folder of each call, by its number less 1
	firstTake *store.Folder       // the take that First names, or nil
	first     *player.Player      // plays firstTake

	mu       sync.Mutex
	waiting  map[string]int     // by folder, how many of its calls before At are still to come
	departed bool               // a model call has had a new reply
	supplied *exchange.Exchange // the call that Reply has answered, or nil
}

func (s *Session) openFork() error {
	if s.opts.Fork == nil {
		return nil
	}
	calls, err := ModelCalls(s.from)
	if err != nil {
		return err
	}
	if at := s.opts.Fork.At; at < 1 || at > len(calls)+1 || at > len(calls) && s.opts.Fork.Reply != nil {
		return fmt.Errorf("cannot fork at model call %d of %d", at, len(calls))
	}
	f := &fork{Fork: *s.opts.Fork, numbers: map[recordingID]int{}, waiting: map[string]int{}}
	for i, c := range calls {
		f.numbers[idOf(c.Entry)] = i + 1
		f.dirs = append(f.dirs, path.Dir(c.File))
		if i+1 < f.At {
			f.waiting[f.dirs[i]]++
		}
	}
	if f.First != "" {
		folder, err := s.openFolder(f.First)
		if err != nil {
			return err
		}
		f.first, f.firstTake = player.New(folder, s.opts.Player), folder
	}
	s.fork = f
	return nil
}

// Forks reports whether the run has a [Fork].
func (s *Session) Forks() bool { return s.fork != nil }

// ForksInside reports whether a scope of the replayed take, or a step in it, has a model call
// that the run's [Fork] does not keep.
func (s *Session) ForksInside(scope string) bool {
	if s.fork == nil {
		return false
	}
	outer := s.from.ScopeDir(scope) + "/"
	return slices.ContainsFunc(s.fork.dirs[s.fork.At-1:], func(dir string) bool { return strings.HasPrefix(dir+"/", outer) })
}

// FirstTake returns the take that [Fork.First] names, or nil.
func (s *Session) FirstTake() *store.Folder {
	if s.fork == nil {
		return nil
	}
	return s.fork.firstTake
}

// numberOf returns the number of the model call that a hit is, or 0.
func (f *fork) numberOf(hit *player.Hit) int {
	if hit == nil {
		return 0
	}
	return f.numbers[idOf(hit.Entry)]
}

// A forkSource is where a fork gets a model's reply.
type forkSource int

const (
	fromTake forkSource = iota
	fromUser
	fromModel
	fromNowhere // the program has left the take before the fork
)

// choose picks the source for a model call in the folder dir. Its number is 0 if the take
// has no such request.
func (f *fork) choose(number int, dir string) forkSource {
	f.mu.Lock()
	defer f.mu.Unlock()
	// Until a reply is new, only a change in the program can explain a new request.
	isEdited := number == 0 && !f.departed
	switch {
	case number > 0 && number < f.At:
		f.waiting[f.dirs[number-1]]--
		return fromTake
	case isEdited && f.waiting[dir] > 0:
		return fromNowhere
	}
	f.departed = true
	if f.Reply != nil && (number == f.At || isEdited && dir == f.dirs[f.At-1]) {
		return fromUser
	}
	return fromModel
}

// forkCall answers a model call of a fork.
func (t *Transport) forkCall(c *call, hit *player.Hit, miss error) (*http.Response, error) {
	s, f := t.session, t.session.fork
	switch source := f.choose(f.numberOf(hit), path.Clean(s.from.ScopeDir(c.scope.Name))); {
	case source == fromTake, source == fromNowhere && hit != nil:
		return t.serve(c, hit)
	case source == fromNowhere:
		return nil, miss
	case source == fromUser:
		return t.supply(c)
	}
	return t.forkLive(c)
}

// forkLive sends a model call of a fork to the network.
func (t *Transport) forkLive(c *call) (*http.Response, error) {
	if err := t.spendBudget(c); err != nil {
		return nil, err
	}
	if err := t.session.divert(c); err != nil {
		return nil, t.withhold(c, err.Error())
	}
	return t.record(c)
}

// spendBudget asks [Fork.Admit] about a live model call, and returns the error for one that it refuses.
func (t *Transport) spendBudget(c *call) error {
	if f := t.session.fork; f != nil && f.Admit != nil && !f.Admit() {
		return t.withhold(c, "the budget of live calls is spent")
	}
	return nil
}

// supply answers a call with the user's reply.
func (t *Transport) supply(c *call) (*http.Response, error) {
	s, f := t.session, t.session.fork
	request := c.request.Sent
	_, body, err := httpbody.Decode(request.Header, request.Body, s.policy.MaxBody())
	if err != nil {
		return nil, err
	}
	request.Body = body
	reply, err := compose.Reply(request, f.Reply())
	if err != nil {
		return nil, t.withhold(c, "--reply: "+err.Error())
	}
	f.mu.Lock()
	f.supplied = &exchange.Exchange{Request: request, Response: reply}
	f.mu.Unlock()
	t.log(c.req, "supplied")
	t.noteCall(c, nil)
	s.saveAsNew(c, reply)
	return exchange.Reply(c.req, reply.Status, reply.Header.Clone(), reply.Body), nil
}

// divert changes what a fork's live call sends. The take still holds the program's own
// request, so that the same command replays it.
func (s *Session) divert(c *call) error {
	f := s.fork
	f.mu.Lock()
	supplied := f.supplied
	f.mu.Unlock()
	isSigned := httpbody.IsSigned(c.req)
	switch {
	case isSigned && f.Model != "":
		return errors.New("--model cannot change a signed request; change the model in the program")
	case isSigned, f.Model == "" && supplied == nil:
		return nil
	}
	req := c.req.Clone(c.req.Context())
	header, body, err := httpbody.Decode(req.Header, c.request.Sent.Body, s.policy.MaxBody())
	if err != nil {
		return err
	}
	req.Header = header
	if supplied != nil {
		body = compose.WithHistory(body, *supplied)
	}
	if f.Model != "" {
		if req.URL, body, err = compose.WithModel(*req.URL, body, f.Model); err != nil {
			return fmt.Errorf("--model: %w", err)
		}
	}
	c.req, c.diverted = req, body
	return nil
}

func (f *fork) hasDeparted() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.departed
}
