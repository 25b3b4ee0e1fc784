// Package httpbody opens the wrappings of an HTTP body: its content encoding
// and its parts.
package httpbody

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

// ErrTooLarge is the error for a body past the caller's limit.
var ErrTooLarge = errors.New("body too large")

// Read returns all of r, which should hold size bytes, or -1 if that is unknown.
// With an error it also returns what it had read.
func Read(r io.Reader, size, limit int64) ([]byte, error) {
	if size > limit {
		return nil, ErrTooLarge
	}
	r = io.LimitReader(r, limit+1)
	var body []byte
	for {
		body = Grow(body, 1, size)
		n, err := r.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
		switch {
		case int64(len(body)) > limit:
			return body, ErrTooLarge
		case err == io.EOF:
			return body, nil
		case err != nil:
			return body, err
		}
	}
}

// Grow makes room for n more bytes of a body that should come to size, or to -1 if that is
// unknown. It leaves far less garbage than append. A large size is believed only once some
// of the body has come.
func Grow(body []byte, n int, size int64) []byte {
	const believed = 4 << 20
	if len(body)+n <= cap(body) {
		return body
	}
	room := max(2*len(body), len(body)+n, bytes.MinRead)
	if size >= int64(len(body)+n) {
		room = int(size) + 1 // and one to find the end with
		if len(body)+n <= believed {
			room = min(room, believed)
		}
	}
	return append(make([]byte, 0, room), body...)
}

// Decode undoes the Content-Encoding that header names, and returns a header
// that describes the result. Text under such a header is taken as already
// decoded, as many recorders store it. With an error it returns the part that
// could be decoded.
func Decode(header http.Header, body []byte, limit int64) (http.Header, []byte, error) {
	codings := strings.Fields(strings.ToLower(strings.ReplaceAll(strings.Join(header["Content-Encoding"], " "), ",", " ")))
	if len(codings) == 0 {
		return header, body, nil
	}
	header = header.Clone()
	header.Del("Content-Encoding")
	for i, coding := range slices.Backward(codings) {
		decoded, err := decode(coding, body, limit)
		switch {
		case err == nil:
			body = decoded
		case errors.Is(err, errors.ErrUnsupported):
			header.Set("Content-Encoding", strings.Join(codings[:i+1], ", "))
			return header, body, nil
		case errors.Is(err, ErrTooLarge) || !utf8.Valid(body):
			return header, decoded, err
		}
	}
	return header, body, nil
}

func decode(coding string, body []byte, limit int64) ([]byte, error) {
	var r io.Reader = bytes.NewReader(body)
	var err error
	switch coding {
	case "identity":
	case "gzip", "x-gzip":
		r, err = gzip.NewReader(r)
	case "deflate":
		// The name means zlib, but some servers send the bare stream.
		if r, err = zlib.NewReader(r); err != nil {
			r, err = flate.NewReader(bytes.NewReader(body)), nil
		}
	case "br":
		r = brotli.NewReader(r)
	case "zstd":
		var z *zstd.Decoder
		z, err = zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
		if err != nil {
			return nil, err
		}
		defer z.Close()
		r = z
	default:
		err = errors.ErrUnsupported
	}
	if err != nil {
		return nil, err
	}
	return Read(r, -1, limit)
}

// IsForm reports whether contentType is that of a URL-encoded form.
func IsForm(contentType string) bool {
	return hasType(contentType, "application/x-www-form-urlencoded")
}

func hasType(contentType, prefix string) bool {
	return len(contentType) >= len(prefix) && strings.EqualFold(contentType[:len(prefix)], prefix)
}

// A Multipart is a multipart body, taken apart.
type Multipart struct {
	Boundary string
	Parts    []Part
}

// A Part is one part of a [Multipart]. Name and FileName may be empty.
type Part struct {
	Name, FileName string
	Header         textproto.MIMEHeader
	Body           []byte
}

// Split takes a multipart body apart. It reports false for any other body.
func Split(contentType string, body []byte) (Multipart, bool) {
	if !hasType(contentType, "multipart/") {
		return Multipart{}, false
	}
	_, params, _ := mime.ParseMediaType(contentType) // a bad type has no boundary, which the reader refuses
	m := Multipart{Boundary: params["boundary"]}
	r := multipart.NewReader(bytes.NewReader(body), m.Boundary)
	for {
		part, err := r.NextRawPart()
		if err != nil {
			return m, err == io.EOF && len(m.Parts) > 0 //nolint:errorlint // a wrapped EOF is a body cut short
		}
		content, err := io.ReadAll(part)
		if err != nil {
			return m, false
		}
		// The part's own methods drop the folders from a file name, and those count.
		_, names, _ := mime.ParseMediaType(part.Header.Get("Content-Disposition")) // a bad one names nothing
		m.Parts = append(m.Parts, Part{names["name"], names["filename"], part.Header, content})
	}
}

// Outside returns what the body that m was split from holds before its first part and after
// its last. Readers ignore that text.
func (m Multipart) Outside(body []byte) (text []byte) {
	opening, closing := "--"+m.Boundary, "--"+m.Boundary+"--"
	inParts, read := false, 0
	for line := range bytes.Lines(body) {
		read += len(line)
		switch mark := bytes.TrimRight(line, " \t\r\n"); {
		case string(mark) == closing:
			return append(text, body[read:]...)
		case string(mark) == opening:
			inParts = true
		case !inParts:
			text = append(text, line...)
		}
	}
	return text
}

// Join is the inverse of [Split], and leaves out what is [Multipart.Outside]. It does not use
// [multipart.Writer], which refuses boundaries that clients send, such as "*****".
func (m Multipart) Join() (body []byte) {
	for _, part := range m.Parts {
		body = fmt.Appendf(body, "--%s\r\n", m.Boundary)
		for _, name := range slices.Sorted(maps.Keys(part.Header)) {
			for _, value := range part.Header[name] {
				body = fmt.Appendf(body, "%s: %s\r\n", name, value)
			}
		}
		body = append(body, "\r\n"...)
		body = append(body, part.Body...)
		body = append(body, "\r\n"...)
	}
	return fmt.Appendf(body, "--%s--\r\n", m.Boundary)
}

// Gzip returns data compressed.
func Gzip(data []byte) []byte {
	var buf bytes.Buffer
	w := gzip.NewWriter(&buf)
	_, _ = w.Write(data) // writes to a buffer cannot fail
	_ = w.Close()
	return buf.Bytes()
}

// With gives req a body that can be sent again on a fresh connection, and returns req.
func With(req *http.Request, body []byte) *http.Request {
	req.Body, req.ContentLength, req.TransferEncoding = http.NoBody, int64(len(body)), nil
	if len(body) > 0 {
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		req.Body = io.NopCloser(bytes.NewReader(body))
	}
	return req
}

// IsSigned reports whether a request carries a signature of itself, which any change would void.
func IsSigned(req *http.Request) bool {
	return strings.HasPrefix(req.Header.Get("Authorization"), "AWS4-")
}
