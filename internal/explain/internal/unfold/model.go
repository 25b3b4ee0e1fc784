package unfold

import (
	"cmp"
	"encoding/base64"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/transcript"
)

// An object is a JSON object in a message.
type object = map[string]any

func objectAt(m transcript.Message, path string) object {
	m.Data = text(m)
	value, _ := jsonval.Parse([]byte(m.Get(path).Raw)) // what is absent or broken is empty
	if members, ok := value.(object); ok {
		return members
	}
	return object{}
}

// modelReplies reads OpenAI's Responses and Realtime events as calls to the Responses API.
func (s session) modelReplies(messages []transcript.Message) []exchange.Exchange {
	address, err := url.Parse(s.Request.URL)
	if err != nil {
		return nil
	}
	s.Request.Method = http.MethodPost
	if strings.HasSuffix(address.Path, "/responses") {
		return s.responses(messages)
	}
	r := &realtime{settings: object{"model": address.Query().Get("model")}, next: &reply{}, byID: map[string]*reply{}}
	address.Path, address.RawPath, address.RawQuery = address.Path+"/responses", "", ""
	s.Request.URL = address.String()
	r.session = s
	for _, m := range messages {
		if m.From == transcript.Client {
			r.hearClient(m)
		} else {
			r.hearServer(m)
		}
	}
	return r.parts()
}

// responses splits the events of the Responses WebSocket, which are those of its HTTP streams.
func (s session) responses(messages []transcript.Message) (parts []exchange.Exchange) {
	for _, m := range messages {
		switch {
		case m.From == transcript.Client && m.Get("type").Str == "response.create":
			request := objectAt(m, "@this")
			delete(request, "type")
			delete(request, "event_id")
			parts = append(parts, s.part(m.After, jsonval.Compact(request)))
		case m.From == transcript.Server && m.HasData() && len(parts) > 0:
			s.appendEvent(&parts[len(parts)-1], m.After, m.Data)
		}
	}
	return parts
}

// A realtime follows a Realtime session, where the client adds to the conversation at any time.
type realtime struct {
	session
	settings object
	sound    blob // that the client has appended since the last reply
	// next gathers the input for the reply to come, and spoken is the last to have had audio.
	next, spoken *reply
	replies      []*reply
	byID         map[string]*reply
}

// A reply is one of the model's, with what it was asked.
type reply struct {
	exchange.Exchange
	id       string
	settings object
	input    []any
	sound    blob
}

func said(role string, part object) object {
	return object{"type": "message", "role": role, "content": []any{part}}
}

// audioPart is a part of a message that reads as an attachment.
func audioPart(sound blob) object { return object{"type": "audio", "file_id": sound.name("audio")} }

// withTranscripts gives an item's spoken parts the shape of written ones.
func withTranscripts(item any) any {
	members, _ := item.(object)
	parts, _ := members["content"].([]any)
	for i, part := range parts {
		if spoken, _ := part.(object); spoken["transcript"] != nil {
			parts[i] = object{"type": "text", "text": spoken["transcript"]}
		}
	}
	return item
}

func (r *realtime) hearClient(m transcript.Message) {
	if sound, _, isAudio := m.Audio(); isAudio {
		r.sound.add(sound)
		return
	}
	switch m.Get("type").Str {
	case "session.update":
		maps.Copy(r.settings, objectAt(m, "session"))
	case "input_audio_buffer.commit":
		r.commit()
	case "input_audio_buffer.clear":
		r.sound = blob{}
	case "conversation.item.create":
		r.next.input = append(r.next.input, withTranscripts(objectAt(m, "item")))
	case "response.create":
		r.next.settings = objectAt(m, "response")
	}
}

// commit makes the audio so far a message of the user's.
func (r *realtime) commit() {
	if r.sound.size > 0 {
		r.next.input = append(r.next.input, said("user", audioPart(r.sound)))
		r.spoken, r.sound = r.next, blob{}
	}
}

// begin starts the next reply.
func (r *realtime) begin(id string, after time.Duration) *reply {
	begun, own := r.next, r.next.settings
	begun.Exchange, begun.id, begun.settings = r.part(after, nil), id, maps.Clone(r.settings)
	maps.Copy(begun.settings, own)
	r.replies = append(r.replies, begun)
	r.byID[id] = begun
	r.next = &reply{}
	return begun
}

func (r *realtime) hearServer(m transcript.Message) {
	kind := m.Get("type").Str
	switch {
	case kind == "input_audio_buffer.committed":
		r.commit()
	case kind == "conversation.item.input_audio_transcription.completed":
		asked := cmp.Or(r.spoken, r.next)
		asked.input = append(asked.input, said("user", object{"type": "text", "text": m.Get("transcript").Str}))
	case kind == "error" && (len(r.replies) > 0 || strings.Contains(r.Request.URL, "realtime")):
		r.appendEvent(&r.begin("", m.After).Exchange, m.After, m.Data)
	case strings.HasPrefix(kind, "response."):
		id := cmp.Or(m.Get("response_id").Str, m.Get("response.id").Str)
		current := r.byID[id]
		if id == "" && len(r.replies) > 0 {
			current = r.replies[len(r.replies)-1]
		}
		if current == nil || kind == "response.created" {
			current = r.begin(id, m.After)
		}
		r.addEvent(current, kind, m)
	}
}

// addEvent adds an event to a reply, under the name that the Responses API has for it.
func (r *realtime) addEvent(to *reply, kind string, m transcript.Message) {
	event := objectAt(m, "@this")
	switch strings.Replace(kind, "response.output_", "response.", 1) {
	case "response.audio.delta":
		sound, _ := base64.StdEncoding.DecodeString(m.Get("delta").Str) // a part is enough to name it
		to.sound.add(sound)
		return
	case "response.audio_transcript.delta", "response.text.delta":
		event["type"] = "response.output_text.delta"
	case "response.done":
		event["type"] = "response.completed"
		whole, _ := event["response"].(object)
		output, _ := whole["output"].([]any)
		for _, item := range output {
			withTranscripts(item)
		}
		if len(output) > 0 && to.sound.size > 0 {
			whole["output"] = append(output, said("assistant", audioPart(to.sound)))
		}
	}
	r.appendEvent(&to.Exchange, m.After, jsonval.Compact(event))
}

func (r *realtime) parts() (parts []exchange.Exchange) {
	if len(r.replies) > 0 && len(r.next.input) > 0 { // it was said, and never answered
		r.begin("", r.Response.Duration)
	}
	previous := ""
	for _, reply := range r.replies {
		request := reply.settings
		if request["input"] == nil {
			request["input"] = reply.input
		}
		if previous != "" {
			request["previous_response_id"] = previous
		}
		reply.Request.Body = jsonval.Compact(request)
		previous = cmp.Or(reply.id, previous)
		parts = append(parts, reply.Exchange)
	}
	return parts
}
