package session

import (
	"errors"
	"net/http"

	"github.com/retake/retake/internal/leaf/urlpattern"
	"github.com/retake/retake/internal/run/mcphttp"
	"github.com/retake/retake/internal/run/player"
)

// A server and a recording cannot take turns in one MCP session, so over HTTP a session's
// requests all go where its first one went.

// isForMCPServer reports whether a call must go live although it may have a recording.
func (t *Transport) isForMCPServer(c *call) bool {
	switch {
	case c.mcp == nil || !t.Source.IsLive():
		return false
	case t.Repeat != nil:
		return urlpattern.Any(t.Repeat.Live, c.req.URL) && (c.mcp.Starts() || c.mcp.IsForServer())
	}
	return c.mcp.IsForServer()
}

// isForMCPRecording reports whether a call must not go live although it may have no recording.
func (c *call) isForMCPRecording() bool { return c.mcp != nil && c.mcp.IsForRecording() }

// departFromMCP refuses a call that continues a replayed session, and has no recording. The
// calls that wait for it fail too.
func (t *Transport) departFromMCP(c *call, err error) (*http.Response, error) {
	if miss, ok := errors.AsType[*player.Miss](err); ok {
		err = t.missInSession(c, miss)
	}
	c.mcp.Missed(err)
	return refusal(c.req, http.StatusBadRequest, "retake: "+err.Error()), nil
}

// playReply plays a hit that is no two-way session. If it is part of an MCP session, each of
// its messages waits for its turn.
func (t *Transport) playReply(c *call, hit *player.Hit) (*http.Response, error) {
	res, err := hit.Play(c.req)
	if err != nil || c.mcp == nil {
		return res, err
	}
	s := t.session
	stalled := func(cause error) error {
		s.count(func(n *Tally) { n.Hits-- })
		return t.missInSession(c, s.player.Refuse(c.scope, c.request.Sent, cause))
	}
	c.mcp.Replayed(res, mcphttp.Replay{Recorded: hit.Request.Body, Reply: hit.Reply(), Patience: s.patience(), Stalled: stalled})
	return res, nil
}
