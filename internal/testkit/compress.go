package testkit

import (
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"io"
	"strings"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

// Compress returns text in a content coding. "bare" is deflate with no wrapper.
func Compress(tb testing.TB, coding, text string) string {
	tb.Helper()
	var out strings.Builder
	var w io.WriteCloser
	var err error
	switch coding {
	case "gzip":
		w, err = gzip.NewWriterLevel(&out, gzip.BestSpeed)
	case "deflate":
		w, err = zlib.NewWriterLevel(&out, zlib.BestSpeed)
	case "bare":
		w, err = flate.NewWriter(&out, flate.BestSpeed)
	case "br":
		w = brotli.NewWriterLevel(&out, 2)
	default:
		w, err = zstd.NewWriter(&out, zstd.WithEncoderConcurrency(1))
	}
	Check(tb, err)
	_, err = io.WriteString(w, text)
	Check(tb, err)
	Check(tb, w.Close())
	return out.String()
}
