package e2e

import (
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"
)

// A stream is a recorded call for streams.mjs to make again.
type stream struct {
	// Route names the variable that stands for the origin of Target.
	Route, Target, Body string
	SDK                 string
	// want is what the SDK should make of the reply.
	want string
}

// importCorpus imports what other projects recorded from real providers.
func (p *project) importCorpus(flags ...string) {
	p.t.Helper()
	args := append([]string{"import", "--skip-unusable"}, flags...)
	for _, format := range []string{"go-vcr", "vcrpy", "ruby-vcr", "har", "httprr"} {
		args = append(args, shared(p.t, "corpus/"+format))
	}
	p.retake(0, nil, args...)
}

func TestSDKsParseImportedStreams(t *testing.T) {
	t.Parallel()
	node, script := tool(t, "node"), nodeFile(t, "streams.mjs")
	p := newProject(t)
	p.importCorpus()
	streams, routes := streamsOf(t, p.retake(0, nil, "export", "--har", "-").stdout)
	if len(streams) < 40 {
		t.Fatalf("only %d streams were imported", len(streams))
	}
	list, err := json.Marshal(streams)
	if err != nil {
		t.Fatal(err)
	}
	p.write("streams.json", string(list))

	got := strings.Split(strings.TrimSpace(p.replay(0, append(routes, node, script, "streams.json")...).stdout), "\n")
	if len(got) != len(streams) {
		t.Fatalf("%d results for %d streams", len(got), len(streams))
	}
	for i, s := range streams {
		if got[i] != s.want {
			t.Errorf("stream %d, %s: the %s SDK saw %q, want %q", i, s.Target, s.SDK, got[i], s.want)
		}
	}
}

// streamsOf returns the model streams in an HTTP Archive, and the flags that give
// each a loopback route.
func streamsOf(t *testing.T, har string) (streams []stream, routes []string) {
	t.Helper()
	var archive struct {
		Log struct {
			Entries []struct {
				Request struct {
					URL      string
					PostData struct{ Text string }
				}
				Response struct{ Content struct{ Text string } }
			}
		}
	}
	if err := json.Unmarshal([]byte(har), &archive); err != nil {
		t.Fatal(err)
	}
	sdks := map[string]string{"/chat/completions": "openai", "/responses": "openai", "/messages": "anthropic", ":streamGenerateContent": "genai"}
	data := regexp.MustCompile(`(?m)^data: ?\{.*`)
	hidden := regexp.MustCompile(`^data: ?\{"type": ?"ping"`)
	failure := regexp.MustCompile(`^data: ?\{.*"error": ?\{`)
	for _, e := range archive.Log.Entries {
		u, err := url.Parse(e.Request.URL)
		events := data.FindAllString(e.Response.Content.Text, -1)
		if err != nil || events == nil {
			continue
		}
		s := stream{Route: fmt.Sprintf("STREAM%d_URL", len(streams)), Target: u.RequestURI(), Body: e.Request.PostData.Text}
		for suffix, sdk := range sdks {
			if strings.HasSuffix(u.Path, suffix) {
				s.SDK = sdk
			}
		}
		count, end := 0, "end"
		for _, event := range events {
			if failure.MatchString(event) {
				end = "APIError"
				break
			} else if !hidden.MatchString(event) {
				count++
			}
		}
		if s.want = fmt.Sprintf("%d events, then %s", count, end); s.SDK != "" {
			streams, routes = append(streams, s), append(routes, "--route", s.Route+"="+u.Scheme+"://"+u.Host)
		}
	}
	return streams, routes
}
