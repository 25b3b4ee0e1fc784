package store_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/scrub"
	"github.com/retake/retake/internal/storage/store"
	"github.com/retake/retake/internal/testkit"
)

func TestHeadersAreStoredWithoutSecretsOrNoise(t *testing.T) {
	const secret = "PLANTED9fKq2LmZx81Vb0Rt"
	e := testkit.Answer(post("q", "Foo-Key: PLANTED", "Authorization: Bearer PLANTED", "Cookie: sid=PLANTED", "X-Api-Key: PLANTED", "X-Unknown: x"+secret), 200, "",
		"Set-Cookie: sid=PLANTED; Path=/", "set-cookie: __cf_bm=PLANTED", "openai-project: PLANTED", "Date: today", "Server: nginx", "CF-RAY: 1", "Via: kept",
		"content-type: text/plain", "x-amz-meta-owner: ada",
		"Location: https://u:PLANTED@a.test/f?sig=PLANTED1&part=2", `Link: <https://a.test/?page=2&token=`+secret+`>; rel="next"`)
	dir := t.TempDir()
	folder, err := store.OpenFolder(dir, testkit.Policy(t, match.Settings{KeepHeaders: []string{"via", "x-api-key"}}))
	testkit.Check(t, err)
	testkit.Save(t, folder, e)
	testkit.Nowhere(t, dir, "PLANTED")

	entries, err := open(t, dir).Entries("")
	testkit.Check(t, err)
	got, want := entries[0].Response, testkit.Header("Content-Type: text/plain", "Date: today", "Via: kept", "X-Amz-Meta-Owner: ada",
		"Set-Cookie: sid=RETAKE_REDACTED; Path=/", "Openai-Project: RETAKE_REDACTED",
		"Location: https://a.test/f?sig=RETAKE_REDACTED&part=2", `Link: <https://a.test/?page=2&token=RETAKE_REDACTED>; rel="next"`)
	if !maps.EqualFunc(got.Header, want, func(a, b []string) bool { return scrub.Bare(strings.Join(a, "|")) == b[0] }) {
		t.Errorf("the headers are %v", got.Header)
	}
	if !slices.Contains(got.Spelling, "x-amz-meta-owner") {
		t.Errorf("the names are spelt %v", got.Spelling)
	}
}

func TestBodiesAreStoredDecoded(t *testing.T) {
	const text = `{"answer":"forty-two"}`
	stream := testkit.Delta("hi") + testkit.Done
	cut := func(text string, n int) string { return text[:len(text)-n] }
	for name, c := range map[string]struct {
		coding, sent, want string
		end                exchange.Ending
	}{
		"gzip":                        {"gzip", testkit.Compress(t, "gzip", text), text, ""},
		"deflate":                     {"deflate", testkit.Compress(t, "deflate", text), text, ""},
		"bare deflate":                {"deflate", testkit.Compress(t, "bare", text), text, ""},
		"brotli":                      {"br", testkit.Compress(t, "br", text), text, ""},
		"zstd":                        {"ZSTD", testkit.Compress(t, "zstd", text), text, ""},
		"two codings":                 {"gzip, br", testkit.Compress(t, "br", testkit.Compress(t, "gzip", text)), text, ""},
		"plain under gzip":            {"gzip", text, text, ""},
		"plain under brotli":          {"br", text, text, ""},
		"no trailer":                  {"gzip", cut(testkit.Compress(t, "gzip", text), 8), text, exchange.Broken},
		"no trailer after last event": {"gzip", cut(testkit.Compress(t, "gzip", stream), 8), stream, ""},
	} {
		t.Run(name, func(t *testing.T) {
			e, err := testkit.Policy(t, match.Settings{}).Clean(testkit.Answer(post("q"), 200, c.sent, "Content-Encoding: "+c.coding))
			testkit.Check(t, err)
			if r := e.Response; string(r.Body) != c.want || r.End != c.end || len(r.Header) > 0 {
				t.Errorf("the reply is %q, ends %q and has the headers %v", r.Body, r.End, r.Header)
			}
		})
	}
}

func TestABodyThatInflatesPastTheLimitIsRefused(t *testing.T) {
	policy := testkit.Policy(t, match.Settings{MaxBody: 1 << 20})
	for _, coding := range []string{"gzip", "deflate", "br", "zstd"} {
		header := "Content-Encoding: " + coding
		bomb := testkit.Compress(t, coding, strings.Repeat("0", 1<<20+1))
		for _, e := range []exchange.Exchange{testkit.Answer(post(bomb, header), 200, ""), testkit.Answer(post("q"), 200, bomb, header)} {
			if _, err := policy.Clean(e); !errors.Is(err, match.ErrTooLarge) {
				t.Fatalf("%s: the error is %v", coding, err)
			} else {
				testkit.Holds(t, err.Error(), "1.0 MiB", "max_body")
			}
		}
		_, err := policy.Clean(testkit.Answer(post("q"), 200, testkit.Compress(t, coding, strings.Repeat("0", 1<<20)), header))
		testkit.Check(t, err)
	}
}

func TestAReplyWhoseSecretCannotBeRemovedIsNotSaved(t *testing.T) {
	bzipped, err := base64.StdEncoding.DecodeString("QlpoOTFBWSZTWQVKBbcAAAifAAAI/+AmBUQAP/AgACKAAAaAAoABoAAHQMdCVLY1z5SrWngC18Z1vnffF3JFOFCQBUoFtw==") // of testkit.Key
	testkit.Check(t, err)
	dir := t.TempDir()
	take := testkit.Open(t, dir, match.Rules{}).NewTake()
	err = take.Add(exchange.Scope{}, testkit.Answer(testkit.Get("https://a.test/backup.bz2", "X-Api-Key: "+testkit.Key), 200, string(bzipped)))
	testkit.Holds(t, fmt.Sprint(err), "backup.bz2 was not saved", "compressed data that holds a secret", "--pass")
	if _, err := take.Publish(); err == nil || len(testkit.Files(t, dir, "*.yaml")) > 0 {
		t.Errorf("the take ends with %v, and the files %v", err, testkit.Files(t, dir, "*.yaml"))
	}
}
