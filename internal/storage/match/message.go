package match

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/leaf/jsondiff"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/rewrite"
	"github.com/retake/retake/internal/storage/scrub"
	"github.com/retake/retake/internal/storage/transcript"
)

// eventIDs name the id that a client gives its own message. It does not count.
var eventIDs = []string{"event_id", "eventId"}

// EventID returns the id that a client has given its message, or "".
func EventID(m transcript.Message) string {
	return m.Get(eventIDs[0]).String() + m.Get(eventIDs[1]).String()
}

// PrepareMessage readies a client's clean message for comparing. It stands as the body of
// its session's request, so that all the rules for that URL apply to it.
func (p *Policy) PrepareMessage(session exchange.Exchange, m transcript.Message) *Request {
	if session.Run.Started.IsZero() {
		session.Run.Started = session.At
	}
	request := exchange.Request{Method: session.Request.Method, URL: session.Request.URL, Body: withoutEventID(m), Strict: true}
	return p.Prepare(exchange.Exchange{Request: request, At: session.At.Add(m.After), Run: session.Run})
}

func withoutEventID(m transcript.Message) []byte {
	if EventID(m) == "" || !jsonval.Valid(m.Data) {
		return m.Data
	}
	var members []string
	gjson.ParseBytes(m.Data).ForEach(func(name, value gjson.Result) bool {
		if !slices.Contains(eventIDs, name.Str) {
			members = append(members, name.Raw+":"+value.Raw)
		}
		return true
	})
	return []byte("{" + strings.Join(members, ",") + "}")
}

// FollowMessages is like [Policy.Follow] for a server's messages, which it edits in place.
func (p *Policy) FollowMessages(messages []transcript.Message, b *Bindings) {
	f := p.follower(b)
	holdsStandIn := func(m transcript.Message) bool { return scrub.HoldsStandIn(m.Data) }
	if !f.bound && !f.notesIDs && !slices.ContainsFunc(messages, holdsStandIn) {
		return
	}
	for _, thread := range transcript.Threads(messages) {
		if messages[thread[0]].IsText() {
			rewrite.Messages(f, messages, thread)
		}
	}
	for i, m := range messages {
		if !m.HasData() {
			followed := p.Follow(exchange.Response{Header: m.Header, Body: m.Data}, b)
			messages[i].Header, messages[i].Data = followed.Header, followed.Body
		}
	}
}

// labelName matches the names of members that only label or date a message.
var labelName = pattern(`(?:^|_)(?:id|at|created|timestamp)$|[a-z](?:Id|At)$`)

// Interchangeable reports whether two messages of a server say the same, but for the ids and
// times that it gives each session. It adds the ids to renamed, those of b first.
func Interchangeable(a, b transcript.Message, renamed map[string]string) bool {
	if a.Kind != b.Kind || bytes.Equal(a.Data, b.Data) {
		return a.Kind == b.Kind
	}
	first, firstErr := jsonval.Parse(a.Data)
	second, secondErr := jsonval.Parse(b.Data)
	if firstErr != nil || secondErr != nil {
		return false
	}
	for _, change := range jsondiff.Compare("$", first, second) {
		if change.Kind != jsondiff.Changed || !labelName().MatchString(fieldOf(change)) {
			return false
		}
		if jsonval.Kind(change.New) == "string" {
			renamed[jsonval.Text(change.New)] = fmt.Sprint(change.Old)
		}
	}
	return true
}
