package session

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/retake/retake/internal/run/player"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/provider"
)

// replay answers a call from the recordings or, if the source allows, from the network.
func (t *Transport) replay(c *call) (*http.Response, error) {
	s := t.session
	hit, err := t.lookUp(c)
	if miss, missed := errors.AsType[*player.Miss](err); missed {
		if hit = t.borrowSignIn(c, miss); hit != nil {
			c.borrowed, err = true, nil
		}
	}
	switch fault, faulted := s.opts.Faults[c.number]; {
	case t.Repeat != nil && c.opening != nil:
		return t.repeatSession(c, hit)
	case t.Repeat != nil:
		return t.repeat(c, hit, err)
	case t.Source == ReplayOrLive:
		return t.topUp(c, hit, err)
	case err != nil && c.isForMCPRecording():
		return t.departFromMCP(c, err)
	case err != nil:
		t.log(c.req, "miss")
		return nil, err
	case hit.Learnt != nil:
		t.log(c.req, "miss, with a rule that mends it")
		s.CountLearnt(hit.Learnt)
		if c.opens(hit) {
			return t.playSession(c, hit)
		}
		return t.playReply(c, hit)
	case faulted:
		t.log(c.req, "fault "+string(fault))
		if c.opens(hit) && (fault == Cut || fault == Malformed) {
			return t.injectInSession(c, fault, hit)
		}
		return inject(fault, hit, c.req)
	}
	return t.serve(c, hit)
}

// lookUp returns the recording for a call, or a [*player.Miss]. A call that is to
// fail does not use it up, so that a client that tries again gets it.
func (t *Transport) lookUp(c *call) (*player.Hit, error) {
	s, scope := t.session, c.scope
	if t.From != "" {
		scope, c.borrowed = exchange.Scope{Name: t.From, Round: c.scope.Name + c.scope.Round}, true
	}
	if err := t.prepare(c); err != nil {
		return nil, s.player.Refuse(c.scope, c.request.Sent, err)
	}
	if _, faulted := s.opts.Faults[c.number]; faulted || c.peeks {
		return t.search(c, scope, s.player.Peek)
	}
	return t.search(c, scope, s.player.Next)
}

// prepare makes a call's request ready to be compared with recordings.
func (t *Transport) prepare(c *call) (err error) {
	s := t.session
	var isRecorded func(match.Address) bool
	if s.take == nil { // a run that records must search all that it may store
		isRecorded = func(address match.Address) bool { return s.from.HasContent(c.scope.Name, address) }
	}
	c.prepared, err = c.request.Prepare(s.policy, s.Now(), s.run, isRecorded)
	return err
}

// staysInPlace reports whether the recording that answers a call lies where the take would put it.
func (s *Session) staysInPlace(c *call) bool { return c.pinned || s.inPlace && !c.borrowed }

// serve plays a hit and, if the run records, has the take hold it too.
func (t *Transport) serve(c *call, hit *player.Hit) (*http.Response, error) {
	s := t.session
	var usage provider.Usage
	if !hit.IsSession() {
		usage = provider.UsageOf(hit.Response.ContentType(), hit.Response.Body)
	}
	s.count(func(n *Tally) {
		n.Hits++
		n.Tokens.Add(usage)
	})
	t.log(c.req, "replayed")
	t.noteCall(c, &hit.Entry)
	if c.opens(hit) {
		return t.playSession(c, hit)
	}
	if hit.Response.End == exchange.Open && c.req.Method != http.MethodGet {
		notice := time.AfterFunc(5*time.Second, func() {
			s.Warn("%s is waiting for its client to hang up, as it did when recorded; if it should have ended, record it again", s.describe(c.req))
		})
		context.AfterFunc(c.req.Context(), func() { notice.Stop() })
	}
	switch {
	case s.staysInPlace(c):
		s.take.Keep(c.scope.Name, hit.Entry)
	case t.Repeat != nil:
		s.saveAsNew(c, hit.Reply())
	case s.take != nil:
		_ = s.take.Add(c.scope, hit.Exchange) // the take reports its errors when it ends
	}
	res, err := t.playReply(c, hit)
	if err == nil {
		t.spell(res, hit.Response.Spelling)
	}
	return res, err
}

// reportMiss counts a miss, tells [Options.OnMiss], and makes it the transport's error.
// Comparing a miss with the recordings is slow. So once a run has many, only the first of each
// transport is explained.
func (t *Transport) reportMiss(miss *player.Miss) {
	const mostCompared = 2000
	s := t.session
	s.mu.Lock()
	explain := len(s.causes) < player.Explained && s.tally.Misses < mostCompared || t.Err() == nil
	s.mu.Unlock()
	var cause string
	if explain {
		if !t.Fixed { // a workflow's steps share no client
			s.player.FindElsewhere(miss)
		}
		cause = miss.Explain()
	}
	miss.Release()
	n := s.count(func(n *Tally) {
		n.Misses++
		n.FirstMiss = cmp.Or(n.FirstMiss, miss)
		cause = cmp.Or(cause, strconv.Itoa(n.Misses)) + miss.Process
		miss.Repeats = s.causes[cause]
		if miss.Repeats {
			n.Repeated++
		} else if explain {
			s.causes[cause] = true
		}
	}).Misses
	if s.opts.OnMiss != nil {
		s.opts.OnMiss(n, miss)
	}
	t.fail(miss)
}
