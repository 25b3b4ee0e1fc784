package session_test

import (
	"encoding/binary"
	"io"
	"net/http"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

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

func TestAKeyInAProtobufMapIsScrubbedFromAnyMessageOfACall(t *testing.T) {
	const key, otherKey = "Zk3vQ9xT7bLm2WpR8sYd4NcH6gJa1EuV", "Hq8Lw2Zr5TnB7xKc1VmD9sYf3GpJ6aUe4R"
	for name, before := range map[string][]string{"first": nil, "second": {field(1, "hello")}} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			messages := func(key string) []string { return append(before, field(3, field(1, "api_key")+field(2, key))) }
			testkit.Check(t, callOnce(t, session.Live, session.Options{Record: dir}, messages(key)...))
			testkit.Nowhere(t, dir, key)
			testkit.Check(t, callOnce(t, session.Replay, session.Options{Replay: dir}, messages(otherKey)...))
		})
	}
}
