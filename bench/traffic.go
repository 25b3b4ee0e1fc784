package main

import (
	"bufio"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/retake/retake/bench/internal/chat"
)

// largePath, after the base URL, asks the upstream for replies of 1 MB.
const largePath = "/large"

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
			if r.Header.Get("Upgrade") != "" {
				answerSocket(w, r)
				return
			}
			body, _ := io.ReadAll(r.Body)
			var k key
			k.i, k.stream = chat.Asked(body)
			reply, ok := replies.Load(k)
			if strings.Contains(r.URL.Path, largePath) {
				reply, ok = chat.LargeAnswer(k.i), true
			}
			if !ok {
				reply, _ = replies.LoadOrStore(k, chat.Answer(k.i, k.stream))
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
	turns := flags.Int("turns", 0, "send an agent's conversations of this many turns")
	base := flags.String("base", os.Getenv("OPENAI_BASE_URL"), "where to send them")
	misses := flags.Bool("misses", false, "expect no replies")
	latency := flags.Bool("latency", false, "send one at a time, and print the median time to the first byte")
	large := flags.Bool("large", false, "ask for replies of 1 MB")
	rounds := flags.Int("rounds", 0, "send them as one test, which is run this many times")
	trace := flags.String("trace", "", "give each request an id that is fixed, or fresh")
	check(flags.Parse(args))
	if *large {
		*base += largePath
	}

	policy := chat.Prose(0, *words)
	question := func(i int, stream bool) []byte { return chat.Question(i, stream, policy) }
	if *turns > 0 {
		question = chat.Conversations(*first+*n, *turns)
	}
	connections := 16
	if *latency {
		connections = 1
	}
	network := &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: connections}
	waits := make([]time.Duration, *n)
	askAll := func(web *http.Client) {
		order := rand.Perm(*n)
		var group sync.WaitGroup
		for c := range connections {
			group.Go(func() {
				var reply bytes.Buffer
				for k := c; k < *n; k += connections {
					i := *first + order[k]
					wait, err := chat.Ask(web, *base, i, traced(question(i, *stream), *trace), &reply)
					if !*misses || !errors.Is(err, chat.ErrWrongReply) {
						check(err)
					}
					waits[k] = wait
				}
			})
		}
		group.Wait()
	}
	if *rounds == 0 {
		askAll(&http.Client{Transport: network})
	}
	for round := range *rounds {
		askAll(&http.Client{Transport: testRound{network, round}})
	}
	if *latency {
		slices.Sort(waits)
		fmt.Print(waits[*n/2])
	}
}

// traced adds an id to a question, if kind is "fixed" or "fresh".
func traced(question []byte, kind string) []byte {
	id := uint64(0x5eed0fa11ab1e5)
	switch kind {
	case "":
		return question
	case "fresh":
		id = rand.Uint64()
	}
	return fmt.Appendf(nil, `{"metadata":{"trace":"3f2b8c1e-7a4d-4e9b-9c6f-%012x"},%s`, id>>16, question[1:])
}

// A testRound sends requests as one run of a test.
type testRound struct {
	network http.RoundTripper
	number  int
}

func (r testRound) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("Retake-Scope", "test")
	req.Header.Set("Retake-Round", strconv.Itoa(r.number))
	return r.network.RoundTrip(req)
}
