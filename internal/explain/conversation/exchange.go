package conversation

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/retake/retake/internal/leaf/httpbody"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/provider"
	"github.com/retake/retake/internal/storage/store"
)

// An Exchange is one HTTP request and its reply.
type Exchange struct {
	// Number is its place in its attempt or scope, from 1.
	Number int    `json:"number"`
	File   string `json:"file"`
	// Step names the call of a program's step or tool that made it, such as "draft.1".
	Step   string `json:"step,omitempty"`
	Method string `json:"method"`
	URL    string `json:"url"`
	// Status is 0 if no reply began.
	Status int `json:"status"`
	// Error says what went wrong: in the status, the body or the connection.
	Error string `json:"error,omitempty"`
	// StartMs counts from the first exchange, leaving out any time with none under way.
	StartMs int64 `json:"startMs"`
	Ms      int64 `json:"ms"`
	// FirstTokenMs is how long a streaming model took to say anything, if that was recorded.
	FirstTokenMs int64 `json:"firstTokenMs,omitzero"`

	// A call to a model has a Turn. Other traffic has its bodies, as text.
	Turn     *Turn  `json:"turn,omitempty"`
	Request  string `json:"request,omitempty"`
	Response string `json:"response,omitempty"`
	// RPCMethod is that of a JSON-RPC message in a two-way session, such as "tools/list".
	RPCMethod string `json:"rpcMethod,omitempty"`
	// ToolCall is what those bodies say, if they are MCP's.
	ToolCall *ToolCall `json:"toolCall,omitempty"`

	// At is when the request arrived.
	At time.Time `json:"-"`
	// Sent and Received describe the bodies that [Exchange.Raw] has.
	Sent, Received Body `json:"-"`

	ref       store.Ref
	unfolded  *exchange.Exchange // in place of ref, for a part of a two-way session
	scope     string             // its true name, if its folder has another
	transient bool
}

// A Body stands for the body of a request or a reply, by its size and checksum.
type Body struct {
	Size int
	Sum  uint32
}

// A Turn is what one call added to a conversation with a model.
type Turn struct {
	API   provider.API `json:"api"`
	Model string       `json:"model,omitempty"`
	Tools []string     `json:"tools,omitempty"`
	// Continues is the number of the exchange whose conversation this one carries on.
	Continues int `json:"continues,omitzero"`
	// Repeats is the number of the exchange that asked exactly the same.
	Repeats int `json:"repeats,omitzero"`
	// Messages leaves out those that such an exchange has shown. They are taken from Request
	// on demand, since a copy for each turn would fill the memory.
	Messages jsonval.Items[provider.Message] `json:"messages"`
	Reply    provider.Reply                  `json:"reply"`

	// Request is all that was asked, and Shown how many of its turns are not new.
	Request provider.Request `json:"-"`
	Shown   int              `json:"-"`
	// Headers lists the request's headers that count in a match, one a line. It is nil if the
	// recording may lack some.
	Headers *string `json:"-"`

	previous    *Exchange // the one that it continues
	showsSystem bool      // its system prompt is new to the conversation
}

// newMessages yields the turn's Messages. It never fails.
func (t *Turn) newMessages(yield func(provider.Message, error) bool) {
	if t.Repeats > 0 {
		return
	}
	messages := t.Request.Turns.Since(t.Shown)
	if t.previous != nil {
		for i, m := range messages {
			messages[i].Content = m.Answering(t.previous.Turn.Reply.Content) // the provider may have kept the calls
		}
	}
	if t.showsSystem {
		messages = append(t.Request.System.Since(0), messages...)
	}
	for _, m := range messages {
		if !yield(m, nil) {
			return
		}
	}
}

// Raw reads the exchange again, as it was sent and received but without its secrets.
func (e *Exchange) Raw() (exchange.Exchange, error) {
	if e.unfolded != nil {
		return *e.unfolded, nil
	}
	return e.ref.Read()
}

// Previous returns the exchange whose conversation this one carries on, or nil.
func (e *Exchange) Previous() *Exchange {
	if e.Turn == nil {
		return nil
	}
	return e.Turn.previous
}

