package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"strconv"
	"strings"

	"github.com/coder/websocket"
	"github.com/dustin/go-humanize"
)

// sessions times one long WebSocket, beside the same client against a bare server.
func (b *bench) sessions() {
	heading("One WebSocket", "messages", "bare server", "record", "replay", "replay ÷ bare", "record's memory", "replay's memory")
	for _, job := range []struct {
		name            string
		turns, answered int
	}{
		{"a turn each", 5000, 1},
		{"a turn each", 50_000, 1},
		{"99 deltas for each request", 1000, 99},
	} {
		talker := []string{b.self, "talker", "-turns", strconv.Itoa(job.turns), "-answered", strconv.Itoa(job.answered)}
		live, dir := []string{"OPENAI_BASE_URL=" + b.upstream + "/v1"}, ""
		c := b.compare(min(b.runs, 3),
			func() cost { return run(command(b.dir, live, talker...), 0) },
			func() cost {
				dir = b.folder()
				return run(command(dir, live, append([]string{b.retake, "record", "--"}, talker...)...), 0)
			},
			func() cost {
				return run(command(dir, nil, append([]string{b.retake, "replay", "--"}, talker...)...), 0)
			})
		messages := humanize.Comma(int64(job.turns * (1 + job.answered)))
		row(messages+", "+job.name, c[0], c[1], c[2], c[2].over(c[0]), c[1].memory(), c[2].memory())
	}
}

func delta(turn, n int) []byte {
	return fmt.Appendf(nil, `{"type":"response.output_text.delta","event_id":"event_%d_%d","item_id":"item_%[1]d","delta":"word %[2]d "}`, turn, n)
}

// answerSocket sends some deltas for each message.
func answerSocket(w http.ResponseWriter, r *http.Request) {
	conn, answered := must(websocket.Accept(w, r, nil)), must(strconv.Atoi(r.URL.Query().Get("answered")))
	for turn := 0; ; turn++ {
		if _, _, err := conn.Read(r.Context()); err != nil {
			return
		}
		for n := range answered {
			check(conn.Write(r.Context(), websocket.MessageText, delta(turn, n)))
		}
	}
}

// talker sends a message and checks its answers, again and again.
func talker(args []string) {
	flags := flag.NewFlagSet("talker", flag.ExitOnError)
	turns := flags.Int("turns", 1000, "messages to send")
	answered := flags.Int("answered", 1, "answers to each")
	check(flags.Parse(args))
	ctx := context.Background()
	url := fmt.Sprintf("%s/realtime?answered=%d", strings.Replace(os.Getenv("OPENAI_BASE_URL"), "http", "ws", 1), *answered)
	conn, _, err := websocket.Dial(ctx, url, nil) //nolint:bodyclose // the connection owns it
	check(err)
	for turn := range *turns {
		check(conn.Write(ctx, websocket.MessageText, fmt.Appendf(nil, `{"type":"response.create","response":{"instructions":"Answer question %d."}}`, turn)))
		for n := range *answered {
			if _, got, err := conn.Read(ctx); string(got) != string(delta(turn, n)) {
				log.Fatalf("turn %d got %q, %v", turn, got, err)
			}
		}
	}
	check(conn.Close(websocket.StatusNormalClosure, ""))
}
