package e2e

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// TestShowAgreesWithTheCorpus holds what `show` reads in real providers' traffic to a second,
// cruder reading of the raw exchanges, which shares no code with it.
func TestShowAgreesWithTheCorpus(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.importCorpus("--scope-per-file")
	raw := map[string][]gjson.Result{}
	for _, entry := range gjson.Get(p.retake(0, nil, "export", "--har", "-").stdout, "log.entries").Array() {
		file := entry.Get("_scope").Str
		raw[file] = append(raw[file], entry)
	}
	shown := gjson.Parse(p.retake(0, nil, "show", "cassettes", "--json").stdout)
	var turns, allTokens int64
	for _, file := range shown.Get("steps").Array() {
		name := file.Get("id").Str
		for i, e := range file.Get("attempts.0.exchanges").Array() {
			if !e.Get("turn").Exists() {
				continue
			}
			turns++
			request, events := gjson.Parse(raw[name][i].Get("request.postData.text").Str), rawEvents(raw[name][i].Get("response.content"))
			if got, want := shownParts(e.Get("turn.reply.parts")), rawReply(events); got != want && e.Get("status").Int() < 400 {
				t.Errorf("%s #%d, the reply:\n got %.2000s\nwant %.2000s", name, i+1, got, want)
			}
			// A later turn shows only the end of its history.
			got, want := shownParts(e.Get(`turn.messages.#(role!="system")#.parts|@flatten`)), rawHistory(request)
			isLater := e.Get("turn.continues").Exists() || e.Get("turn.repeats").Exists()
			if want != "" && got != want && (!isLater || !strings.HasSuffix(want, got)) {
				t.Errorf("%s #%d, the request:\n got %.2000s\nwant %.2000s", name, i+1, got, want)
			}
			input, total := rawTokens(events)
			if in, out := e.Get("turn.reply.usage.input").Int(), e.Get("turn.reply.usage.output").Int(); in != input || in+out != total {
				t.Errorf("%s #%d has %d tokens in and %d out, want %d in of %d", name, i+1, in, out, input, total)
			}
			allTokens += total
		}
	}
	if got := shown.Get("usage.input").Int() + shown.Get("usage.output").Int(); got != allTokens || turns < 190 {
		t.Errorf("%d calls to models have %d tokens, want at least 190 and %d", turns, got, allTokens)
	}
}

// Both readings spell a message as its text, with its reasoning, calls and results in brackets.

func thought(text string) string { return "⟦" + text + "⟧" }
func called(name string) string  { return "⟪call " + name + "⟫" }

const answered = "⟪result⟫"

// squeeze makes it not matter where text was cut into pieces.
func squeeze(spelling string) string {
	spelling = strings.ReplaceAll(strings.Join(strings.Fields(spelling), ""), "⟦⟧", "")
	return strings.ReplaceAll(spelling, "⟧⟦", "")
}

func spellEach(list gjson.Result, spell func(gjson.Result) string) string {
	var b strings.Builder
	for _, item := range list.Array() {
		b.WriteString(spell(item))
	}
	return b.String()
}

func shownParts(parts gjson.Result) string {
	return squeeze(spellEach(parts, func(p gjson.Result) string {
		text := p.Get("text").Str
		return map[string]string{"text": text, "reasoning": thought(text), "call": called(p.Get("name").Str), "result": answered}[p.Get("kind").Str]
	}))
}

// rawEvents returns the JSON documents in the content of an HTTP Archive's response.
func rawEvents(content gjson.Result) (events []gjson.Result) {
	text := content.Get("text").Str
	if content.Get("encoding").Exists() { // AWS frames: two lengths, a checksum, headers, payload, a checksum
		for frames, _ := base64.StdEncoding.DecodeString(text); len(frames) > 0; {
			size, headers := binary.BigEndian.Uint32(frames), binary.BigEndian.Uint32(frames[4:])
			event := gjson.ParseBytes(frames[12+headers : size-4])
			if inner, _ := base64.StdEncoding.DecodeString(event.Get("bytes").Str); len(inner) > 0 {
				event = gjson.ParseBytes(inner)
			}
			events, frames = append(events, event), frames[size:]
		}
		return events
	}
	if gjson.Valid(text) {
		return gjson.Parse(text).Array()
	}
	for line := range strings.Lines(text) {
		if event := gjson.Parse(strings.TrimPrefix(line, "data:")); event.IsObject() {
			events = append(events, event)
		}
	}
	return events
}

