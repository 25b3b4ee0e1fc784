package scan_test

import (
	"encoding/base64"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/retake/retake/internal/explain/scan"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/store"
	"github.com/retake/retake/internal/testkit"
	"github.com/retake/retake/record"
	"github.com/retake/retake/replay"
)

var seed = flag.Uint64("seed", 1, "the seed of the planted secrets")

// A plant is a secret in the text that makes it one.
type plant struct {
	secret, text string
	environ      []string
}

func plants(r *rand.Rand) map[string]plant {
	const alnum = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	draw := func(n int) string {
		text := make([]byte, n)
		for i := range text {
			text[i] = alnum[r.IntN(len(alnum))]
		}
		return string(text)
	}
	known, short, published, named := draw(31), draw(8+r.IntN(8)), "ghp_"+draw(36), draw(31)
	return map[string]plant{
		"known":     {known, known, []string{"SERVICE_API_KEY_PROD=" + known}},
		"short":     {short, short, []string{"DB_PASSWORD=" + short}},
		"published": {published, published, nil},
		"named":     {named, "client_secret=" + named, nil},
	}
}

// A carrier is an exchange that holds some text, and the scope that it is filed under.
type carrier struct {
	exchange.Exchange
	scope string
}

func carriers(text string) map[string]carrier {
	const service = "https://service.test/v1"
	ask := func(r exchange.Request) carrier { return carrier{Exchange: testkit.Answer(r, http.StatusOK, "ok")} }
	reply := func(body string, header ...string) carrier {
		return carrier{Exchange: testkit.Answer(testkit.Get(service), http.StatusOK, body, header...)}
	}
	quote := func(text string) string { quoted, _ := json.Marshal(text); return string(quoted) }
	lines := func(text string, width int, lineBreak string) (wrapped string) {
		for line := range slices.Chunk([]byte(text), width) {
			wrapped += string(line) + lineBreak
		}
		return wrapped
	}
	var stream strings.Builder
	for piece := range slices.Chunk([]byte("so "+text+" it is"), 3) {
		stream.WriteString(testkit.Delta(string(piece)))
	}
	all := map[string]carrier{
		"request header": ask(testkit.Get(service, "X-Note: "+text)),
		"reply header":   reply("ok", "X-Note: "+text),
		"path":           ask(testkit.Get(service + "/" + text + "/send")),
		"query":          ask(testkit.Get(service + "?q=" + url.QueryEscape(text))),
		"JSON":           reply(`{"note":` + quote("use "+text) + `}`),
		"JSON in JSON":   reply(`{"arguments":` + quote(`{"note":`+quote("use\n"+text)+`}`) + `}`),
		"XML":            reply("<Note>"+text+"</Note>", "Content-Type: text/xml"),
		"form":           ask(testkit.Post(service, "note="+url.QueryEscape(text), "Content-Type: application/x-www-form-urlencoded")),
		"multipart":      ask(testkit.Post(service, "--b\r\nContent-Disposition: form-data; name=\"f\"\r\n\r\n"+text+"\r\n--b--\r\n", "Content-Type: multipart/form-data; boundary=b")),
		"upload's name":  ask(testkit.Post(service, "--b\r\nContent-Disposition: form-data; name=\"f\"; filename=\""+text+"\"\r\n\r\nx\r\n--b--\r\n", "Content-Type: multipart/form-data; boundary=b")),
		"stream":         reply(stream.String()+testkit.Done, "Content-Type: text/event-stream"),
		"shared piece":   ask(testkit.Post(testkit.Chat, `{"messages":[{"role":"user","content":`+quote(strings.Repeat("some words ", 120)+text)+`}]}`)),
		"scope":          {reply("ok").Exchange, "test_login[" + text + "]"},
	}
	if !strings.Contains(text, "=") { // only known and published secrets can stand in a name
		all["request header's name"] = ask(testkit.Get(service, "X-"+text+": 1"))
		all["reply header's name"] = reply("ok", "x-amz-meta-"+text+": 1")
	}
	for shift := range 3 {
		file := []byte(strings.Repeat("#", 33+shift) + "\n" + text + "\n# ¿the end?~~~ of a file of settings\n")
		encoded := base64.StdEncoding.EncodeToString(file)
		all[fmt.Sprint("base64 ", shift)] = reply(`{"content":"` + encoded + `"}`)
		all[fmt.Sprint("base64url ", shift)] = reply(`{"raw":"` + base64.RawURLEncoding.EncodeToString(file) + `"}`)
		all[fmt.Sprint("wrapped base64 ", shift)] = reply(`{"content":` + quote(lines(encoded, 60, "\n")) + `}`)
		all[fmt.Sprint("MIME base64 ", shift)] = reply("Content-Transfer-Encoding: base64\r\n\r\n" + lines(encoded, 76, "\r\n") + "--boundary--")
	}
	return all
}

func policy(t *testing.T, environ []string) *match.Policy {
	t.Helper()
	p, err := match.NewPolicy(match.Settings{}, environ)
	testkit.Check(t, err)
	return p
}

