package provider

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/memo"
)

// A Request is what a model was asked.
type Request struct {
	API   API
	Model string
	// System holds the system prompts that open the conversation, and Turns the rest of it.
	System, Turns *History
	// Follows is the id of the reply that the request carries on from, and Thread that of
	// its conversation, where the provider keeps the earlier turns.
	Follows, Thread string
	// Tools names the tools on offer.
	Tools []string
	// Settings holds the rest of the body, sorted by name: the temperature, the schema, the
	// tools' definitions and so on. It leaves out whether the reply is to be streamed.
	Settings []*Setting
}

// A Setting is a member of a request's body.
type Setting struct {
	Name  string
	Value any
}

// Messages returns the whole conversation so far, starting with any system prompt.
func (r Request) Messages() []Message { return append(r.System.Since(0), r.Turns.Since(0)...) }

// A Reader reads requests. It parses each distinct message and setting once, and the
// requests that repeat it share the result. It is safe for concurrent use.
type Reader struct {
	messages  memo.Map[memo.Digest, *Message]
	histories memo.Map[addition, *History]
	settings  memo.Map[memo.Digest, *Setting]
	tools     memo.Map[memo.Digest, []string]
}

// An addition is a history and the next item of a request.
type addition struct {
	to   *History
	item *Message
}

// NewReader returns a reader that has read nothing.
func NewReader() *Reader { return &Reader{} }

// ReadRequest reads one request; see [Reader.Read].
func ReadRequest(address string, body []byte) (Request, bool) { return NewReader().Read(address, body) }

// Read reads a request to a URL. It reports false if that is no call to a model.
func (r *Reader) Read(address string, body []byte) (Request, bool) {
	path, _, _ := strings.Cut(address, "?")
	if !Serves(path) {
		return Request{}, false
	}
	p, model := Event{Data: body}.payload().indexed(), modelIn(path)
	f := formatOf(path, model, p)
	c := conversation{reader: r, api: f.api}
	f.readRequest(&c, p)
	request := Request{API: f.api, Model: strings.Clone(cmp.Or(p.str("model"), model)), System: c.system, Turns: c.turns, Tools: r.toolsOf(f, p)}
	if f.api == OpenAIResponses {
		request.Follows = strings.Clone(p.str("previous_response_id"))
		request.Thread = strings.Clone(cmp.Or(p.str("conversation"), p.str("conversation.id")))
	}
	for _, name := range slices.Sorted(maps.Keys(p.members)) {
		if !slices.Contains(f.promptMembers, name) && name != "model" && name != "stream" && name != "stream_options" {
			request.Settings = append(request.Settings, r.setting(name, p.members[name].Raw))
		}
	}
	// Other services have paths such as /v1/messages too.
	return request, c.system != nil || c.turns != nil || model != "" || request.Follows != ""
}

func (r *Reader) setting(name, text string) *Setting {
	return r.settings.Get(memo.DigestOf(name, text), func() *Setting {
		value, _ := jsonval.Parse([]byte(text)) // a member that is cut short counts as null
		return &Setting{strings.Clone(name), value}
	})
}

func (r *Reader) toolsOf(f format, p payload) (all []string) {
	for _, path := range f.tools {
		member, _, _ := strings.Cut(path, ".")
		all = append(all, r.tools.Get(memo.DigestOf(path, p.Get(member).Raw), func() (names []string) {
			for _, name := range p.Get(path).Array() {
				names = append(names, strings.Clone(name.Str))
			}
			return names
		})...)
	}
	return all
}

// formatOf returns the format of a request to a path that some format serves.
func formatOf(path, model string, p payload) format {
	if model != "" && isInvoke(path) {
		for _, f := range formats {
			if f.isInvoked != nil && f.isInvoked(model, p) {
				return f
			}
		}
	}
	return formats[slices.IndexFunc(formats, func(f format) bool { return f.serves(path) })]
}

// modelIn returns the model that a URL's path names, or "".
func modelIn(path string) string {
	_, model, _ := CutModel(path)
	plain, _ := url.PathUnescape(model) // with a bad escape, the name stands as it is
	return cmp.Or(plain, model)
}

// CutModel cuts an escaped path around the model that it names, as those of Bedrock, Google
// and Azure do. The model is "" if it names none.
func CutModel(path string) (before, model, after string) {
	for _, around := range [][2]string{{"/model/", "/"}, {"/models/", ":"}, {"/deployments/", "/"}} {
		lead, rest, _ := strings.Cut(path, around[0])
		if end := strings.Index(rest, around[1]); end >= 0 {
			return lead + around[0], rest[:end], rest[end:]
		}
	}
	return path, "", ""
}