func rawReply(events []gjson.Result) string {
	var b strings.Builder
	for _, event := range events {
		places := []string{
			"choices.0.delta", "choices.0", "candidates.0.content", "message", "content", "content_block", "start", "delta", "output.message", "output",
			"contentBlockStart.start", "contentBlockDelta.delta",
			"text", "completion", "generation", "outputText", "results.0.outputText", "completions.0.data", "outputs.0", "generations.0",
		}
		if kind := event.Get("type").Str; kind == "response.output_item.done" {
			places = []string{"item"}
		} else if strings.HasPrefix(kind, "response.") {
			continue
		}
		if i := slices.IndexFunc(places, func(place string) bool { return event.Get(place).Exists() }); i >= 0 {
			b.WriteString(rawPart(event.Get(places[i])))
		}
	}
	return squeeze(b.String())
}

func rawHistory(request gjson.Result) string {
	return squeeze(spellEach(request.Get("[messages,contents,input]|@flatten"), func(m gjson.Result) string {
		if role := m.Get("role").Str; role == "system" || role == "developer" {
			return ""
		}
		return rawPart(m)
	}))
}

// rawPart spells a message, a block or a list of them, in any format.
func rawPart(v gjson.Result) string {
	first := func(paths string) gjson.Result { return v.Get("[" + paths + "]|0") }
	switch kind := v.Get("type").Str; {
	case v.IsArray():
		return spellEach(v, rawPart)
	case !v.IsObject():
		return v.Str
	case v.Get("role").Str == "tool", strings.HasSuffix(kind, "tool_result"), strings.HasSuffix(kind, "_output"),
		first("functionResponse,function_response,toolResponse,codeExecutionResult").Exists(), v.Get("toolResult").IsObject():
		return answered
	case strings.HasSuffix(kind, "tool_use"), strings.HasSuffix(kind, "_call"):
		spelling := called(cmp.Or(v.Get("name").Str, strings.TrimSuffix(kind, "_call")))
		if v.Get("output").Str != "" {
			spelling += answered
		}
		return spelling
	case v.Get("executableCode").Exists():
		return called("code_execution")
	case kind == "reasoning", v.Get("thought").Bool():
		return thought(rawPart(v.Get("[summary,content,text]")))
	case v.Get("toolResult").IsArray(), strings.Contains(kind, "document"):
		return ""
	}
	spelling := thought(rawPart(first("reasoning_content,reasoning,thinking,tool_plan,reasoningContent.reasoningText,reasoningContent")))
	spelling += rawPart(v.Get("[message,content,parts,text,refusal,audio.transcript,tool_calls]"))
	if name := first("function.name,function_call.name,functionCall.name,toolCall.toolType,toolUse.name").Str; name != "" {
		spelling += called(name)
	}
	return spelling
}

// rawTokens returns a reply's input tokens, and its total: the provider's own, where it gives one.
func rawTokens(events []gjson.Result) (input, total int64) {
	last, count := map[string]int64{}, regexp.MustCompile(`"(\w+)":\s*(\d+)`)
	for _, event := range events {
		for _, found := range count.FindAllStringSubmatch(event.Raw, -1) {
			last[found[1]], _ = strconv.ParseInt(found[2], 10, 64)
		}
	}
	// largest adds up the names in each group.
	largest := func(groups ...string) (most int64) {
		for _, group := range groups {
			var sum int64
			for name := range strings.FieldsSeq(group) {
				sum += last[name]
			}
			most = max(most, sum)
		}
		return most
	}
	input = largest("prompt_tokens", "input_tokens cache_creation_input_tokens cache_read_input_tokens", "promptTokenCount toolUsePromptTokenCount",
		"inputTokens cacheReadInputTokens cacheWriteInputTokens", "prompt_eval_count", "inputTokenCount", "inputTextTokenCount", "prompt_token_count")
	if len(events) > 0 && events[0].Get("data.0.embedding").Exists() { // all its tokens are input
		input = last["total_tokens"]
	}
	output := largest("output_tokens", "eval_count", "outputTokens", "outputTokenCount", "generation_token_count", "tokenCount")
	return input, cmp.Or(largest("total_tokens", "totalTokenCount", "totalTokens"), input+output)
}
