package session

import (
	"cmp"
	"errors"
	"net/http"
	"os"
	"path"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/retake/retake/internal/leaf/urlpattern"
	"github.com/retake/retake/internal/run/duplex"
	"github.com/retake/retake/internal/run/lineage"
	"github.com/retake/retake/internal/run/mcphttp"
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

// formatOf returns that of the transcript of a call's session.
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
// client leaves the first word to the server, now or when it was recorded.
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
	body := s.Scrubber().Message(format, format.Readable(first)).Data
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
	isModel := formatOf(c).WithModel
	isAllowed := urlpattern.Any(t.Repeat.Live, c.req.URL) || slices.Contains(t.Repeat.LiveTools, target)
	wantsNewReplies := t.Repeat.Models
	if s.fork != nil {
		wantsNewReplies = s.fork.hasDeparted()
	}
	switch {
	case hit != nil && isModel && !wantsNewReplies, hit != nil && !isModel && (!isAllowed || c.opening.Protocol() == transcript.GRPC):
		return t.serve(c, hit)
	case isModel && s.fork != nil && s.fork.Admit != nil && !s.fork.Admit():
		return nil, t.withhold(c, "the budget of live calls is spent")
	case isModel || isAllowed:
		return t.record(c)
	}
	return nil, t.withhold(c, "an earlier take opened no such session, and it may have an effect; to open it, pass --live "+target)
}

func (f *fork) hasDeparted() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.departed
}

// twoWay holds a run's two-way sessions that are under way.
type twoWay struct {
	twoWayMu sync.Mutex
	talking  map[*talk]bool
	// messages counts those of all sessions, which shows that the program is at work.
	messages atomic.Int64
	mcp      mcphttp.Sessions
}

// A talk is one session under way.
type talk struct {
	transport *Transport
	conns     []duplex.Conn
	done      chan struct{}
}

// talk runs a session in the background. Closing its conns must make run return.
func (t *Transport) talk(run func(), conns ...duplex.Conn) {
	s, k := t.session, &talk{cmp.Or(t.whole, t), conns, make(chan struct{})}
	s.twoWayMu.Lock()
	defer s.twoWayMu.Unlock()
	if s.talking == nil {
		s.talking = map[*talk]bool{}
	}
	s.talking[k] = true
	go func() {
		defer close(k.done)
		run()
		s.twoWayMu.Lock()
		defer s.twoWayMu.Unlock()
		delete(s.talking, k)
	}()
}

// endTalks returns once the sessions of a transport, or of all if it is nil, are over. A client
// that has just ended may have said more than has been read. So they are cut off only when
// no message has come for a while.
func (s *Session) endTalks(of *Transport, quiet time.Duration) {
	var talks []*talk
	s.twoWayMu.Lock()
	for k := range s.talking {
		if of == nil || k.transport == of {
			talks = append(talks, k)
		}
	}
	s.twoWayMu.Unlock()

	const mostWaits = 10 // a client that lives on may never fall silent
	waits, before := mostWaits, s.messages.Load()
	for _, k := range talks {
		for waits > 0 && !isDoneWithin(k.done, quiet) {
			now := s.messages.Load()
			if now == before {
				waits = 0
			}
			waits, before = waits-1, now
		}
		for _, conn := range k.conns {
			conn.Close()
		}
		<-k.done
	}
}

func isDoneWithin(done <-chan struct{}, wait time.Duration) bool {
	select {
	case <-done:
		return true
	case <-time.After(wait):
		return false
	}
}

// activity returns a number that grows while the program gets anything done.
func (s *Session) activity() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	for x := range s.inFlight {
		if x.req.Method != http.MethodGet { // a GET may be a stream that never ends
			s.messages.Add(1)
		}
	}
	return s.messages.Load() + int64(s.tally.Hits)
}

// announce lets `retake mcp` find the run where no ancestor's environment would show it.
func (s *Session) announce(p Program, l *Launcher) (withdraw func()) {
	pid := os.Getpid()
	switch {
	case p.ServesParent:
		pid = os.Getppid()
	case runtime.GOOS != "windows":
		return func() {}
	}
	withdraw, err := lineage.Announce(pid, l.Variables.Get("RETAKE_PROXY"))
	if err != nil {
		s.Warn("`retake mcp` will not find this run unless it is given RETAKE_PROXY: %v", err)
		return func() {}
	}
	return withdraw
}
