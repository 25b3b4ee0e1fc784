package session

import (
	"cmp"
	"errors"
	"net/http"
	"path"
	"slices"
	"time"

	"github.com/retake/retake/internal/leaf/urlpattern"
	"github.com/retake/retake/internal/run/duplex"
	"github.com/retake/retake/internal/run/player"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/provider"
	"github.com/retake/retake/internal/storage/transcript"
)

// A two-way session starts as a call like any other: its handshake is captured, and its source
// is chosen. Then twoway_live.go records it, or twoway_replay.go plays it.

// sessionBodies is how many times max_body one two-way session may hold.
const sessionBodies = 4

func (s *Session) limits() duplex.Limits {
	return duplex.Limits{Message: s.policy.MaxBody(), Session: sessionBodies * s.policy.MaxBody()}
}

func (s *Session) patience() duplex.Patience {
	return duplex.Patience{Wait: cmp.Or(time.Duration(s.opts.Settings.Patience), 10*time.Second), Activity: s.activity}
}

// formatOf returns the format in which a call's two-way session is stored.
func formatOf(c *call) transcript.Format {
	_, isProviders := provider.AtHost(c.req.URL.Hostname())
	isModel := isProviders || transcript.IsModelPath(c.req.URL.Path)
	return transcript.Format{Protocol: c.opening.Protocol(), WithModel: isModel && c.opening.Protocol() != transcript.Stdio}
}

// sendOpening answers a call that opens a two-way session.
func (t *Transport) sendOpening(c *call) (*http.Response, error) {
	if c.opening.Protocol() == transcript.Stdio {
		t.session.Scrubber().LearnEnviron(duplex.ServerEnviron(c.req.Header))
	}
	if grpc, ok := c.opening.(*duplex.Call); ok {
		grpc.OnEnd(func() { t.dropBody(c.req) }) // the client may have had more to send
		defer func() {
			if !c.accepted {
				grpc.Client().Close()
			}
		}()
		if err := t.chooseFiling(c, grpc); err != nil {
			return nil, err
		}
	}
	return t.answer(c)
}

// chooseFiling decides whether a gRPC call is filed with its first message. It is, unless the
// client waits for the server to speak first, or did so when the call was recorded.
func (t *Transport) chooseFiling(c *call, grpc *duplex.Call) error {
	const moment = 250 * time.Millisecond // for a message that was sent along with the call
	s, replays := t.session, t.Source != Live
	first, spoke := grpc.Client().Peek(moment)
	if !spoke && replays && !t.hasRecording(c) && s.from.HasEndpoint(c.scope.Name, exchange.FiledURL(c.req)) {
		first, spoke = grpc.Client().Peek(s.patience().Wait)
	}
	switch {
	case first.Kind == transcript.Refusal:
		return t.unkept(c, exchange.Request{Method: c.req.Method, URL: exchange.FiledURL(c.req)}, errors.New(string(first.Data)))
	case !spoke || !first.HasData():
		return nil
	}

	// As a request's body, the message would be scrubbed as plain JSON, in which no field has a name.
	format := formatOf(c)
	body := s.Scrubber().Message(format, s.Scrubber().Readable(format, first)).Data
	grpc.FileWith(first, body)
	if replays && !t.hasRecording(c) {
		grpc.FileBare()
		if !t.hasRecording(c) { // a miss then shows how the message differs
			grpc.FileWith(first, body)
		}
	}
	return nil
}

// hasRecording reports whether a reply is left for a call's opening, as that is filed now.
func (t *Transport) hasRecording(c *call) bool {
	probe := *c
	probe.peeks = true
	probe.request, _ = t.session.policy.Capture(c.opening.Filed()) // one that is too large is refused when it is captured for good
	_, err := t.lookUp(&probe)
	return err == nil
}

// repeatSession is [Transport.repeat] for a two-way session. What its client will say is not
// known as it opens, so one that may go live always does.
func (t *Transport) repeatSession(c *call, hit *player.Hit) (*http.Response, error) {
	s, target := t.session, c.req.URL.Host
	if hit == nil && c.prepared != nil {
		hit = t.lookElsewhere(c)
	}
	if c.opening.Protocol() == transcript.Stdio {
		target = path.Base(c.req.URL.Path)
	}
	isAllowed := urlpattern.Any(t.Repeat.Live, c.req.URL) || slices.Contains(t.Repeat.LiveTools, target)
	wantsNewReplies := t.Repeat.Models
	if s.fork != nil {
		wantsNewReplies = s.fork.hasDeparted()
	}
	switch isModel := formatOf(c).WithModel; {
	case isModel && hit != nil && !wantsNewReplies:
		return t.serve(c, hit)
	case isModel:
		if err := t.spendBudget(c); err != nil {
			return nil, err
		}
		return t.record(c)
	// A gRPC call is found by its first message, so one with a hit is no new request.
	case hit != nil && (!isAllowed || c.opening.Protocol() == transcript.GRPC):
		return t.serve(c, hit)
	case isAllowed:
		return t.record(c)
	}
	return nil, t.withhold(c, "an earlier take opened no such session, and it may have an effect; to open it, pass --live "+target)
}
