package provider

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/leaf/jsonval"
)

// An API is a wire format for talking to a model.
type API string

// The formats that retake can read.
const (
	OpenAIChat      API = "openai-chat"
	OpenAIResponses API = "openai-responses"
	Anthropic       API = "anthropic"
	Gemini          API = "gemini"
	Ollama          API = "ollama"
	Bedrock         API = "bedrock"
	Cohere          API = "cohere"
	CohereV1        API = "cohere-v1"
	Completion      API = "completion"
	Embeddings      API = "embeddings"
)

// A format reads one API. The functions for replies take a whole one, or one
// event of a stream.
type format struct {
	api API
	// endpoints are the endings of its URL paths.
	endpoints []string

	// isInvoked reports whether a request to Bedrock's /invoke, where each family of
	// models has its own format, is in this one. It is nil if none is.
	isInvoked func(model string, p payload) bool
	// promptMembers names the members of a request that readRequest reads.
	promptMembers []string
	// readRequest reads the conversation in a request.
	readRequest func(*conversation, payload)
	// tools are the paths to the names of the tools that a request offers.
	tools []string

	// isReply reports whether the payload is a reply in this format.
	isReply func(payload) bool
	// isLast reports whether a stream is whole once it has this event.
	isLast func(payload) bool
	// usage returns the token counts that the payload holds, if any. See [payload.mayCountTokens].
	usage func(payload) Usage
	// readReply adds the payload to the reply.
	readReply func(*draft, payload)
}

// formats are tried in order, so the common ones come first and the vaguest last.
var formats = []format{openAIChat, openAIResponses, anthropic, gemini, ollama, bedrock, cohere, cohereV1, embeddings, completion}

func (f format) serves(path string) bool {
	return slices.ContainsFunc(f.endpoints, func(end string) bool { return strings.HasSuffix(path, end) })
}

// Serves reports whether a URL path is that of any model API, embeddings among them.
func Serves(path string) bool {
	return slices.ContainsFunc(formats, func(f format) bool { return f.serves(path) })
}

// Generates reports whether a URL path is one where a model writes a reply.
func Generates(path string) bool {
	return slices.ContainsFunc(formats, func(f format) bool { return f.api != Embeddings && f.serves(path) })
}

// edge is how many payloads at each end of a stream say what it is, whether it
// is whole and what it cost.
const edge = 4

// withoutMiddle returns a long stream of server-sent events without its middle, which spares reading
// that for the sake of its edges. It returns any other body whole.
func withoutMiddle(body []byte) []byte {
	if !bytes.HasPrefix(body, []byte("data:")) && !bytes.HasPrefix(body, []byte("event:")) {
		return body
	}
	payloadEnd := []byte("}\n\n")
	middle := body
	headLength := 0
	for range edge + 1 {
		first, last := bytes.Index(middle, payloadEnd), bytes.LastIndex(middle, payloadEnd)
		if first == last {
			return body
		}
		middle = middle[first+len(payloadEnd) : last]
		headLength += first + len(payloadEnd)
	}
	return slices.Concat(body[:headLength], body[headLength+len(middle)+len(payloadEnd):])
}

// edges returns the first and the last payloads of events, in order.
func edges(events []Event) (head, tail []payload) {
	for i := 0; i < len(events) && len(head) < edge; i++ {
		if len(events[i].Data) > 0 {
			head = append(head, events[i].payload())
		}
	}
	if len(events) <= edge {
		return head, head
	}
	for i := len(events) - 1; i >= 0 && len(tail) < edge; i-- {
		if len(events[i].Data) > 0 {
			tail = append(tail, events[i].payload())
		}
	}
	slices.Reverse(tail)
	return head, tail
}

// recognise returns the format of a reply, given its first payloads.
func recognise(head []payload) (format, bool) {
	for _, p := range head {
		for i, f := range formats {
			// The first format is the commonest, and needs no index. Without one, each of the
			// rest would scan all of the payload for members that it lacks.
			if i == 1 {
				p = p.indexed()
			}
			if f.isReply(p) {
				return f, true
			}
		}
	}
	return format{}, false
}

// eventsOf returns the events of a stream, or a plain body as the only one.
func eventsOf(contentType string, body []byte) []Event {
	if events := Events(contentType, body); events != nil {
		return events
	}
	return []Event{{Raw: body, Data: body}}
}

// Progress says how far a stream has got.
type Progress int

// The answers of [ProgressOf].
const (
	// Unknown is for a body that is no stream, or one with no known last event.
	Unknown Progress = iota
	// Unfinished is for a stream whose terminal event has not come.
	Unfinished
	// Finishing is for a stream whose reply is whole, though an event with its
	// usage or a closing mark may follow.
	Finishing
	// Finished is for a stream whose terminal event has come.
	Finished
)

// ProgressOf says how far the stream in body has got.
func ProgressOf(contentType string, body []byte) Progress {
	head, tail := edges(Events(contentType, withoutMiddle(body)))
	if len(tail) == 0 {
		return Unknown
	}
	f, known := recognise(head)
	last := tail[len(tail)-1]
	whole := jsonval.Valid([]byte(last.Raw))
	switch {
	case last.Raw == "[DONE]", whole && last.has("jsonrpc") && !last.has("method"):
		return Finished
	case !known:
		return Unknown
	case whole && last.failure() != "":
		return Finished
	case !whole || !slices.ContainsFunc(tail, f.isLast):
		return Unfinished
	case f.api == OpenAIChat:
		return Finishing // some compatible servers never send [DONE]
	}
	return Finished
}

// Usage counts the tokens of model calls.
type Usage struct {
	Input  int `json:"input"`
	Output int `json:"output"`
}

// Add adds the counts of other to u.
func (u *Usage) Add(other Usage) {
	u.Input += other.Input
	u.Output += other.Output
}

// Text words the counts for people. It is empty if there are none.
func (u Usage) Text() string {
	if u == (Usage{}) {
		return ""
	}
	return humanize.Comma(int64(u.Input)) + " tokens in, " + humanize.Comma(int64(u.Output)) + " out"
}

// counts reads a usage object whose input and output are each the sum of some
// of its members.
func counts(usage gjson.Result, input, output []string) Usage {
	sum := func(names []string) (n int) {
		for _, name := range names {
			n += int(usage.Get(name).Int())
		}
		return n
	}
	return Usage{sum(input), sum(output)}
}

// UsageOf returns the tokens that a reply says it used.
func UsageOf(contentType string, body []byte) Usage {
	head, tail := edges(eventsOf(contentType, withoutMiddle(body)))
	if f, known := recognise(head); known {
		return f.total(head, tail)
	}
	return Usage{}
}

// mayCountTokens reports whether a payload has a word that formats name their counts with. Few
// of a stream's do, and that is quicker to see than to look for each count.
func (p payload) mayCountTokens() bool {
	return strings.Contains(p.Raw, "oken") || strings.Contains(p.Raw, "eval_count")
}

// total returns the latest count of each kind. Streams report running totals, and Anthropic
// gives the input only at the start.
func (f format) total(head, tail []payload) Usage {
	var total Usage
	for _, p := range slices.Backward(append(head[:1:1], tail...)) {
		if !p.mayCountTokens() {
			continue
		}
		u := f.usage(p)
		total = Usage{Input: cmp.Or(total.Input, u.Input), Output: cmp.Or(total.Output, u.Output)}
		if total.Input > 0 && total.Output > 0 {
			break
		}
	}
	return total
}
