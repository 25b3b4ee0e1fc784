package store

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v4"

	"github.com/retake/retake/internal/leaf/httpbody"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
)

// formatVersion is the version that go-vcr v4 demands and v2 ignores.
const formatVersion = 2

// A cassetteFile is one of go-vcr's, with some keys of retake's own.
type cassetteFile struct {
	heading      `yaml:",inline"`
	Interactions []*interaction `yaml:"interactions"`
}

type heading struct {
	Version int `yaml:"version"`
	// Scope is the scope's true name, if its folder has another.
	Scope string `yaml:"scope,omitempty"`
	// Command is a digest of the command line that recorded the file.
	Command string `yaml:"command,omitempty"`
}

type interaction struct {
	At       time.Time      `yaml:"recorded_at,omitempty"`
	Run      exchange.Run   `yaml:"run,omitempty,flow"`
	Request  storedRequest  `yaml:"request"`
	Response storedResponse `yaml:"response"`
}

type storedRequest struct {
	Method  string      `yaml:"method"`
	URL     string      `yaml:"url"`
	Headers http.Header `yaml:"headers,omitempty,flow"`
	// Flags may hold "strict" and "shared"; see docs/formats.md.
	Flags  []string   `yaml:"retake,omitempty,flow"`
	Caller string     `yaml:"caller,omitempty"`
	Lane   string     `yaml:"lane,omitempty"`
	Body   string     `yaml:"body,omitempty"`
	Form   url.Values `yaml:"form,omitempty"`
}

const strictFlag, sharedFlag = "strict", "shared"

// The status and duration come last, so that a file cut short never passes for a whole one.
type storedResponse struct {
	End      exchange.Ending `yaml:"end,omitempty"`
	Error    string          `yaml:"error,omitempty"`
	Chunks   string          `yaml:"chunks,omitempty"`
	Encoded  bool            `yaml:"encoded,omitempty"`
	Spelling string          `yaml:"header_case,omitempty"`
	Body     string          `yaml:"body"`
	Headers  http.Header     `yaml:"headers,omitempty,flow"`
	Status   string          `yaml:"status"`
	Code     int             `yaml:"code"`
	Duration time.Duration   `yaml:"duration"`
}

// A DamagedError is the error for a file that is no readable cassette.
type DamagedError struct {
	Path string
	Err  error
}

func (e *DamagedError) Error() string {
	return fmt.Sprintf("%s is damaged: %v; restore it from version control, or record it again", e.Path, e.Err)
}

func (e *DamagedError) Unwrap() error { return e.Err }

// ReadFile reads a cassette that retake or go-vcr wrote.
func ReadFile(path string) ([]exchange.Exchange, error) {
	_, exchanges, err := new(pieceCache).readCassette(path)
	return exchanges, err
}

func (c *pieceCache) readCassette(path string) (heading, []exchange.Exchange, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return heading{}, nil, err
	}
	head, exchanges, err := c.unmarshal(filepath.Dir(path), data)
	if _, located := errors.AsType[*DamagedError](err); err != nil && !located {
		err = &DamagedError{path, err}
	}
	return head, exchanges, err
}

// Unmarshal parses a cassette that retake or go-vcr wrote in the folder dir, where its
// shared pieces are.
func Unmarshal(dir string, data []byte) ([]exchange.Exchange, error) {
	_, exchanges, err := new(pieceCache).unmarshal(dir, data)
	return exchanges, err
}

func (c *pieceCache) unmarshal(dir string, data []byte) (heading, []exchange.Exchange, error) {
	doc, err := parse(data)
	if err != nil {
		return heading{}, nil, err
	}
	exchanges := make([]exchange.Exchange, len(doc.Interactions))
	for i, stored := range doc.Interactions {
		if exchanges[i], err = stored.exchange(); err != nil {
			return heading{}, nil, fmt.Errorf("interaction %d: %w", i+1, err)
		}
		if slices.Contains(stored.Request.Flags, sharedFlag) {
			if exchanges[i].Request.Body, err = c.expand(nil, dir, exchanges[i].Request.Body); err != nil {
				return heading{}, nil, err
			}
		}
	}
	return doc.heading, exchanges, nil
}

