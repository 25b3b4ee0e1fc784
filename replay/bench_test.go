package replay_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/retake/retake/cassettes"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/store"
	"github.com/retake/retake/internal/testkit"
	"github.com/retake/retake/replay"
)

// BenchmarkReplay shows that one replay costs the same however many recordings
// the folder holds. Each pass over them opens the folder afresh.
func BenchmarkReplay(b *testing.B) {
	const url = "https://api.example.test/v1/chat/completions"
	header := http.Header{"Content-Type": {"application/json"}}
	body := func(i int) string {
		return fmt.Sprintf(`{"model":"m","messages":[{"role":"user","content":"%d %s"}]}`, i, strings.Repeat("some words ", 180))
	}
	plain := exchange.Response{Status: http.StatusOK, Header: header, Body: []byte(body(0)[:1000])}
	stream := exchange.Response{
		Status: http.StatusOK, Header: http.Header{"Content-Type": {"text/event-stream"}},
		Body: []byte(strings.Repeat(testkit.Delta("some words "), 500)),
	}
	for _, c := range []struct {
		n     int
		kind  string
		reply exchange.Response
	}{{10, "recordings", plain}, {1000, "recordings", plain}, {10_000, "recordings", plain}, {1000, "streams", stream}} {
		b.Run(fmt.Sprint(c.n, " ", c.kind), func(b *testing.B) {
			dir := b.TempDir()
			folder, err := store.OpenFolder(dir, nil)
			if err != nil {
				b.Fatal(err)
			}
			take := folder.NewTake()
			for i := range c.n {
				_ = take.Add(exchange.Scope{}, exchange.Exchange{ // Publish reports any error
					Request:  exchange.Request{Method: http.MethodPost, URL: url, Header: header, Body: []byte(body(i))},
					Response: c.reply,
				})
			}
			if _, err := take.Publish(); err != nil {
				b.Fatal(err)
			}
			var client http.Client
			for i := 0; b.Loop(); i = (i + 1) % c.n {
				if i == 0 {
					if client.Transport, err = replay.New(dir, replay.Options{Policy: (*cassettes.Policy)(folder.Policy())}); err != nil {
						b.Fatal(err)
					}
				}
				res, err := client.Post(url, "application/json", strings.NewReader(body(i)))
				if err != nil || res.StatusCode != http.StatusOK {
					b.Fatal(res, err)
				}
				_, _ = io.Copy(io.Discard, res.Body)
				_ = res.Body.Close()
			}
		})
	}
}
