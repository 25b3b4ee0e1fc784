// Package chat is the benchmarks' traffic, in OpenAI's form: a request of 2 KB or an
// agent's whole conversation, and a reply of 1 KB or a stream of 200 events. Each reply
// quotes its request's number.
package chat

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const ticketLabel = "ticket no. "

// Prose returns n words, which are the same for the same seed.
func Prose(seed, n int) string {
	words := [...]string{"parcel", "left", "the", "depot", "on", "Monday", "and", "was", "never", "signed", "for", "so", "a", "credit", "is", "due", "unless", "tracking", "shows", "it"}
	random, text := rand.New(rand.NewPCG(uint64(seed), 7)), make([]byte, 0, 8*n)
	for range n {
		text = append(append(text, ' '), words[random.IntN(len(words))]...)
	}
	return string(text)
}

// Label returns the words by which request i is known, which its reply quotes.
func Label(i int) string { return ticketLabel + strconv.Itoa(i) + ":" }

// Question returns the body of request i, with policy for its system prompt.
func Question(i int, stream bool, policy string) []byte {
	return request(stream, policy, message("user", Label(i)+Prose(i, 90)))
}

// Conversations returns the maker of a coding agent's n requests, of which each run of turns
// is one conversation. A request has a system prompt of 40 KB, repeats the turns before it,
// and adds 3 KB.
func Conversations(n, turns int) func(i int, stream bool) []byte {
	policy, messages := Prose(0, 7700), make([]string, 0, 2*n)
	for i := range n {
		messages = append(messages, message("user", Label(i)+Prose(i, 440)), message("assistant", Prose(-i, 140)))
	}
	return func(i int, stream bool) []byte {
		return request(stream, policy, messages[2*(i-i%turns):2*i+1]...)
	}
}

func message(role, content string) string {
	return `{"role":"` + role + `","content":"` + content + `"}`
}

func request(stream bool, policy string, messages ...string) []byte {
	tool := func(name string) string {
		return `{"type":"function","function":{"name":"` + name + `","description":"Acts on one parcel, and says what became of it and when.","parameters":{"type":"object",` +
			`"properties":{"parcel":{"type":"string"},"notify":{"type":"boolean"},"speed":{"type":"string","enum":["slow","fast"]}},"required":["parcel"]}}}`
	}
	body := make([]byte, 0, 1<<10+len(policy)+len(messages)*len(messages[0]))
	body = fmt.Appendf(body, `{"model":"gpt-4o-mini","stream":%v,"tools":[%s,%s],"messages":[{"role":"system","content":"`, stream, tool("trace"), tool("resend"))
	body = append(append(body, policy...), `"}`...)
	for _, m := range messages {
		body = append(append(body, ','), m...)
	}
	return append(body, "]}"...)
}

// Asked returns the number of a request, and whether it asks for a stream.
func Asked(question []byte) (i int, stream bool) {
	last := question[max(0, bytes.LastIndex(question, []byte(ticketLabel))):]
	_, number, _ := bytes.Cut(last, []byte(ticketLabel))
	number, _, _ = bytes.Cut(number, []byte(":"))
	i, _ = strconv.Atoi(string(number)) // anything else is taken for request 0
	return i, bytes.Contains(question, []byte(`"stream":true`))
}

// Answer returns the body of the reply to request i.
func Answer(i int, stream bool) []byte {
	if !stream {
		return completion(i, 150)
	}
	head := replyHead(i)
	var events []byte
	for _, piece := range append([]string{Label(i)}, strings.SplitAfter(Prose(-i, 196), " ")...) {
		events = fmt.Appendf(events, "data: %s.chunk\",\"choices\":[{\"index\":0,\"finish_reason\":null,\"delta\":{\"content\":\"%s\"}}]}\n\n", head, piece)
	}
	return fmt.Appendf(events, "data: %s.chunk\",\"choices\":[{\"index\":0,\"finish_reason\":\"stop\",\"delta\":{}}]}\n\ndata: [DONE]\n\n", head)
}

// LargeAnswer is like [Answer], with a reply of 1 MB.
func LargeAnswer(i int) []byte { return completion(i, 200_000) }

func replyHead(i int) string {
	return fmt.Sprintf(`{"id":"chatcmpl-%d","created":1767225600,"model":"gpt-4o-mini","object":"chat.completion`, i)
}

func completion(i, words int) []byte {
	return fmt.Appendf(nil, `%s","choices":[{"index":0,"finish_reason":"stop","message":{"role":"assistant","content":"%s%s"}}],"usage":{"prompt_tokens":500,"completion_tokens":150,"total_tokens":650}}`,
		replyHead(i), Label(i), Prose(-i, words))
}

// ErrWrongReply marks the error for a reply that is not the request's own.
var ErrWrongReply = errors.New("wrong reply")

// Ask sends request i and reads its reply, and returns the time to the first byte.
func Ask(web *http.Client, base string, i int, question []byte, reply *bytes.Buffer) (time.Duration, error) {
	start := time.Now()
	res, err := web.Post(base+"/chat/completions", "application/json", bytes.NewReader(question))
	if err != nil {
		return 0, err
	}
	defer res.Body.Close()
	reply.Reset()
	if _, err := io.CopyN(reply, res.Body, 1); err != nil {
		return 0, err
	}
	wait := time.Since(start)
	if _, err = reply.ReadFrom(res.Body); err == nil && !bytes.Contains(reply.Bytes(), []byte(Label(i))) {
		err = fmt.Errorf("%w to %s %.300s", ErrWrongReply, Label(i), reply)
	}
	return wait, err
}
