package main

import (
	"bufio"
	"bytes"
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// The traffic is OpenAI chat: a request of 2 KB, and a reply of 1 KB or a stream of
// 200 events. Each reply quotes its request's number, and the client checks that.

const ticketLabel = "ticket no. "

// prose returns n words, which are the same for the same seed.
func prose(seed, n int) string {
	words := [...]string{"parcel", "left", "the", "depot", "on", "Monday", "and", "was", "never", "signed", "for", "so", "a", "credit", "is", "due", "unless", "tracking", "shows", "it"}
	random, text := rand.New(rand.NewPCG(uint64(seed), 7)), make([]byte, 0, 8*n)
	for range n {
		text = append(append(text, ' '), words[random.IntN(len(words))]...)
	}
	return string(text)
}

func label(i int) string { return ticketLabel + strconv.Itoa(i) + ":" }

func question(i int, stream bool, policy string) []byte {
	tool := func(name string) string {
		return `{"type":"function","function":{"name":"` + name + `","description":"Acts on one parcel, and says what became of it and when.","parameters":{"type":"object",` +
			`"properties":{"parcel":{"type":"string"},"notify":{"type":"boolean"},"speed":{"type":"string","enum":["slow","fast"]}},"required":["parcel"]}}}`
	}
	return fmt.Appendf(nil, `{"model":"gpt-4o-mini","stream":%v,"tools":[%s,%s],"messages":[{"role":"system","content":"%s"},{"role":"user","content":"%s%s"}]}`,
		stream, tool("trace"), tool("resend"), policy, label(i), prose(i, 90))
}

func answer(i int, stream bool) []byte {
	head := fmt.Sprintf(`{"id":"chatcmpl-%d","created":1767225600,"model":"gpt-4o-mini","object":"chat.completion`, i)
	if !stream {
		return fmt.Appendf(nil, `%s","choices":[{"index":0,"finish_reason":"stop","message":{"role":"assistant","content":"%s%s"}}],"usage":{"prompt_tokens":500,"completion_tokens":150,"total_tokens":650}}`,
			head, label(i), prose(-i, 150))
	}
	var events []byte
	for _, piece := range append([]string{label(i)}, strings.SplitAfter(prose(-i, 196), " ")...) {
		events = fmt.Appendf(events, "data: %s.chunk\",\"choices\":[{\"index\":0,\"finish_reason\":null,\"delta\":{\"content\":\"%s\"}}]}\n\n", head, piece)
	}
	return fmt.Appendf(events, "data: %s.chunk\",\"choices\":[{\"index\":0,\"finish_reason\":\"stop\",\"delta\":{}}]}\n\ndata: [DONE]\n\n", head)
}

// upstream is a bare net/http server that keeps its replies in memory. Once they
// are warm, no proxy can beat it. It prints its URL, and serves until stdin closes.
func upstream([]string) {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	fmt.Println("http://" + l.Addr().String())
	type key struct {
		i      int
		stream bool
	}
	var replies sync.Map
	go func() {
		check(http.Serve(l, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			_, number, _ := bytes.Cut(body, []byte(ticketLabel))
			number, _, _ = bytes.Cut(number, []byte(":"))
			i, _ := strconv.Atoi(string(number))
			k := key{i, bytes.Contains(body, []byte(`"stream":true`))}
			reply, ok := replies.Load(k)
			if !ok {
				reply, _ = replies.LoadOrStore(k, answer(k.i, k.stream))
			}
			w.Header().Set("Content-Type", map[bool]string{false: "application/json", true: "text/event-stream"}[k.stream])
			_, _ = w.Write(reply.([]byte))
		})))
	}()
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func (b *bench) startUpstream() (stop func()) {
	cmd := command(b.dir, nil, b.self, "upstream")
	stdin, stdout := must(cmd.StdinPipe()), must(cmd.StdoutPipe())
	check(cmd.Start())
	b.upstream = strings.TrimSpace(must(bufio.NewReader(stdout).ReadString('\n')))
	return func() { check(stdin.Close(), cmd.Wait()) }
}

// client sends each of n requests once, in a random order.
func client(args []string) {
	flags := flag.NewFlagSet("client", flag.ExitOnError)
	n := flags.Int("n", 1000, "requests")
	first := flags.Int("first", 0, "the number of the first")
	stream := flags.Bool("stream", false, "ask for streams")
	words := flags.Int("words", 170, "words in the system prompt")
	base := flags.String("base", os.Getenv("OPENAI_BASE_URL"), "where to send them")
	misses := flags.Bool("misses", false, "expect no replies")
	latency := flags.Bool("latency", false, "send one at a time, and print the median time to the first byte")
	check(flags.Parse(args))

	connections, policy := 16, prose(0, *words)
	if *latency {
		connections = 1
	}
	web := &http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: connections}}
	order, waits := rand.Perm(*n), make([]time.Duration, *n)
	var group sync.WaitGroup
	for c := range connections {
		group.Go(func() {
			var reply bytes.Buffer
			for k := c; k < *n; k += connections {
				i := *first + order[k]
				if waits[k] = ask(web, *base, question(i, *stream, policy), &reply); !*misses && !bytes.Contains(reply.Bytes(), []byte(label(i))) {
					log.Fatalf("the reply to %s was %.300s", label(i), &reply)
				}
			}
		})
	}
	if group.Wait(); *latency {
		slices.Sort(waits)
		fmt.Print(waits[*n/2])
	}
}

// ask reads the reply to a request, and returns the time to its first byte.
func ask(web *http.Client, base string, body []byte, reply *bytes.Buffer) time.Duration {
	start := time.Now()
	res := must(web.Post(base+"/chat/completions", "application/json", bytes.NewReader(body))) //nolint:bodyclose // on the next line
	defer res.Body.Close()
	reply.Reset()
	must(io.CopyN(reply, res.Body, 1))
	wait := time.Since(start)
	must(reply.ReadFrom(res.Body))
	return wait
}
