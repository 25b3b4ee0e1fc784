package match

import (
	"bytes"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/splice"
	"github.com/retake/retake/internal/storage/provider"
	"github.com/retake/retake/internal/storage/transcript"
)

// MCP is built on JSON-RPC, whose clients number their calls as they like. So ids must
// not count in a match, and a replayed reply must carry the id of the live call.

// Where a client's own numbers stand in its calls, and where replies echo them.
var (
	chosen = []string{"id", "params._meta.progressToken", cancelled}
	echoed = []string{"id", "params.progressToken"}
)

// cancelled is an id only in a cancellation. In any other call it is an argument.
const cancelled = "params.requestId"

// withoutCallIDs returns a request body with the ids that its client chose set to 0.
// Any other body is returned as it is.
func withoutCallIDs(body []byte) []byte {
	return replaceIDs(body, chosen, func(message gjson.Result, path int, _ string) string {
		if isCall(message) && (chosen[path] != cancelled || message.Get("method").Str == "notifications/cancelled") {
			return "0"
		}
		return ""
	})
}

// Readdress returns the reply to the request recorded, made out to the request live.
func Readdress(recorded, live []byte, contentType string, reply []byte) []byte {
	if !transcript.MentionsRPC(live) {
		return reply
	}
	type echo struct {
		path int
		id   string
	}
	renamed := map[echo]string{}
	was := messages(recorded)
	for i, now := range messages(live) {
		for path := range echoed {
			if i < len(was) && isCall(now) {
				renamed[echo{path, was[i].Get(chosen[path]).Raw}] = now.Get(chosen[path]).Raw
			}
		}
	}
	readdress := func(data []byte) []byte {
		return replaceIDs(data, echoed, func(message gjson.Result, path int, id string) string {
			if echoed[path] == "id" && isCall(message) {
				return "" // the server's own call, with an id of its choosing
			}
			return renamed[echo{path, id}]
		})
	}
	events := provider.Events(contentType, reply)
	if events == nil {
		return readdress(reply)
	}
	var out []byte
	for _, e := range events {
		if data := readdress(e.Data); !bytes.Equal(data, e.Data) {
			out = append(out, e.WithData(data)...)
		} else {
			out = append(out, e.Raw...)
		}
	}
	return out
}

func isCall(message gjson.Result) bool { return message.Get("method").Exists() }

// messages returns the one message or the batch that body holds. The Index of
// each, and of what is got from it, is an offset into body.
func messages(body []byte) []gjson.Result {
	if !transcript.MentionsRPC(body) || !jsonval.Valid(body) {
		return nil
	}
	top := gjson.ParseBytes(body)
	top.Index = len(body) - len(top.Raw)
	list := []gjson.Result{top}
	if top.IsArray() {
		list = nil
		top.ForEach(func(_, message gjson.Result) bool {
			list = append(list, message)
			return true
		})
	}
	return slices.DeleteFunc(list, func(message gjson.Result) bool { return message.Get("jsonrpc").Str != "2.0" })
}

// replaceIDs replaces the values at paths in each message, unless with returns "".
// Every other byte stays.
func replaceIDs(body []byte, paths []string, with func(message gjson.Result, path int, id string) string) []byte {
	var edits []splice.Edit
	for _, message := range messages(body) {
		for i, path := range paths {
			if id := message.Get(path); id.Exists() {
				if text := with(message, i, id.Raw); text != "" {
					edits = append(edits, splice.Edit{Start: id.Index, End: id.Index + len(id.Raw), With: text})
				}
			}
		}
	}
	splice.Sort(edits)
	return splice.Apply(body, edits)
}
