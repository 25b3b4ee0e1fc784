package main

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/dnaeon/go-vcr/v2/cassette"
	"github.com/dnaeon/go-vcr/v2/recorder"

	"github.com/retake/retake/record"
	"github.com/retake/retake/replay"
)

// library opens a transport, sends 1,000 requests through it one at a time and
// closes it, and prints how long that took. Its arguments are what to open, and
// the upstream's URL.
func library(args []string) {
	const n = 1000
	questions, policy := make([][]byte, n), prose(0, 170)
	for i := range questions {
		questions[i] = question(i, false, policy)
	}
	start := time.Now()
	transport, closeTransport := open(args[0])
	var reply bytes.Buffer
	for _, i := range rand.Perm(n) {
		if ask(&http.Client{Transport: transport}, args[1], questions[i], &reply); !bytes.Contains(reply.Bytes(), []byte(label(i))) {
			log.Fatalf("the reply to %s was %.300s", label(i), &reply)
		}
	}
	check(closeTransport())
	fmt.Print(time.Since(start))
}

func open(kind string) (_ http.RoundTripper, closeTransport func() error) {
	switch kind {
	case "record":
		r := must(record.New("cassettes", record.Options{}))
		return r, func() error {
			_, err := r.Publish()
			return err
		}
	case "replay":
		p := must(replay.New("cassettes", replay.Options{}))
		return p, p.Err
	}
	r := must(recorder.New("go-vcr")) // which records if it finds no cassette, and otherwise replays
	// The body is read once for each request, not once for each recording.
	var last *http.Request
	var body []byte
	r.SetMatcher(func(req *http.Request, recorded cassette.Request) bool {
		if req != last {
			last, body = req, must(io.ReadAll(must(req.GetBody())))
		}
		return cassette.DefaultMatcher(req, recorded) && string(body) == recorded.Body
	})
	return r, r.Stop
}
