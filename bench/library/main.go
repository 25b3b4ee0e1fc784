// Library opens a transport, sends 1,000 requests through it one at a time and
// closes it, and prints how long that took. Its arguments are what to open (record,
// replay or go-vcr) and the upstream's URL.
//
// It is a program of its own so that the benchmarks' client, whose start is timed,
// loads neither library.
package main

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"os"
	"time"

	"github.com/dnaeon/go-vcr/v2/cassette"
	"github.com/dnaeon/go-vcr/v2/recorder"

	"github.com/retake/retake/bench/internal/chat"
	"github.com/retake/retake/record"
	"github.com/retake/retake/replay"
)

func main() {
	if err := run(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func run(kind, base string) error {
	const n = 1000
	questions, policy := make([][]byte, n), chat.Prose(0, 170)
	for i := range questions {
		questions[i] = chat.Question(i, false, policy)
	}
	start := time.Now()
	transport, closeTransport, err := open(kind)
	if err != nil {
		return err
	}
	var reply bytes.Buffer
	for _, i := range rand.Perm(n) {
		if _, err := chat.Ask(&http.Client{Transport: transport}, base, i, questions[i], &reply); err != nil {
			return err
		}
	}
	err = closeTransport()
	fmt.Print(time.Since(start))
	return err
}

func open(kind string) (_ http.RoundTripper, closeTransport func() error, _ error) {
	switch kind {
	case "record":
		r, err := record.New("cassettes", record.Options{})
		return r, func() error {
			_, err := r.Publish()
			return err
		}, err
	case "replay":
		p, err := replay.New("cassettes", replay.Options{})
		return p, p.Err, err
	}
	r, err := recorder.New("go-vcr") // which records if it finds no cassette, and otherwise replays
	if err != nil {
		return nil, nil, err
	}
	// The body is read once for each request, not once for each recording.
	var last *http.Request
	var body []byte
	r.SetMatcher(func(req *http.Request, recorded cassette.Request) bool {
		if req != last {
			again, _ := req.GetBody() // it is in memory, so neither call can fail
			body, _ = io.ReadAll(again)
			last = req
		}
		return cassette.DefaultMatcher(req, recorded) && string(body) == recorded.Body
	})
	return r, r.Stop, nil
}
