package session_test

import (
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/retake/retake/internal/leaf/environ"
	"github.com/retake/retake/internal/run/duplex"
	"github.com/retake/retake/internal/run/session"
	"github.com/retake/retake/internal/testkit"
)

// field returns a protobuf field that holds text or an inner message.
func field(number protowire.Number, content string) string {
	return string(protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), content))
}

// callOnce makes one gRPC call in a session of its own, and returns the miss, if there is one.
func callOnce(t *testing.T, source session.Source, opts session.Options, messages ...string) error {
	t.Helper()
	opts.Upstream = testkit.Transport(func(req *http.Request) (*http.Response, error) {
		_, err := io.Copy(io.Discard, req.Body)
		return duplex.CallSuccess(req), err
	})
	s, err := session.Open(opts)
	testkit.Check(t, err)
	var body []byte
	for _, message := range messages {
		body = append(binary.BigEndian.AppendUint32(append(body, 0), uint32(len(message))), message...)
	}
	transport := s.Transport(source, "")
	testkit.Send(t, transport, testkit.Post("https://shop.test/shop.Orders/Find", string(body), "Content-Type: application/grpc"))
	_, err = s.Close(true)
	testkit.Check(t, err)
	return transport.Err()
}

func TestAKeyIsScrubbedFromAnyMessageOfACallAndAnotherReplays(t *testing.T) {
	const key, otherKey = "Zk3vQ9xT7bLm2WpR8sYd4NcH6gJa1EuV", "Hq8Lw2Zr5TnB7xKc1VmD9sYf3GpJ6aUe4R"
	inMap := func(key string) string { return field(3, field(1, "api_key")+field(2, key)) }
	inBytes := func(key string) string { return field(2, "\x00\xff"+key) }
	for name, c := range map[string]struct {
		before   []string
		message  func(key string) string
		variable string // that holds the key, if any
	}{
		"a map in the first":  {nil, inMap, ""},
		"a map in the second": {[]string{field(1, "hello")}, inMap, ""},
		"bytes in the first":  {nil, inBytes, "SHOP_API_KEY"},
		"bytes in the second": {[]string{field(1, "hello")}, inBytes, "SHOP_API_KEY"},
	} {
		t.Run(name, func(t *testing.T) {
			call := func(source session.Source, opts session.Options, key string) error {
				if c.variable != "" {
					opts.Env = environ.Env{c.variable: key}
				}
				return callOnce(t, source, opts, append(c.before, c.message(key))...)
			}
			dir := t.TempDir()
			testkit.Check(t, call(session.Live, session.Options{Record: dir}, key))
			testkit.Nowhere(t, dir, key)
			testkit.Check(t, call(session.Replay, session.Options{Replay: dir}, otherKey))
		})
	}
}

// A watchedBody is a request's body whose client still has more to send.
type watchedBody struct {
	*io.PipeReader
	closed atomic.Bool
}

func (b *watchedBody) Close() error {
	b.closed.Store(true)
	return b.PipeReader.Close()
}

func TestACallClosesItsRequestBodyWhenItEnds(t *testing.T) {
	dir := t.TempDir()
	upstream := testkit.Transport(func(req *http.Request) (*http.Response, error) {
		_, err := io.ReadFull(req.Body, make([]byte, 5))
		return duplex.CallSuccess(req), err
	})
	for _, c := range []struct {
		name, method string
		source       session.Source
		opts         session.Options
	}{
		{"recorded", "Watch", session.Live, session.Options{Record: dir, Upstream: upstream}},
		{"replayed", "Watch", session.Replay, session.Options{Replay: dir}},
		{"missed", "Other", session.Replay, session.Options{Replay: dir}},
	} {
		s, err := session.Open(c.opts)
		testkit.Check(t, err)
		r, w := io.Pipe()
		go func() { _, _ = w.Write(make([]byte, 5)) }() // one empty message
		body := &watchedBody{PipeReader: r}
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "https://shop.test/shop.Orders/"+c.method, body)
		testkit.Check(t, err)
		req.Header.Set("Content-Type", "application/grpc")
		res, err := s.Transport(c.source, "").RoundTrip(req)
		testkit.Check(t, err)
		_, err = io.Copy(io.Discard, res.Body)
		testkit.Check(t, errors.Join(err, res.Body.Close()))
		if !body.closed.Load() {
			t.Errorf("the body of a %s call is still open", c.name)
		}
		_, err = s.Close(true)
		testkit.Check(t, err)
	}
}
