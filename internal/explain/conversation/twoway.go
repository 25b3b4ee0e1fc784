package conversation

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/explain/internal/unfold"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/provider"
	"github.com/retake/retake/internal/storage/store"
	"github.com/retake/retake/internal/storage/transcript"
)

// readFiles returns the exchanges in some cassettes, in the order that they began. A two-way
// session is read as several.
func (r *Recording) readFiles(files []string) ([]*Exchange, error) {
	read, err := store.Map(r.reader, files, func(entry store.Entry, ref store.Ref) []*Exchange {
		parts := unfold.Session(entry.Exchange)
		if parts == nil {
			return []*Exchange{r.readExchange(entry, ref)}
		}
		exchanges, url := make([]*Exchange, len(parts)), entry.Request.URL
		for i := range parts {
			entry.Exchange = parts[i]
			exchanges[i] = r.readExchange(entry, ref)
			exchanges[i].URL, exchanges[i].unfolded = url, &parts[i]
			exchanges[i].readMessages(parts[i])
		}
		return exchanges
	})
	exchanges := slices.Concat(read...)
	slices.SortStableFunc(exchanges, func(a, b *Exchange) int { return a.At.Compare(b.At) })
	return exchanges, err
}

// readMessages has a part of a JSON-RPC session show its method, and the server's messages as
// they were sent.
func (e *Exchange) readMessages(part exchange.Exchange) {
	rpc, isRPC := transcript.ReadRPC(part.Request.Body)
	events := provider.Events(part.Response.ContentType(), part.Response.Body)
	e.RPCMethod = rpc.Method
	if !isRPC || events == nil {
		return
	}
	lines := make([]string, len(events))
	for i, event := range events {
		lines[i] = BodyText("", event.Data)
	}
	e.Response = strings.Join(lines, "\n")
}

// A ToolCall is a call of an MCP server's tool.
type ToolCall struct {
	provider.Call
	// Notes holds what the server said or asked before it answered.
	Notes  []string `json:"notes,omitempty"`
	Result string   `json:"result"`
	Failed bool     `json:"failed,omitzero"`
}

// readToolCall reads an exchange as a call of an MCP tool. It returns nil for any other.
func readToolCall(e exchange.Exchange) *ToolCall {
	if rpc, _ := transcript.ReadRPC(e.Request.Body); rpc.Method != "tools/call" {
		return nil
	}
	params := gjson.GetBytes(e.Request.Body, "params")
	call := &ToolCall{Call: provider.Call{Name: params.Get("name").Str, Arguments: cmp.Or(params.Get("arguments").Raw, "{}")}}
	events := provider.Events(e.Response.ContentType(), e.Response.Body)
	if events == nil {
		events = []provider.Event{{Data: e.Response.Body}}
	}
	for _, event := range events {
		switch message := gjson.ParseBytes(event.Data); {
		case message.Get("method").Exists():
			call.Notes = append(call.Notes, strings.TrimSpace(message.Get("method").Str+" "+message.Get("params").Raw))
		case message.Get("error").Exists():
			call.Result, call.Failed = cmp.Or(message.Get("error.message").Str, message.Get("error").Raw), true
		case message.Get("result").Exists():
			call.Result, call.Failed = resultText(message.Get("result")), message.Get("result.isError").Bool()
		}
	}
	return call
}

// resultText returns a tool's result, with what is not text named.
func resultText(result gjson.Result) string {
	var lines []string
	for _, part := range result.Get("content").Array() {
		name := "(" + strings.TrimSpace(part.Get("type").Str+" "+part.Get("mimeType").Str+part.Get("uri").Str+part.Get("resource.uri").Str) + ")"
		lines = append(lines, cmp.Or(part.Get("text").Str, part.Get("resource.text").Str, name))
	}
	return cmp.Or(strings.Join(lines, "\n"), result.Get("structuredContent").Raw, result.Raw)
}

func (c *ToolCall) blocks() (b Blocks) {
	b = b.With(CallBlock, "client calls "+c.Name, layOut(c.Arguments))
	b = b.With(DataBlock, "server says", strings.Join(c.Notes, "\n"))
	if c.Result == "" {
		return b
	}
	return b.result(provider.Part{Name: c.Name, Text: c.Result, Failed: c.Failed})
}
