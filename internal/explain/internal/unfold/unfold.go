// Package unfold turns the recording of a two-way session into the HTTP exchanges that would
// have said the same. So whatever shows or compares those does it for sessions too.
package unfold

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/transcript"
)

// Session returns a session's exchanges: one for each reply of a model, each JSON-RPC message
// of the client's, or else each turn that the sides take. Audio is named in them, and left out.
// It returns nil for what is no session, or a damaged one.
func Session(e exchange.Exchange) []exchange.Exchange {
	if !transcript.Is(e.Response.ContentType()) {
		return nil
	}
	messages, err := transcript.Parse(e.Response.Body)
	if err != nil {
		return nil
	}
	s := session{e}
	var parts []exchange.Exchange
	for _, split := range []func([]transcript.Message) []exchange.Exchange{s.modelReplies, s.calls, s.turns} {
		if parts = split(messages); len(parts) > 0 {
			break
		}
	}
	last := &parts[len(parts)-1].Response
	last.End, last.Error = e.Response.End, e.Response.Error
	return parts
}

// A session is the exchange that holds a transcript.
type session struct{ exchange.Exchange }

// part returns an exchange that begins some time into the session, and has no reply yet.
func (s session) part(after time.Duration, request []byte) exchange.Exchange {
	e := exchange.Exchange{Request: s.Request, At: s.At.Add(after), Run: s.Run}
	e.Request.Body = request
	e.Response = exchange.Response{Status: s.Response.Status, Header: http.Header{}}
	return e
}

// appendEvent adds an event to a part's reply.
func (s session) appendEvent(e *exchange.Exchange, after time.Duration, data []byte) {
	res := &e.Response
	res.Header.Set("Content-Type", "text/event-stream")
	res.Body = fmt.Appendf(res.Body, "data: %s\n\n", bytes.ReplaceAll(data, []byte("\n"), []byte("\ndata: ")))
	res.Duration = s.At.Add(after).Sub(e.At)
	res.Chunks = append(res.Chunks, exchange.Chunk{After: res.Duration, End: len(res.Body)})
}

// calls splits JSON-RPC as MCP over HTTP does: each of the client's messages is a request, and
// a call's reply holds what the server said until it had answered.
func (s session) calls(messages []transcript.Message) (parts []exchange.Exchange) {
	var open []int // the parts of the calls that await their answers
	byID := map[string]int{}
	for _, m := range messages {
		rpc, isRPC := transcript.ReadRPC(m.Data)
		switch {
		case !m.HasData():
		case m.From == transcript.Client && !isRPC:
			return nil
		case m.From == transcript.Client:
			if rpc.IsCall() {
				byID[rpc.ID] = len(parts)
				open = append(open, len(parts))
			}
			parts = append(parts, s.part(m.After, text(m)))
		case len(parts) > 0:
			owner := len(parts) - 1
			if call, isKnown := byID[rpc.ID]; isKnown && rpc.IsAnswer() {
				owner = call
				open = slices.DeleteFunc(open, func(i int) bool { return i == call })
			} else if len(open) > 0 {
				owner = open[len(open)-1]
			}
			s.appendEvent(&parts[owner], m.After, text(m))
		}
	}
	return parts
}

// turns makes a request of all that the client says at once, and its reply of what follows.
// There is at least one.
func (s session) turns(messages []transcript.Message) []exchange.Exchange {
	const most = 1000 // the last one takes the rest
	parts := []exchange.Exchange{s.part(0, slices.Clone(s.Request.Body))}
	for len(messages) > 0 {
		m := messages[0]
		line, n := describe(messages)
		messages = messages[n:]
		last := &parts[len(parts)-1]
		switch {
		case line == nil:
		case m.From == transcript.Server:
			last.Response.Body = addLine(last.Response.Body, line)
			last.Response.Duration = s.At.Add(m.After).Sub(last.At)
		case last.Response.Body == nil || len(parts) == most:
			last.Request.Body = addLine(last.Request.Body, line)
		default:
			parts = append(parts, s.part(m.After, slices.Clone(line)))
		}
	}
	return parts
}

func addLine(lines, line []byte) []byte {
	if len(lines) > 0 {
		lines = append(lines, '\n')
	}
	return append(lines, line...)
}

// describe returns a line for the first n messages. n is 1, unless they are the pieces of some
// sound or other binary data. The line is nil for a message such as a ping or a normal close.
func describe(messages []transcript.Message) (line []byte, n int) {
	var whole blob
	kind := "binary data"
	for ; n < len(messages) && messages[n].From == messages[0].From; n++ {
		if sound, _, isAudio := messages[n].Audio(); isAudio {
			kind = "audio"
			whole.add(sound)
		} else if messages[n].HasData() && !messages[n].IsText() {
			whole.add(messages[n].Data)
		} else {
			break
		}
	}
	const normalClosure = 1000
	switch m := messages[0]; {
	case n > 0:
		return []byte(whole.name(kind)), n
	case m.HasData():
		return text(m), 1
	case m.From == transcript.Server && m.Kind == transcript.Close && m.Code != 0 && m.Code != normalClosure:
		return []byte(m.Summary()), 1
	}
	return nil, 1
}

// A blob stands for audio or other binary data that comes in pieces, by its size and checksum.
type blob struct {
	size uint64
	sum  uint32
}

func (b *blob) add(piece []byte) {
	b.size += uint64(len(piece))
	b.sum = crc32.Update(b.sum, crc32.IEEETable, piece)
}

func (b blob) name(kind string) string {
	return fmt.Sprintf("(%s of %s, #%08x)", humanize.Bytes(b.size), kind, b.sum)
}

var base64String = regexp.MustCompile(`"[A-Za-z0-9+/]{100,}={0,2}"`)

// text returns a message's data, with what it holds in base64 named.
func text(m transcript.Message) []byte {
	kind := "binary data"
	if bytes.Contains(bytes.ToLower(m.Data), []byte("audio")) {
		kind = "audio"
	}
	return base64String.ReplaceAllFunc(m.Data, func(quoted []byte) []byte {
		digits := strings.Trim(string(quoted), `"=`)
		return []byte(`"` + blob{uint64(len(digits)) * 3 / 4, crc32.ChecksumIEEE(quoted)}.name(kind) + `"`)
	})
}
