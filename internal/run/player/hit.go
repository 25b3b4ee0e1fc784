package player

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/provider"
	"github.com/retake/retake/internal/storage/store"
)

// A Hit is the recorded exchange that answers a request. Unless the player tops up, it
// may have the live request for its own, and no time.
type Hit struct {
	store.Entry
	// OnlyFailures says that each reply recorded for the request is a passing failure.
	OnlyFailures bool
	// Learnt holds the rules that the request needed, and that the settings lack.
	Learnt []match.Limited

	live     exchange.Request
	speed    float64
	policy   *match.Policy
	bindings *match.Bindings

	player *Player
	scope  string
	round  *round
	peeked bool // it has not been used up
	// alike holds all the recorded sessions that the request could open, if it opens one.
	alike []store.Entry
}

// Reply returns the recorded reply, with the live run's ids and paths in it.
func (h *Hit) Reply() exchange.Response {
	reply := h.policy.Follow(h.Response, h.bindings)
	reply.SetBody(match.Readdress(h.Request.Body, h.live.Body, reply.ContentType(), reply.Body))
	return reply
}

// PutBack leaves the reply for the next equal request, as if it had only been peeked at.
func (h *Hit) PutBack() {
	h.round.mu.Lock()
	defer h.round.mu.Unlock()
	h.round.served[h.File][h.Index] = false
}

// Play returns the reply for req. It ends as the recorded one did: a broken
// reply with an error, and an open one only when its client leaves.
func (h *Hit) Play(req *http.Request) (*http.Response, error) {
	recorded := h.Reply()
	body := recorded.Body
	res := exchange.Reply(req, recorded.Status, h.header(recorded, req), body)
	if req.Method == http.MethodHead {
		res.ContentLength, _ = strconv.ParseInt(res.Header.Get("Content-Length"), 10, 64)
	}
	whole := recorded.End == exchange.Complete || recorded.End == exchange.Incomplete
	if whole && h.speed == 0 {
		return res, nil
	}

	ctx, cancel := context.WithCancel(req.Context())
	paced := &pacedBody{ctx: ctx, close: cancel, start: time.Now(), rest: body, chunks: h.schedule(body), end: io.EOF}
	switch recorded.End {
	case exchange.Broken:
		paced.end = fmt.Errorf("the connection broke, as recorded (%s): %w", recorded.Error, io.ErrUnexpectedEOF)
	case exchange.Open:
		paced.end = nil
	}
	if recorded.Status == 0 {
		defer cancel()
		_, err := io.Copy(io.Discard, paced)
		return nil, err
	}
	res.Body = paced
	if req.Method != http.MethodHead {
		res.ContentLength = -1
	}
	return res, nil
}

func (h *Hit) header(recorded exchange.Response, req *http.Request) http.Header {
	header := recorded.Header.Clone()
	if header == nil {
		header = http.Header{}
	}
	header.Del("Transfer-Encoding") // it is found in other tools' files
	switch {
	case req.Method == http.MethodHead || header["Content-Length"] == nil:
	case recorded.End == exchange.Complete:
		header.Set("Content-Length", strconv.Itoa(len(recorded.Body))) // the file may have been edited
	default:
		header.Del("Content-Length")
	}
	if h.speed == 0 && (header["Retry-After"] != nil || header["Retry-After-Ms"] != nil) {
		exchange.RetryAtOnce(header)
	}
	if h.speed == 0 && header["Openai-Poll-After-Ms"] != nil {
		header.Set("Openai-Poll-After-Ms", "1")
	}
	return header
}

// schedule returns when each piece of body is due. Paced streams come an event at
// a time, and instant ones in one piece, which is many times cheaper to send.
func (h *Hit) schedule(body []byte) []exchange.Chunk {
	if h.speed == 0 {
		return []exchange.Chunk{{End: len(body)}}
	}
	arrivals := slices.Concat(h.Response.Chunks, []exchange.Chunk{{After: h.Response.Duration, End: len(body)}})
	var ends []int
	for _, e := range provider.Events(h.Response.ContentType(), body) {
		ends = append(ends, len(e.Raw))
		if n := len(ends); n > 1 {
			ends[n-1] += ends[n-2]
		}
	}
	if ends == nil {
		for _, c := range arrivals {
			ends = append(ends, min(c.End, len(body)))
		}
	}
	chunks := make([]exchange.Chunk, len(ends))
	for i, end := range ends {
		for arrivals[0].End < end {
			arrivals = arrivals[1:]
		}
		chunks[i] = exchange.Chunk{After: time.Duration(float64(arrivals[0].After) / h.speed), End: end}
	}
	return chunks
}

// A pacedBody gives out its bytes on schedule, then ends as it is told to.
type pacedBody struct {
	ctx   context.Context
	close context.CancelFunc
	start time.Time
	end   error // nil to wait for the client to leave

	rest   []byte
	sent   int
	chunks []exchange.Chunk
}

func (b *pacedBody) Read(p []byte) (int, error) {
	for ; len(b.chunks) > 0; b.chunks = b.chunks[1:] {
		chunk := b.chunks[0]
		if wait := chunk.After - time.Since(b.start); wait > 0 {
			select {
			case <-time.After(wait):
			case <-b.ctx.Done():
				return 0, context.Cause(b.ctx)
			}
		}
		if chunk.End > b.sent {
			n := copy(p, b.rest[:chunk.End-b.sent])
			b.rest, b.sent = b.rest[n:], b.sent+n
			return n, nil
		}
	}
	if b.end != nil {
		return 0, b.end
	}
	<-b.ctx.Done()
	return 0, context.Cause(b.ctx)
}

func (b *pacedBody) Close() error {
	b.close()
	return nil
}
