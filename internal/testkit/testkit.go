// Package testkit holds what this module's tests share: ways to make
// exchanges, to send requests and to look at a folder.
package testkit

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/retake/retake/cassettes"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/store"
	"github.com/retake/retake/replay"
)

const (
	// Key is a credential of no well-known shape, so it is found only once learnt.
	Key = "PLANTED/0123456789+abcdefghij"
	// Chat is the URL of most requests. Nothing is ever sent there.
	Chat = "https://api.example.test/v1/chat/completions"
)

// Check ends the test on an error.
func Check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// Header reads lines such as "Name: value". It keeps the case of the names.
func Header(lines ...string) http.Header {
	header := http.Header{}
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ": ")
		header[name] = append(header[name], value)
	}
	return header
}

// Post returns a request with a body.
func Post(url, body string, header ...string) exchange.Request {
	return exchange.Request{Method: http.MethodPost, URL: url, Header: Header(header...), Strict: true, Body: []byte(body)}
}

// Get returns a request with none.
func Get(url string, header ...string) exchange.Request {
	return exchange.Request{Method: http.MethodGet, URL: url, Header: Header(header...), Strict: true}
}

// Answer returns an exchange in which r gets a reply.
func Answer(r exchange.Request, status int, body string, header ...string) exchange.Exchange {
	return exchange.Exchange{Request: r, Response: exchange.Response{Status: status, Header: Header(header...), Body: []byte(body)}}
}

// OK returns an exchange in which a prompt sent to [Chat] gets a reply.
func OK(prompt, reply string) exchange.Exchange {
	return Answer(Post(Chat, prompt), http.StatusOK, reply)
}

// Policy returns a policy that knows no secrets yet.
func Policy(tb testing.TB, settings match.Settings) *match.Policy {
	tb.Helper()
	policy, err := match.NewPolicy(settings, nil)
	Check(tb, err)
	return policy
}

// Open opens a folder afresh, as a new run would.
func Open(tb testing.TB, dir string, rules match.Rules) *store.Folder {
	tb.Helper()
	folder, err := store.OpenFolder(dir, Policy(tb, match.Settings{Rules: rules}))
	Check(tb, err)
	return folder
}

// Save publishes exchanges as one take.
func Save(tb testing.TB, folder *store.Folder, exchanges ...exchange.Exchange) store.Summary {
	tb.Helper()
	take := folder.NewTake()
	for _, e := range exchanges {
		Check(tb, take.Add(exchange.Scope{}, e))
	}
	summary, err := take.Publish()
	Check(tb, err)
	return summary
}

// Recorded returns a new folder that holds exchanges.
func Recorded(tb testing.TB, exchanges ...exchange.Exchange) (dir string) {
	tb.Helper()
	dir = tb.TempDir()
	Save(tb, Open(tb, dir, match.Rules{}), exchanges...)
	return dir
}

// HTTP returns r as a client would send it.
func HTTP(tb testing.TB, r exchange.Request) *http.Request {
	tb.Helper()
	req, err := http.NewRequestWithContext(tb.Context(), r.Method, r.URL, strings.NewReader(string(r.Body)))
	Check(tb, err)
	for name, values := range r.Header {
		req.Header[http.CanonicalHeaderKey(name)] = values
	}
	return req
}

// A Reply is what a client got. Err is from the call or from reading the body.
type Reply struct {
	Status int
	Header http.Header
	Body   string
	Err    error
}

// Do makes a call and reads its reply to the end.
func Do(transport http.RoundTripper, req *http.Request) Reply {
	res, err := transport.RoundTrip(req)
	if err != nil {
		return Reply{Err: err}
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	return Reply{res.StatusCode, res.Header, string(body), err}
}

// Send is like [Do] for a request that is yet to be made.
func Send(tb testing.TB, transport http.RoundTripper, r exchange.Request) Reply {
	tb.Helper()
	return Do(transport, HTTP(tb, r))
}

// A Transport is a function that stands for an upstream.
type Transport func(*http.Request) (*http.Response, error)

// RoundTrip implements [http.RoundTripper].
func (f Transport) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// Files returns the content of each file under dir that matches pattern, by its
// slash-separated path. The pattern applies to the base name.
func Files(tb testing.TB, dir, pattern string) map[string]string {
	tb.Helper()
	files := map[string]string{}
	Check(tb, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		matched, err := filepath.Match(pattern, entry.Name())
		if matched {
			var data []byte
			data, err = os.ReadFile(filepath.Join(dir, path))
			files[path] = string(data)
		}
		return err
	}))
	return files
}

// Only returns the path and content of the one cassette under dir.
func Only(tb testing.TB, dir string) (path, content string) {
	tb.Helper()
	files := Files(tb, dir, "*.yaml")
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasPrefix(name, ".retake/") })
	if len(files) != 1 {
		tb.Fatalf("%s holds %d cassettes, want 1", dir, len(files))
	}
	for name, text := range files {
		path, content = filepath.Join(dir, name), text
	}
	return path, content
}

// Nowhere fails the test if text, in any case, is in the name or the content of a
// file under dir, hidden ones included.
func Nowhere(tb testing.TB, dir, text string) {
	tb.Helper()
	for path, content := range Files(tb, dir, "*") {
		if strings.Contains(strings.ToLower(path+content), strings.ToLower(text)) {
			tb.Errorf("%s holds %q:\n%.2000s", path, text, content)
		}
	}
}

// Holds fails the test unless text has each of parts.
func Holds(tb testing.TB, text string, parts ...string) {
	tb.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			tb.Errorf("%q is not in:\n%.2000s", part, text)
		}
	}
}

// AliasBomb returns a few lines of YAML whose anchor a12 stands for billions of values.
func AliasBomb() string {
	lines := []string{"a0: &a0 [x]\n"}
	for i := range 12 {
		lines = append(lines, fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 8)))
	}
	return strings.Join(lines, "")
}

// Frame returns an event in the binary framing of Bedrock's streams.
func Frame(event, payload string) string {
	headers := append(binary.BigEndian.AppendUint16([]byte("\x0b:event-type\x07"), uint16(len(event))), event...)
	frame := binary.BigEndian.AppendUint32(nil, uint32(16+len(headers)+len(payload)))
	frame = binary.BigEndian.AppendUint32(frame, uint32(len(headers)))
	frame = binary.BigEndian.AppendUint32(frame, crc32.ChecksumIEEE(frame))
	frame = append(append(frame, headers...), payload...)
	return string(binary.BigEndian.AppendUint32(frame, crc32.ChecksumIEEE(frame)))
}

// Delta returns an event of an OpenAI chat stream. Text must need no escaping.
func Delta(text string) string {
	return `data: {"object":"chat.completion.chunk","choices":[{"index":0,"delta":{"content":"` + text + `"}}]}` + "\n\n"
}

// Done is the last event of such a stream.
const Done = "data: [DONE]\n\n"

// Player returns the library's player for a folder, with default settings.
func Player(tb testing.TB, dir string) *replay.Player {
	tb.Helper()
	player, err := replay.New(dir, replay.Options{Policy: (*cassettes.Policy)(Policy(tb, match.Settings{}))})
	Check(tb, err)
	return player
}
