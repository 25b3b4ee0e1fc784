package convert

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/retake/retake/internal/storage/exchange"
)

// httprr reads a trace: after its first line, each record is a line with two
// lengths, then a request and a reply of those lengths as they go over the wire.
var httprr = format{
	name:   "httprr",
	claims: func(s *source) bool { return bytes.HasPrefix(s.data, []byte("httprr trace ")) },
	read: func(s *source, r *Recording) {
		version, rest, _ := bytes.Cut(s.data, []byte("\n"))
		if string(version) != "httprr trace v1" {
			s.fail(fmt.Errorf("%s:1: the trace is not version 1, or its line ends were changed; check it out as a binary file", s.name))
			return
		}
		for n := 1; len(bytes.TrimSpace(rest)) > 0; n++ {
			e, after, err := httprrRecord(rest)
			if err != nil {
				s.fail(fmt.Errorf("%s: record %d, at byte %d: %w", s.name, n, len(s.data)-len(rest), err))
				return
			}
			r.add(e)
			rest = after
		}
	},
}

func httprrRecord(data []byte) (e exchange.Exchange, rest []byte, err error) {
	line, data, _ := bytes.Cut(data, []byte("\n"))
	var asked, answered int
	if _, err := fmt.Sscanf(string(line), "%d %d", &asked, &answered); err != nil || asked < 0 || answered < 0 {
		return e, nil, errors.New("it does not start with two lengths")
	}
	if asked > len(data) || answered > len(data)-asked {
		return e, nil, errors.New("the file ends inside it")
	}
	// The errors of net/http quote the line at fault, which may be a credential.
	wire := bufio.NewReader(bytes.NewReader(data[:asked]))
	req, err := http.ReadRequest(wire)
	if err == nil {
		e.Request.Body, err = wireBody(wire, req.Body, req.TransferEncoding)
	}
	if err != nil {
		return e, nil, errors.New("its request is not valid HTTP")
	}
	if !req.URL.IsAbs() {
		req.URL.Scheme, req.URL.Host = "https", req.Host
	}
	e.Request.Method, e.Request.URL, e.Request.Header = req.Method, req.URL.String(), req.Header

	wire.Reset(bytes.NewReader(data[asked : asked+answered]))
	res, err := http.ReadResponse(wire, req)
	if err == nil {
		defer res.Body.Close()
		e.Response.Body, err = wireBody(wire, res.Body, res.TransferEncoding)
	}
	if err != nil || res.StatusCode < 100 {
		return e, nil, errors.New("its reply is not valid HTTP")
	}
	e.Response.Status, e.Response.Header = res.StatusCode, res.Header
	return e, data[asked+answered:], nil
}

// wireBody returns a message's body. The record's length counts, since a scrubber
// may have edited the body and left its Content-Length.
func wireBody(wire, body io.Reader, transferEncoding []string) ([]byte, error) {
	if len(transferEncoding) > 0 {
		return io.ReadAll(body)
	}
	return io.ReadAll(wire)
}
