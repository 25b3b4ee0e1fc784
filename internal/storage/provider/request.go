package provider

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/retake/retake/internal/leaf/jsonval"
)

// A Request is what a model was asked.
type Request struct {
	API   API
	Model string
	// Messages is the whole conversation so far, starting with any system prompt.
	Messages []Message
	// Tools names the tools on offer.
	Tools []string
	// Settings holds the rest of the body, such as the temperature, the schema and
	// the tools' definitions. It leaves out whether the reply is to be streamed.
	Settings map[string]any
}

// ReadRequest reads a request to a URL. It reports false if that is no call to a model.
func ReadRequest(address string, body []byte) (Request, bool) {
	path, _, _ := strings.Cut(address, "?")
	p, model := Event{Data: body}.payload(), modelIn(path)
	f, ok := formatOf(path, model, p)
	if !ok {
		return Request{}, false
	}
	var t transcript
	f.ask(&t, p)
	r := Request{API: f.api, Model: cmp.Or(p.str("model"), model), Messages: t.messages(), Settings: map[string]any{}}
	for _, names := range f.tools {
		for _, name := range p.Get(names).Array() {
			r.Tools = append(r.Tools, name.Str)
		}
	}
	for name, value := range p.indexed().members {
		if !slices.Contains(f.prompt, name) && name != "model" && name != "stream" && name != "stream_options" {
			r.Settings[name], _ = jsonval.Parse([]byte(value.Raw)) // a member that is cut short counts as null
		}
	}
	// Other services have paths such as /v1/messages too.
	return r, len(r.Messages) > 0 || model != ""
}

func formatOf(path, model string, p payload) (format, bool) {
	if model != "" && isInvoke(path) {
		for _, f := range formats {
			if f.invoked != nil && f.invoked(model, p) {
				return f, true
			}
		}
	}
	if i := slices.IndexFunc(formats, func(f format) bool { return f.serves(path) }); i >= 0 {
		return formats[i], true
	}
	return format{}, false
}

// modelIn returns the model that a URL names, as those of Bedrock, Google and Azure do.
func modelIn(path string) string {
	for _, around := range [][2]string{{"/model/", "/"}, {"/models/", ":"}, {"/deployments/", "/"}} {
		_, rest, _ := strings.Cut(path, around[0])
		if model, _, ok := strings.Cut(rest, around[1]); ok {
			plain, _ := url.PathUnescape(model) // with a bad escape, the name stands as it is
			return cmp.Or(plain, model)
		}
	}
	return ""
}

// A transcript is a conversation that is still being read.
type transcript struct{ turns []*draft }

// turn returns the draft for what a role says next. Some formats spread one turn
// of the model, or its tools' results, over several items; those are joined.
func (t *transcript) turn(role string) *draft {
	switch role = strings.ToLower(role); role {
	case "":
		role = User
	case "developer":
		role = System
	case "model", "chatbot":
		role = Assistant
	case "function":
		role = Tool
	}
	if n := len(t.turns); n == 0 || t.turns[n-1].role != role || role != Assistant && role != Tool {
		t.turns = append(t.turns, &draft{role: role})
	}
	return t.turns[len(t.turns)-1]
}

func (t *transcript) messages() (messages []Message) {
	names := map[string]string{}
	for _, d := range t.turns {
		if d.empty() {
			continue
		}
		m := d.message()
		nameResults(m, names)
		if m.Role == User && m.Text == "" && len(m.Results) > 0 {
			m.Role = Tool
		}
		messages = append(messages, m)
	}
	return messages
}
