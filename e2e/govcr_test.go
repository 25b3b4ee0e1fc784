package e2e

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	vcr2 "github.com/dnaeon/go-vcr/v2/recorder"
	"gopkg.in/dnaeon/go-vcr.v4/pkg/cassette"
	vcr4 "gopkg.in/dnaeon/go-vcr.v4/pkg/recorder"
)

// goVCRPlayers opens a cassette with each version of go-vcr.
var goVCRPlayers = map[string]func(name string) (http.RoundTripper, error){
	"v2": func(name string) (http.RoundTripper, error) { return vcr2.NewAsMode(name, vcr2.ModeReplaying, nil) },
	// The default matcher of v4 compares every header, and retake stores few.
	"v4": func(name string) (http.RoundTripper, error) {
		return vcr4.New(name, vcr4.WithMode(vcr4.ModeReplayOnly), vcr4.WithMatcher(func(r *http.Request, recorded cassette.Request) bool {
			return r.Method == recorded.Method && r.URL.String() == recorded.URL
		}))
	},
}

func TestGoVCRLoadsSharedRequestsAndTheExport(t *testing.T) {
	t.Parallel()
	const address = "https://api.shop.test/v1/chat/completions"
	question := `{"messages":[{"role":"system","content":"` + strings.Repeat("Be brief. ", 100) + `"},{"role":"user","content":"hi"}]}`
	u := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") }))
	p := newProject(t)
	p.record(u, tool(t, "curl"), "-sS", "--json", question, address)
	u.Close()
	p.retake(0, nil, "export", "--go-vcr", "export.yaml")

	export := filepath.Join(p.dir, "export")
	whole, err := cassette.Load(export)
	if err != nil || whole.Interactions[0].Request.Body != question {
		t.Fatalf("the export holds %+v, with error %v", whole, err)
	}
	files, _ := filepath.Glob(filepath.Join(p.dir, "cassettes", "*.yaml"))
	for version, open := range goVCRPlayers {
		for _, name := range []string{export, strings.TrimSuffix(files[0], ".yaml")} {
			player, err := open(name)
			if err != nil {
				t.Fatalf("%s: %v", version, err)
			}
			res, err := (&http.Client{Transport: player}).Post(address, "application/json", strings.NewReader(question))
			if err != nil {
				t.Fatalf("%s: %v", version, err)
			}
			body, err := io.ReadAll(res.Body)
			if err := errors.Join(err, res.Body.Close()); err != nil || string(body) != "hello" {
				t.Errorf("%s plays %q from %s, with error %v", version, body, name, err)
			}
		}
	}
}

func TestGoVCRReplaysCassettes(t *testing.T) {
	t.Parallel()
	replies := map[string]struct{ contentType, body string }{
		"text":   {"text/plain", "\n\tindented: größe ✓ \n\n"},
		"stream": {"text/event-stream", "data: {\"n\":1}\n\n: comment\n\ndata: [DONE]\n\n"},
		"crlf":   {"text/event-stream", "data: one\r\n\r\ndata: two\r\n\r\n"},
		"binary": {"application/octet-stream", "\x00\xff\xfe\x80\r\n\x1b"},
	}
	u := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply := replies[r.URL.Path[1:]]
		w.Header().Set("Content-Type", reply.contentType)
		for line := range strings.Lines(reply.body) {
			fmt.Fprint(w, line)
			w.(http.Flusher).Flush()
		}
	}))
	p := newProject(t)
	p.record(u, tool(t, "curl"), "-sS", "https://api.shop.test/{text,stream,crlf,binary}")
	u.Close()

	for version, open := range goVCRPlayers {
		for name, want := range replies {
			t.Run(version+"/"+name, func(t *testing.T) {
				files, _ := filepath.Glob(filepath.Join(p.dir, "cassettes", "*-"+name+"-*.yaml"))
				if len(files) != 1 {
					t.Fatalf("want one cassette, got %q", files)
				}
				player, err := open(strings.TrimSuffix(files[0], ".yaml"))
				if err != nil {
					t.Fatal(err)
				}
				res, err := (&http.Client{Transport: player}).Get("https://api.shop.test/" + name)
				if err != nil {
					t.Fatal(err)
				}
				defer res.Body.Close()
				body, err := io.ReadAll(res.Body)
				if err != nil || res.StatusCode != http.StatusOK || string(body) != want.body || res.Header.Get("Content-Type") != want.contentType {
					t.Errorf("got %s, %v, %q, %v; want %q", res.Status, res.Header, body, err, want)
				}
			})
		}
	}
}
