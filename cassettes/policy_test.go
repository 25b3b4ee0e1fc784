package cassettes_test

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/retake/retake/cassettes"
	"github.com/retake/retake/internal/rig"
)

func TestHeadersAreStoredFromAnAllowList(t *testing.T) {
	e := rig.Answer(post("q", "Foo-Key: PLANTED", "Authorization: Bearer PLANTED", "Cookie: a=PLANTED", "X-Api-Key: PLANTED"), 200, "",
		"Set-Cookie: a=PLANTED", "Set-Cookie: b=PLANTED", "set-cookie: c=PLANTED", "SET-COOKIE: d=PLANTED",
		"openai-project: PLANTED", "Anthropic-Organization-Id: PLANTED", "Date: today",
		"content-type: text/plain", "Retry-After: 3", "Mcp-Session-Id: s1", "X-Region: north",
		"Location: https://u:PLANTED@a.test/f?sig=PLANTED&part=2", `Link: <https://a.test/?page=2&token=PLANTED>; rel="next"`)
	dir := t.TempDir()
	folder, err := cassettes.OpenFolder(dir, rig.Policy(t, cassettes.Settings{KeepHeaders: []string{"x-region", "x-api-key"}}))
	rig.Check(t, err)
	rig.Save(t, folder, e)
	rig.Nowhere(t, dir, "PLANTED")

	entries, err := open(t, dir).Entries("")
	rig.Check(t, err)
	got, want := entries[0].Response, rig.Header("Content-Type: text/plain", "Retry-After: 3", "Mcp-Session-Id: s1", "X-Region: north",
		"Location: https://a.test/f?sig=RETAKE_REDACTED&part=2", `Link: <https://a.test/?page=2&token=RETAKE_REDACTED>; rel="next"`)
	if !maps.EqualFunc(got.Header, want, slices.Equal) {
		t.Errorf("the headers are %v", got.Header)
	}
	if want := []string{"Anthropic-Organization-Id", "Date", "Openai-Project", "Set-Cookie"}; !slices.Equal(got.Omitted, want) {
		t.Errorf("the omitted headers are %v", got.Omitted)
	}
}

func TestBodiesAreStoredDecoded(t *testing.T) {
	const text = `{"answer":"forty-two"}`
	stream := rig.Delta("hi") + rig.Done
	cut := func(text string, n int) string { return text[:len(text)-n] }
	for name, c := range map[string]struct {
		coding, sent, want string
		end                cassettes.Ending
	}{
		"gzip":                        {"gzip", rig.Compress(t, "gzip", text), text, ""},
		"deflate":                     {"deflate", rig.Compress(t, "deflate", text), text, ""},
		"bare deflate":                {"deflate", rig.Compress(t, "bare", text), text, ""},
		"brotli":                      {"br", rig.Compress(t, "br", text), text, ""},
		"zstd":                        {"ZSTD", rig.Compress(t, "zstd", text), text, ""},
		"two codings":                 {"gzip, br", rig.Compress(t, "br", rig.Compress(t, "gzip", text)), text, ""},
		"plain under gzip":            {"gzip", text, text, ""},
		"plain under brotli":          {"br", text, text, ""},
		"no trailer":                  {"gzip", cut(rig.Compress(t, "gzip", text), 8), text, cassettes.Broken},
		"no trailer after last event": {"gzip", cut(rig.Compress(t, "gzip", stream), 8), stream, ""},
	} {
		t.Run(name, func(t *testing.T) {
			e, err := rig.Policy(t, cassettes.Settings{}).Clean(rig.Answer(post("q"), 200, c.sent, "Content-Encoding: "+c.coding))
			rig.Check(t, err)
			if r := e.Response; string(r.Body) != c.want || r.End != c.end || len(r.Header) > 0 {
				t.Errorf("the reply is %q, ends %q and has the headers %v", r.Body, r.End, r.Header)
			}
		})
	}
}

func TestABodyThatInflatesPastTheLimitIsRefused(t *testing.T) {
	policy := rig.Policy(t, cassettes.Settings{MaxBody: 1 << 20})
	for _, coding := range []string{"gzip", "deflate", "br", "zstd"} {
		header := "Content-Encoding: " + coding
		bomb := rig.Compress(t, coding, strings.Repeat("0", 1<<20+1))
		for _, e := range []cassettes.Exchange{rig.Answer(post(bomb, header), 200, ""), rig.Answer(post("q"), 200, bomb, header)} {
			if _, err := policy.Clean(e); !errors.Is(err, cassettes.ErrTooLarge) {
				t.Fatalf("%s: the error is %v", coding, err)
			} else {
				rig.Holds(t, err.Error(), "1.0 MiB", "max_body")
			}
		}
		_, err := policy.Clean(rig.Answer(post("q"), 200, rig.Compress(t, coding, strings.Repeat("0", 1<<20)), header))
		rig.Check(t, err)
	}
}