// readExchange keeps what people read of an entry.
func (r *Recording) readExchange(entry store.Entry, ref store.Ref) *Exchange {
	req, res := entry.Request, entry.Response
	e := &Exchange{
		File: r.policy.Scrubber().Text(entry.File), Method: strings.ToUpper(req.Method), URL: req.URL, Status: res.Status, Ms: res.Duration.Milliseconds(), At: entry.At,
		Sent: Body{len(req.Body), crc32.ChecksumIEEE(req.Body)}, Received: Body{len(res.Body), crc32.ChecksumIEEE(res.Body)},
		ref: ref, scope: entry.Scope, transient: res.Transient(),
	}
	request, isModel := r.requests.Read(req.URL, req.Body)
	if !isModel || e.Method != http.MethodPost {
		e.Request, e.Response = BodyText(req.ContentType(), req.Body), BodyText(res.ContentType(), res.Body)
		e.Error = failure(res, "")
		e.ToolCall = readToolCall(entry.Exchange)
		return e
	}
	reply := provider.ReadReply(res.ContentType(), res.Body)
	if res.Status >= http.StatusBadRequest {
		reply.Error = cmp.Or(strings.Clone(provider.ErrorIn(res.Body)), reply.Error)
	}
	if reply.API == "" && reply.Error == "" {
		e.Response = BodyText(res.ContentType(), res.Body)
	}
	e.Turn = &Turn{API: request.API, Model: request.Model, Tools: request.Tools, Reply: reply, Request: request, Headers: r.countedHeaders(req)}
	e.Turn.Messages = e.Turn.newMessages
	e.Error = failure(res, reply.Error)
	if i := slices.IndexFunc(res.Chunks, func(c exchange.Chunk) bool { return c.End >= reply.FirstToken }); i >= 0 && reply.FirstToken > 0 {
		e.FirstTokenMs = max(1, res.Chunks[i].After.Milliseconds())
	}
	return e
}

func (r *Recording) countedHeaders(req exchange.Request) *string {
	if !req.Strict {
		return nil
	}
	req.Body = nil
	headers, _ := r.policy.Prepare(exchange.Exchange{Request: req}).Document()["headers"].(map[string]any)
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		lines = append(lines, name+": "+jsonval.Text(headers[name]))
	}
	return new(strings.Join(lines, "\n"))
}

func failure(res exchange.Response, message string) string {
	switch {
	case message != "":
		return message
	case res.End == exchange.Broken:
		return "the connection broke: " + cmp.Or(res.Error, "no cause was recorded")
	case res.End == exchange.Incomplete:
		return "the stream stopped before its last event"
	case res.End == exchange.Open:
		return "the client left before the reply ended"
	case res.Status >= http.StatusBadRequest:
		return cmp.Or(http.StatusText(res.Status), "an error status")
	}
	return ""
}

func isText(body []byte) bool { return utf8.Valid(body) && bytes.IndexByte(body, 0) < 0 }

// BodyText returns a body for people to read, with binary content named and not shown.
func BodyText(contentType string, body []byte) string {
	if isText(body) {
		return string(body)
	}
	var lines []string
	if form, ok := httpbody.Split(contentType, body); ok {
		for _, part := range form.Parts {
			lines = append(lines, strings.TrimSpace(part.Name+" "+part.FileName)+": "+BodyText(part.Header.Get("Content-Type"), part.Body))
		}
		return strings.Join(lines, "\n")
	}
	for _, event := range provider.Events(contentType, body) {
		if len(event.Data) > 0 && isText(event.Data) {
			lines = append(lines, strings.TrimSpace(event.Name+" "+string(event.Data)))
		}
	}
	sum := sha256.Sum256(body)
	return cmp.Or(strings.Join(lines, "\n"), fmt.Sprintf("(%s of %s, #%x)", humanize.Bytes(uint64(len(body))), cmp.Or(contentType, "binary data"), sum[:4]))
}

// pace gives the exchanges of an attempt their starts, and returns when the last ends.
func pace(exchanges []*Exchange) (ms int64) {
	var idle, end int64 // idle is the time so far with no exchange under way
	for _, e := range exchanges {
		start := max(0, e.At.Sub(exchanges[0].At).Milliseconds()-idle)
		if start > end || e.At.IsZero() {
			idle += max(0, start-end)
			start = end
		}
		e.StartMs = start
		end = max(end, start+e.Ms)
	}
	return end
}
