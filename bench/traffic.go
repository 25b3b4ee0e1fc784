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
	"strings"
	"sync"
	"time"

	"github.com/retake/retake/bench/internal/chat"
)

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
			var k key
			k.i, k.stream = chat.Asked(body)
			reply, ok := replies.Load(k)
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
	base := flags.String("base", os.Getenv("OPENAI_BASE_URL"), "where to send them")
	misses := flags.Bool("misses", false, "expect no replies")
	latency := flags.Bool("latency", false, "send one at a time, and print the median time to the first byte")
	check(flags.Parse(args))

	connections, policy := 16, chat.Prose(0, *words)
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
				var err error
				if waits[k], err = chat.Ask(web, *base, i, chat.Question(i, *stream, policy), &reply); !*misses || !errors.Is(err, chat.ErrWrongReply) {
					check(err)
				}
			}
		})
	}
	if group.Wait(); *latency {
		slices.Sort(waits)
		fmt.Print(waits[*n/2])
	}
}