func parse(data []byte) (doc cassetteFile, err error) {
	if doc, ok := parsePlain(data); ok {
		return doc, nil
	}
	switch err = withoutBlankDurations(yaml.Load(data, &doc)); {
	case err != nil:
		err = cmp.Or(conflictIn(data), err)
	case doc.Version > formatVersion:
		err = fmt.Errorf("it has format version %d, and this retake reads up to %d", doc.Version, formatVersion)
	case doc.Interactions == nil:
		err = errors.New("it has no interactions")
	}
	return doc, err
}

// conflictIn returns an error if text has the markers that git leaves in a failed merge.
func conflictIn(text []byte) error {
	before, _, found := bytes.Cut(append([]byte("\n"), text...), []byte("\n<<<<<<<"))
	if !found {
		return nil
	}
	return fmt.Errorf("line %d has a merge conflict marker (keep one side whole, as with git checkout --theirs)", bytes.Count(before, []byte("\n"))+1)
}

// withoutBlankDurations forgives the `duration: ""` that older go-vcr writes. The
// loader has filled in everything else by the time it reports it.
func withoutBlankDurations(err error) error {
	all, ok := errors.AsType[*yaml.LoadErrors](err)
	if !ok {
		return err
	}
	for _, e := range all.Errors {
		switch {
		case strings.HasSuffix(e.Message, "!!map into string"): // a body as vcrpy writes it
			return fmt.Errorf("line %d: %s (another tool's cassette needs `retake import`)", e.Mark.Line, e.Message)
		case !strings.HasSuffix(e.Message, "`` into time.Duration"):
			return fmt.Errorf("line %d: %s", e.Mark.Line, e.Message)
		}
	}
	return nil
}

func (in *interaction) exchange() (exchange.Exchange, error) {
	if in == nil {
		return exchange.Exchange{}, errors.New("it is empty")
	}
	req := in.Request
	if req.URL == "" || req.Method == "" {
		return exchange.Exchange{}, errors.New("the request has no url or no method")
	}
	request := exchange.Request{Method: req.Method, URL: req.URL, Header: canonical(req.Headers), Body: req.body(), Strict: slices.Contains(req.Flags, strictFlag)}
	request.Caller, request.Lane = strings.Fields(req.Caller), exchange.Lane(req.Lane)
	res, err := in.Response.response([]byte(in.Response.Body))
	return exchange.Exchange{Request: request, Response: res, At: in.At, Run: in.Run}, err
}

// response returns the reply, whose stored body is given.
func (res storedResponse) response(stored []byte) (exchange.Response, error) {
	switch {
	case !slices.Contains([]exchange.Ending{exchange.Complete, "complete", exchange.Broken, exchange.Incomplete, exchange.Open}, res.End):
		return exchange.Response{}, fmt.Errorf("end is %q, not complete, broken, incomplete or open", res.End)
	case res.Code == 0 && res.Status == noReply && (res.End == exchange.Broken || res.End == exchange.Open):
	case res.Code < 100 || res.Code > 999:
		return exchange.Response{}, errors.New("the response has no valid status code")
	}
	if res.End == "complete" {
		res.End = exchange.Complete
	}
	chunks, err := parseChunks(res.Chunks)
	if err != nil {
		return exchange.Response{}, err
	}
	r := exchange.Response{
		Status: res.Code, Header: canonical(res.Headers), Body: stored, Spelling: strings.Fields(res.Spelling), Encoded: res.Encoded,
		End: res.End, Error: res.Error, Duration: res.Duration, Chunks: chunks,
	}
	if r.Encoded || len(r.Body) == 0 {
		return r, nil
	}
	header, body, err := httpbody.Decode(r.Header, r.Body, match.DefaultMaxBody) // other tools store it as it came
	if err != nil {
		return exchange.Response{}, fmt.Errorf("decode the response body: %w", err)
	}
	r.Header = header
	r.SetBody(body)
	return r, nil
}

