package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
)

func TestCurl(t *testing.T) {
	t.Parallel()
	for flag, version := range map[string]string{"--http1.1": "1.1", "--http2": "2"} {
		t.Run(flag, func(t *testing.T) {
			t.Parallel()
			const script = `for body in '{}' '{"stream":true}'; do
				"$0" -sS --compressed "$1" -w '\nHTTP/%{http_version}\n' -H "Authorization: Bearer $OPENAI_API_KEY" -d "$body" https://openai.models.test/v1/chat/completions
			done`
			newProject(t).roundTrip(serve(t, models()), tool(t, "sh"), "-c", script, tool(t, "curl"), flag).
				prints(`(?s)` + answer + `.*\nHTTP/` + version + `\ndata: .*data: \[DONE\]`)
		})
	}
}

// Node has several HTTP stacks, and one that missed the proxy would go live.
func TestNodeClients(t *testing.T) {
	t.Parallel()
	eachNode(t, func(t *testing.T, node string) {
		t.Helper()
		newProject(t).roundTrip(serve(t, tickets()), node, nodeFile(t, "clients.mjs")).says(`^retake: 6 exchanges`)
	})
}

func TestJava(t *testing.T) {
	t.Parallel()
	newProject(t).roundTrip(serve(t, tickets()), tool(t, "java"), abs(t, "testdata", "Clients.java")).prints(`^(\w{26}\n){2}$`)
}

func TestParallelRequestsUnderRaceDetector(t *testing.T) {
	t.Parallel()
	const n = 200
	// The upstream answers nobody until all have asked.
	var asking sync.WaitGroup
	asking.Add(n)
	all := make(chan struct{})
	go func() {
		asking.Wait()
		close(all)
	}()
	u := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asking.Done()
		select {
		case <-all:
			_, _ = io.WriteString(w, "reply to "+r.URL.Path)
		case <-r.Context().Done():
		}
	}))
	p := newProject(t)
	p.binary = racingBinary(t) // it exits 66 after a race
	curl := func(dir string) []string {
		return []string{
			tool(t, "curl"), "-sS", "--parallel", "--parallel-max", fmt.Sprint(n),
			"--create-dirs", "-o", dir + "/#1", fmt.Sprintf("https://api.shop.test/[1-%d]", n),
		}
	}
	p.record(u, curl("live")...)
	u.Close()
	p.replay(0, curl("replayed")...).says(fmt.Sprint(n, " hits, 0 misses"))
	for _, dir := range []string{"live", "replayed"} {
		replies := p.files(dir)
		for name, reply := range replies {
			if !strings.HasSuffix(reply, "/"+name) {
				t.Errorf("%s request %s got %q", dir, name, reply)
			}
		}
		if len(replies) != n {
			t.Errorf("%d %s replies, want %d", len(replies), dir, n)
		}
	}
}
