package store

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/dnaeon/go-vcr/v2/cassette"
	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v4"

	"github.com/retake/retake/internal/leaf/httpbody"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
)

// formatVersion is the version that go-vcr v4 demands and v2 ignores.
const formatVersion = 2

type cassetteFile struct {
	Version      int            `yaml:"version"`
	Interactions []*interaction `yaml:"interactions"`
}

type interaction struct {
	At       time.Time      `yaml:"recorded_at,omitempty"`
	Request  storedRequest  `yaml:"request"`
	Response storedResponse `yaml:"response"`
}

type storedRequest struct {
	cassette.Request `yaml:",inline"`
	Omitted          string `yaml:"omitted_headers,omitempty"`
}

// The keys of go-vcr come last, and end with the status and duration, so that a
// file cut short never passes for a whole one.
type storedResponse struct {
	End               exchange.Ending `yaml:"end,omitempty"`
	Error             string          `yaml:"error,omitempty"`
	Chunks            string          `yaml:"chunks,omitempty"`
	Omitted           string          `yaml:"omitted_headers,omitempty"`
	cassette.Response `yaml:",inline"`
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

// buffers holds the *bytes.Buffer values in which files are read and put together.
var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func borrowBuffer() *bytes.Buffer {
	buf := buffers.Get().(*bytes.Buffer)
	buf.Reset()
	return buf
}

// ReadFile reads a cassette that retake or go-vcr wrote.
func ReadFile(path string) ([]exchange.Exchange, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	exchanges, err := Unmarshal(data)
	if err != nil {
		return nil, &DamagedError{path, err}
	}
	return exchanges, nil
}

// Unmarshal parses a cassette that retake or go-vcr wrote.
func Unmarshal(data []byte) ([]exchange.Exchange, error) {
	doc, err := parse(data)
	if err != nil {
		return nil, err
	}
	exchanges := make([]exchange.Exchange, len(doc.Interactions))
	for i, stored := range doc.Interactions {
		if exchanges[i], err = stored.exchange(); err != nil {
			return nil, fmt.Errorf("interaction %d: %w", i+1, err)
		}
	}
	return exchanges, nil
}

func parse(data []byte) (doc cassetteFile, err error) {
	switch err = withoutBlankDurations(yaml.Load(data, &doc)); {
	case err != nil:
	case doc.Version > formatVersion:
		err = fmt.Errorf("it has format version %d, and this retake reads up to %d", doc.Version, formatVersion)
	case doc.Interactions == nil:
		err = errors.New("it has no interactions")
	}
	return doc, err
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
	request := exchange.Request{Method: req.Method, URL: req.URL, Header: canonical(req.Headers), Body: req.body(), Omitted: strings.Fields(req.Omitted)}
	res, err := in.Response.response()
	return exchange.Exchange{Request: request, Response: res, At: in.At}, err
}

func (res storedResponse) response() (exchange.Response, error) {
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
	header, body, err := httpbody.Decode(canonical(res.Headers), []byte(res.Body), match.DefaultMaxBody)
	if err != nil {
		return exchange.Response{}, fmt.Errorf("decode the response body: %w", err)
	}
	return exchange.Response{
		Status: res.Code, Header: header, Body: body, Omitted: strings.Fields(res.Omitted),
		End: res.End, Error: res.Error, Duration: res.Duration, Chunks: chunks,
	}, nil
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

// marshal writes clean exchanges as a cassette.
func marshal(exchanges []exchange.Exchange) ([]byte, error) {
	doc := cassetteFile{formatVersion, make([]*interaction, len(exchanges))}
	for i, e := range exchanges {
		req, res := e.Request, e.Response
		status := noReply
		if res.Status != 0 {
			status = strings.TrimSpace(strconv.Itoa(res.Status) + " " + http.StatusText(res.Status))
		}
		doc.Interactions[i] = &interaction{
			At: e.At.UTC(),
			Request: storedRequest{
				Request: cassette.Request{Body: string(indent(req.Body)), Headers: req.Header, URL: req.URL, Method: req.Method},
				Omitted: strings.Join(req.Omitted, " "),
			},
			Response: storedResponse{
				End: res.End, Error: res.Error, Chunks: formatChunks(res.Chunks), Omitted: strings.Join(res.Omitted, " "),
				Response: cassette.Response{Body: string(res.Body), Headers: res.Header, Status: status, Code: res.Status, Duration: res.Duration.Round(time.Millisecond)},
			},
		}
	}
	buf := borrowBuffer()
	defer buffers.Put(buf)
	dumper, err := yaml.NewDumper(buf, yaml.WithV4Defaults(), yaml.WithLineWidth(-1))
	if err == nil {
		err = errors.Join(dumper.Dump(doc), dumper.Close())
	}
	return bytes.Clone(buf.Bytes()), err
}

// indent lays out a JSON body so that it diffs well. Indentation grows with the
// square of the nesting, so a very deep body is left as it is.
func indent(body []byte) []byte {
	const deepest = 64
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