// body returns the request's body, which some go-vcr files hold only as a form.
// Newer ones list the URL's query in that form too.
func (r storedRequest) body() []byte {
	if r.Body != "" || len(r.Form) == 0 {
		return []byte(r.Body)
	}
	_, query := match.SplitURL(r.URL)
	for name := range query {
		r.Form.Del(name)
	}
	return []byte(r.Form.Encode())
}

func canonical(header http.Header) http.Header {
	out := make(http.Header, len(header))
	for name, values := range header {
		name = http.CanonicalHeaderKey(name)
		out[name] = append(out[name], values...)
	}
	return out
}

const noReply = "no reply"

// marshalHeading writes the start of a cassette. Its interactions follow, each from
// [marshalInteraction].
func (f *Folder) marshalHeading(head heading) []byte {
	head.Version = formatVersion
	text := f.headings.Get(head, func() ([]byte, int) {
		text, _ := dump(head) // it holds only text
		return text, len(text)
	})
	return slices.Concat(text, []byte("interactions:\n"))
}

// marshalInteraction writes a clean exchange. If its request has shared pieces, outline is the
// body that names them.
func marshalInteraction(e exchange.Exchange, outline []byte) ([]byte, error) {
	req, res := e.Request, e.Response
	stored := interaction{
		At: e.At, Run: e.Run,
		Request: storedRequest{Method: req.Method, URL: req.URL, Headers: req.Header, Caller: strings.Join(req.Caller, " "), Lane: string(req.Lane)},
		Response: storedResponse{
			End: res.End, Error: res.Error, Chunks: formatChunks(res.Chunks), Encoded: res.Encoded, Spelling: strings.Join(res.Spelling, " "),
			Headers: res.Header, Status: noReply, Code: res.Status, Duration: res.Duration.Round(time.Millisecond),
		},
	}
	if res.Status != 0 {
		stored.Response.Status = strings.TrimSpace(strconv.Itoa(res.Status) + " " + http.StatusText(res.Status))
	}
	if req.Strict {
		stored.Request.Flags = []string{strictFlag}
	}
	if outline == nil {
		return dumpInteraction(stored, indent(req.Body), res.Body)
	}
	stored.Request.Flags = append(stored.Request.Flags, sharedFlag)
	return dumpInteraction(stored, outline, res.Body)
}

func dump(v any) ([]byte, error) { return yaml.Dump(v, yaml.WithV4Defaults(), yaml.WithLineWidth(-1)) }

// indent lays out a JSON body so that it diffs well. Indentation grows with the
// square of the nesting, so a very deep body is left as it is.
func indent(body []byte) []byte {
	if !jsonval.IsDocument(body) || jsonval.DeeperThan(body, deepest) {
		return body
	}
	out, err := jsontext.AppendFormat(nil, body, jsontext.WithIndent("  "), jsontext.PreserveRawStrings(true))
	if err != nil {
		return body
	}
	return out
}

// formatChunks writes each chunk as "milliseconds:bytes so far". Of those in one
// millisecond, the last stands for all.
func formatChunks(chunks []exchange.Chunk) string {
	var text []byte
	for i, c := range chunks {
		if i+1 == len(chunks) || chunks[i+1].After.Milliseconds() != c.After.Milliseconds() {
			text = fmt.Appendf(text, " %d:%d", c.After.Milliseconds(), c.End)
		}
	}
	return strings.TrimSpace(string(text))
}

func parseChunks(text string) (chunks []exchange.Chunk, err error) {
	for field := range strings.FieldsSeq(text) {
		after, end, _ := strings.Cut(field, ":")
		ms, msErr := strconv.Atoi(after)
		n, endErr := strconv.Atoi(end)
		if msErr != nil || endErr != nil || ms < 0 || ms > math.MaxInt32 || n < 0 {
			return nil, fmt.Errorf("chunks holds %q, which is not milliseconds:bytes", field)
		}
		chunks = append(chunks, exchange.Chunk{After: time.Duration(ms) * time.Millisecond, End: n})
	}
	return chunks, nil
}
