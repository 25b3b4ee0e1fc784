package deck

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/retake/retake/cassettes"
	"github.com/retake/retake/internal/provider"
	"github.com/retake/retake/internal/scrub"
	"github.com/retake/retake/internal/wire"
	"github.com/retake/retake/replay"
)

// A Source is where a track's replies come from.
type Source int

const (
	// Offline refuses every request.
	Offline Source = iota
	// Live calls the network.
	Live
	// Replay answers from the recordings. Anything else is a miss.
	Replay
	// ReplayOrLive answers from the recordings, and calls the network for the rest.
	ReplayOrLive
)

// ErrOffline marks the error of an [Offline] track that was asked for something.
var ErrOffline = errors.New("the run is offline")

// ErrStandIn marks the error for a live request whose credential is not a real one.
var ErrStandIn = fmt.Errorf("%w, because its credential is a stand-in from a recording; set the real one", wire.ErrNotSent)

// A Track is the part of a run's traffic that shares a source: a whole program's,
// or that of one attempt of a step. It is an [http.RoundTripper].
type Track struct {
	Source Source
	// Scope is the scope of requests that name none, or of all if Fixed is set.
	Scope cassettes.Scope
	Fixed bool

	deck *Deck
	mu   sync.Mutex
	err  error
}

// Track puts a track on the deck, and returns it.
func (d *Deck) Track(t *Track) *Track {
	t.deck = d
	return t
}

// Err returns the first request that the track could not answer: a
// [*replay.Miss], [ErrOffline] or [ErrStandIn]. The client may have hidden it.
func (t *Track) Err() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.err
}

type trackKey struct{}

// trackSource is the recorder's upstream: the source of the request's track.
type trackSource struct{}

func (trackSource) RoundTrip(req *http.Request) (*http.Response, error) {
	return req.Context().Value(trackKey{}).(*Track).fetch(req)
}

// RoundTrip implements [http.RoundTripper]. What retake itself refuses is
// answered with a status that no SDK retries.
func (t *Track) RoundTrip(req *http.Request) (*http.Response, error) {
	res, err := t.route(req)
	if err == nil {
		return res, nil
	}
	d, status := t.deck, http.StatusBadRequest
	miss, missed := errors.AsType[*replay.Miss](err)
	switch {
	case missed:
		t.missed(miss)
		err = miss
	case errors.Is(err, ErrOffline):
		t.keep(err)
	case errors.Is(err, ErrStandIn):
		t.keep(err)
		d.count(func(n *Tally) { n.Withheld++ })
		d.opts.Log.Warn().Msg(err.Error())
	case errors.Is(err, cassettes.ErrTooLarge):
		status = http.StatusRequestEntityTooLarge
	default:
		return nil, err
	}
	return wire.Refusal(req, status, "retake: "+err.Error()), nil
}

func (t *Track) route(req *http.Request) (*http.Response, error) {
	d := t.deck
	switch {
	case listed(d.opts.Block, req.URL):
		d.count(func(n *Tally) { n.Blocked++ })
		t.log(req, "blocked")
		return wire.Refusal(req, http.StatusForbidden, "retake: "+req.URL.Host+" is blocked"), nil
	case listed(d.opts.Pass, req.URL):
		d.count(func(n *Tally) { n.Passed++ })
		return t.live(wire.Outbound(req.Context(), req))
	}
	number := d.count(func(n *Tally) { n.Requests++ }).Requests
	scope := t.Scope
	if !t.Fixed {
		scope = cassettes.ScopeOf(req, scope.Name)
	}
	ctx := cassettes.WithScope(req.Context(), scope)
	if fault, ok := d.opts.Faults[number]; ok {
		t.log(req, "fault "+string(fault))
		return t.inject(fault, req.WithContext(ctx))
	}
	if d.recorder != nil {
		return d.recorder.RoundTrip(req.WithContext(context.WithValue(ctx, trackKey{}, t)))
	}
	if t.Source == Live {
		return t.live(wire.Outbound(ctx, req))
	}
	return t.fetch(req.WithContext(ctx))
}

