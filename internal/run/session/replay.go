package session

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/retake/retake/internal/run/player"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/provider"
	"github.com/retake/retake/internal/storage/scrub"
	"github.com/retake/retake/internal/storage/store"
)

// replay answers a call from the recordings or, if the source allows, from the network.
func (t *Transport) replay(c *call) (*http.Response, error) {
	s := t.session
	hit, err := s.lookUp(c)
	miss, missed := errors.AsType[*player.Miss](err)
	if missed && t.Source == Replay {
		t.log(c.req, "miss")
	}
	switch fault, faulted := s.opts.Faults[c.number]; {
	case t.Source == ReplayOrLive && (missed || needsLive(hit, c.req)):
		return t.record(c)
	case missed && s.loose != nil:
		return s.learn(c, miss)
	case missed:
		return nil, miss
	case faulted:
		t.log(c.req, "fault "+string(fault))
		return inject(fault, hit, c.req)
	}

	usage := provider.UsageOf(hit.Response.ContentType(), hit.Response.Body)
	s.count(func(n *Tally) {
		n.Hits++
		n.Tokens.Add(usage)
	})
	t.log(c.req, "replayed")
	if hit.Response.End == exchange.Open && c.req.Method != http.MethodGet {
		notice := time.AfterFunc(5*time.Second, func() {
			s.Warn("%s is waiting for its client to hang up, as it did when recorded; if it should have ended, record it again", s.describe(c.req))
		})
		context.AfterFunc(c.req.Context(), func() { notice.Stop() })
	}
	if s.take != nil {
		copied := hit.Exchange
		copied.At = s.arrival()
		_ = s.take.Add(c.scope, copied) // the take reports its errors when it ends
	}
	return hit.Play(c.req)
}

// lookUp returns the recording for a call, or a [*player.Miss]. A call that is to
// fail does not use it up, so that a client that tries again gets it.
func (s *Session) lookUp(c *call) (*player.Hit, error) {
	clean, err := c.request.Clean(s.policy)
	if err != nil {
		return nil, s.player.Refuse(c.scope, c.request.Sent, err)
	}
	if _, faulted := s.opts.Faults[c.number]; faulted {
		return s.player.Peek(c.scope, clean)
	}
	return s.player.Next(c.scope, clean)
}

// needsLive reports whether a recording is no use to a run that also makes live
// calls: it holds only passing failures, or a marker where a token was.
func needsLive(hit *player.Hit, req *http.Request) bool {
	isToken := bytes.Contains(hit.Response.Body, []byte(scrub.Marker)) && !provider.Generates(req.URL.Path)
	for _, values := range hit.Response.Header {
		isToken = isToken || slices.ContainsFunc(values, func(v string) bool { return strings.Contains(v, scrub.Marker) })
	}
	return isToken || !slices.ContainsFunc(hit.All, func(e store.Entry) bool { return !e.Response.Transient() })
}

// learn answers a miss from a recording that the volatile masks make equal.
func (s *Session) learn(c *call, miss *player.Miss) (*http.Response, error) {
	if miss.Cause != nil || miss.Recorded > 0 {
		return nil, miss
	}
	hit, err := s.loose.Next(c.scope, miss.Request)
	if err != nil {
		return nil, miss
	}
	masks := player.Masks(s.from, hit.Request, miss.Request)
	s.count(func(n *Tally) {
		n.Misses++
		n.Masks = slices.Compact(slices.Sorted(slices.Values(slices.Concat(n.Masks, masks))))
	})
	return hit.Play(c.req)
}

// reportMiss counts a miss. It explains the first few of a run, and the first of a step.
func (t *Transport) reportMiss(miss *player.Miss) {
	s := t.session
	n := s.count(func(n *Tally) {
		n.Misses++
		n.FirstMiss = cmp.Or(n.FirstMiss, miss)
	}).Misses
	if n <= player.Explained || t.Fixed && t.Err() == nil {
		miss.Explain()
	}
	if s.opts.OnMiss != nil {
		s.opts.OnMiss(n, miss)
	}
}