func scanFolder(t *testing.T, dir string, p *match.Policy) []scan.Finding {
	t.Helper()
	var paths []string
	for name := range testkit.Files(t, dir, "*") {
		paths = append(paths, filepath.Join(dir, name))
	}
	return scan.Files(paths, p, func(int) {})
}

// checkGone fails the test if a file under dir has a part of the secret: as it is, in
// the events of a stream, or in base64.
func checkGone(t *testing.T, dir, secret string) {
	t.Helper()
	join := strings.NewReplacer(`\r`, "", `\n`, "", "\n", "", " ", "")
	before, after, _ := strings.Cut(strings.Join(strings.Fields(testkit.Delta("|")), ""), "|")
	for path, content := range testkit.Files(t, dir, "*") {
		text := strings.ToLower(path + strings.ReplaceAll(join.Replace(content), after+before, ""))
		for _, part := range []string{secret[:min(len(secret), 10)], secret[max(0, len(secret)-10):]} {
			spellings := []string{part}
			for shift := range 3 {
				spellings = append(spellings, base64.StdEncoding.EncodeToString([]byte(part[shift:]))[:8])
			}
			if slices.ContainsFunc(spellings, func(s string) bool { return strings.Contains(text, strings.ToLower(s)) }) {
				t.Fatalf("%s holds %s:\n%s", path, part, content)
			}
		}
	}
}

// writeUnscrubbed saves a carrier as a recorder with no scrubber would.
func writeUnscrubbed(t *testing.T, dir string, c carrier) {
	t.Helper()
	type object = map[string]any
	cassette, err := yaml.Marshal(object{"version": 2, "interactions": []object{{
		"request":  object{"method": c.Request.Method, "url": c.Request.URL, "headers": c.Request.Header, "body": string(c.Request.Body)},
		"response": object{"code": c.Response.Status, "headers": c.Response.Header, "body": string(c.Response.Body)},
	}}})
	testkit.Check(t, err)
	testkit.Check(t, os.WriteFile(filepath.Join(dir, "retake.json"), []byte(`{"version": 2}`), 0o600))
	dir = filepath.Join(dir, store.PortableName(c.scope))
	testkit.Check(t, os.MkdirAll(dir, 0o700))
	testkit.Check(t, os.WriteFile(filepath.Join(dir, "recorded.yaml"), cassette, 0o600))
}

func TestPlantedSecretsAreRemovedAndFound(t *testing.T) {
	for kind, p := range plants(rand.New(rand.NewPCG(*seed, 0))) {
		for name, c := range carriers(p.text) {
			t.Run(kind+" in "+name, func(t *testing.T) {
				t.Parallel()
				recorded := t.TempDir()
				folder, err := store.OpenFolder(recorded, policy(t, p.environ))
				testkit.Check(t, err)
				take := folder.NewTake()
				testkit.Check(t, take.Add(exchange.Scope{Name: c.scope}, c.Exchange))
				checkGone(t, recorded, p.secret) // as a kill would leave it
				_, err = take.Publish()
				testkit.Check(t, err)
				checkGone(t, recorded, p.secret)
				if findings := scanFolder(t, recorded, policy(t, p.environ)); findings != nil {
					t.Errorf("in what was recorded, scan finds %v", findings)
				}

				if kind == "named" && c.scope != "" {
					return // a folder's name has no "=" to make an assignment
				}
				leaked, scanning := t.TempDir(), policy(t, p.environ)
				writeUnscrubbed(t, leaked, c)
				findings := scanFolder(t, leaked, scanning)
				if len(findings) == 0 || findings[0].Kind != scan.Secret {
					t.Fatalf("with no scrubbing, scan finds %v", findings)
				}
				_, err = scan.Fix(findings, scanning)
				testkit.Check(t, err)
				checkGone(t, leaked, p.secret)
				if findings := scanFolder(t, leaked, policy(t, p.environ)); findings != nil {
					t.Errorf("after the fix, scan finds %v", findings)
				}
			})
		}
	}
}

func TestTheLibraryKnowsTheProjectsSecrets(t *testing.T) {
	const secret = "Summer-2030-abcd"
	t.Chdir(t.TempDir())
	testkit.Check(t, os.WriteFile(".env", []byte("DB_PASSWORD="+secret), 0o600))
	echo := testkit.Transport(func(req *http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(req.URL.Path))}, nil
	})
	recorder, err := record.New("cassettes", record.Options{Upstream: echo})
	testkit.Check(t, err)
	request := testkit.Get("https://service.test/" + secret)
	testkit.Check(t, testkit.Send(t, recorder, request).Err)
	_, err = recorder.Publish()
	testkit.Check(t, err)
	checkGone(t, "cassettes", secret)

	player, err := replay.New("cassettes", replay.Options{})
	testkit.Check(t, err)
	if reply := testkit.Send(t, player, request); reply.Body != "/"+secret {
		t.Errorf("replay gives %+v", reply)
	}
}