// fetch gets a reply from the track's source. Only the recorder's requests can
// be read twice, so a [ReplayOrLive] track needs a deck that records.
func (t *Track) fetch(req *http.Request) (*http.Response, error) {
	switch t.Source {
	case Offline:
		return nil, fmt.Errorf("%s was %w: %w", t.describe(req), wire.ErrNotSent, ErrOffline)
	case Live:
		return t.live(req)
	}
	hit, err := t.deck.player.Next(req)
	miss, missed := errors.AsType[*replay.Miss](err)
	switch {
	case t.Source == ReplayOrLive && (missed || err == nil && needsLive(hit, req)):
		if req.GetBody != nil {
			if req.Body, err = req.GetBody(); err != nil {
				return nil, err
			}
		}
		return t.live(req)
	case missed && t.deck.loose != nil:
		return t.learn(req, miss)
	case err != nil:
		return nil, errors.Join(wire.ErrNotSent, err)
	}
	usage := provider.UsageOf(hit.Response.ContentType(), hit.Response.Body)
	t.deck.count(func(n *Tally) { n.Hits++; n.Tokens.Add(usage) })
	t.log(req, "replayed")
	if hit.Response.End == cassettes.Open && req.Method != http.MethodGet {
		notice := time.AfterFunc(5*time.Second, func() {
			t.deck.opts.Log.Warn().Msg(t.describe(req) + " is waiting for its client to hang up, as it did when recorded; if it should have ended, record it again")
		})
		context.AfterFunc(req.Context(), func() { notice.Stop() })
	}
	res, err := hit.Play(req)
	if err == nil && t.deck.recorder != nil {
		res.Body = replayedBody{res.Body, hit}
	}
	return res, err
}

// A replayedBody tells the recorder which exchange it stands for.
type replayedBody struct {
	io.ReadCloser
	hit *replay.Hit
}

func (b replayedBody) Recorded() cassettes.Exchange { return b.hit.Exchange }

// needsLive reports whether a recording is no use to a run that also makes live
// calls: it holds only passing failures, or a marker where a token was.
func needsLive(hit *replay.Hit, req *http.Request) bool {
	isToken := bytes.Contains(hit.Response.Body, []byte(scrub.Marker)) && !provider.Generates(req.URL.Path)
	for _, values := range hit.Response.Header {
		isToken = isToken || slices.ContainsFunc(values, func(v string) bool { return strings.Contains(v, scrub.Marker) })
	}
	return isToken || !slices.ContainsFunc(hit.All, func(e cassettes.Entry) bool { return !e.Response.Transient() })
}

func (t *Track) live(req *http.Request) (*http.Response, error) {
	scrubber := t.deck.opts.Policy.Scrubber()
	scrubber.LearnHeader(req.Header)
	if scrubber.StandsIn(req) {
		return nil, fmt.Errorf("%s was %w", t.describe(req), ErrStandIn)
	}
	if wire.IsWebSocket(req) && t.deck.recorder != nil {
		t.deck.opts.Log.Warn().Msg("the WebSocket to " + req.URL.Host + " passes through and is not recorded; in replay it is a miss")
	}
	t.log(req, "live")
	return t.deck.opts.Upstream.RoundTrip(req)
}

// learn answers a miss from a recording that the volatile masks make equal.
func (t *Track) learn(req *http.Request, miss *replay.Miss) (*http.Response, error) {
	if miss.Cause != nil || miss.Recorded > 0 {
		return nil, miss
	}
	again, err := http.NewRequestWithContext(req.Context(), req.Method, miss.Request.URL, bytes.NewReader(miss.Request.Body))
	if err != nil {
		return nil, miss
	}
	again.Header = miss.Request.Header
	hit, err := t.deck.loose.Next(again)
	if err != nil {
		return nil, miss
	}
	masks := replay.Masks(t.deck.opts.From, hit.Request, miss.Request)
	t.deck.count(func(n *Tally) {
		n.Misses++
		n.Masks = slices.Compact(slices.Sorted(slices.Values(slices.Concat(n.Masks, masks))))
	})
	return hit.Play(req)
}

func (t *Track) missed(miss *replay.Miss) {
	n := t.deck.count(func(n *Tally) { n.Misses++ }).Misses
	if n <= replay.Explained || t.Fixed && t.Err() == nil {
		miss.Explain()
	}
	if t.keep(miss); t.deck.opts.OnMiss != nil {
		t.deck.opts.OnMiss(n, miss)
	}
}

func (t *Track) keep(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.err == nil {
		t.err = err
	}
}

func (t *Track) describe(req *http.Request) string {
	return req.Method + " " + t.deck.opts.Policy.Scrubber().URL(req.URL.String())
}

func (t *Track) log(req *http.Request, outcome string) {
	if event := t.deck.opts.Log.Debug(); event.Enabled() {
		if scope := cassettes.ScopeOf(req, "").Name; scope != "" {
			event.Str("scope", scope)
		}
		event.Msg(t.describe(req) + " · " + outcome)
	}
}
