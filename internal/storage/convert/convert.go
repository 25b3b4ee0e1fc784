// Package convert reads the recordings of other tools, and writes HAR and go-vcr files.
//
// It reads go-vcr, vcrpy, Ruby VCR, HAR and httprr, and tells them apart by their
// content. Nothing is left out silently: a shape that it does not know is an
// error that names the place.
package convert

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"

	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/leaf/httpbody"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/store"
)

// ErrUnknownFormat marks the error for a file that is no recording at all.
var ErrUnknownFormat = errors.New("not a go-vcr, vcrpy, Ruby VCR, HAR or httprr recording")

// A Recording is what one file holds.
type Recording struct {
	// Format names the tool that wrote it.
	Format string
	// Exchanges are as the file has them, secrets and all, ready for
	// [store.Folder.Import].
	Exchanges []store.Imported
	// Manifest is that of the folder that retake exported the file from, if it did.
	Manifest store.Manifest
	// Unusable says why each further exchange could never be replayed, such as a
	// browser's entry whose body was not saved.
	Unusable []error
}

// A format is one tool's kind of file.
type format struct {
	name string
	// claims reports whether a file is of this format, damaged or not.
	claims func(*source) bool
	// read adds the file's exchanges to the recording.
	read func(*source, *Recording)
}

// formats is in order of precedence: go-vcr takes the files that vcrpy leaves.
var formats = []format{httprr, har, rubyVCR, vcrpy, goVCR}

// ReadFile reads a recording in any known format. See [Parse].
func ReadFile(path string) (*Recording, error) {
	data, err := files.ReadText(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Parse reads the content of the file name, which may be compressed.
func Parse(name string, data []byte) (*Recording, error) {
	data, err := decompress(name, data)
	if err != nil {
		return nil, fmt.Errorf("%s: decompress it: %w", name, err)
	}
	s := &source{name: name, data: data}
	i := slices.IndexFunc(formats, func(f format) bool { return f.claims(s) })
	switch {
	case i < 0 && s.err != nil:
		return nil, fmt.Errorf("%w, so it is %w", s.err, ErrUnknownFormat)
	case i < 0:
		return nil, fmt.Errorf("%s is %w", name, ErrUnknownFormat)
	}
	r := &Recording{Format: formats[i].name}
	formats[i].read(s, r)
	if s.err != nil {
		return nil, s.err
	}
	for i := range r.Exchanges {
		e := &r.Exchanges[i]
		e.Source = name
		e.Request.Method = strings.ToUpper(e.Request.Method)
		e.Request.URL, _, _ = strings.Cut(e.Request.URL, "#")
		if e.Request.URL == "" {
			return nil, fmt.Errorf("%s: the URL of request %d is only a fragment; correct it, or remove that request", name, i+1)
		}
		if e.At.IsZero() {
			e.At, _ = http.ParseTime(e.Response.Header.Get("Date")) // zero if there is none
		}
	}
	return r, nil
}

func (r *Recording) add(e exchange.Exchange) {
	r.Exchanges = append(r.Exchanges, store.Imported{Exchange: e})
}

func decompress(name string, data []byte) ([]byte, error) {
	var coding string
	switch {
	case bytes.HasPrefix(data, []byte("\x1f\x8b")):
		coding = "gzip"
	case filepath.Ext(name) == ".zz": // Ruby VCR's compressed serializer
		coding = "deflate"
	}
	_, data, err := httpbody.Decode(http.Header{"Content-Encoding": {coding}}, data, files.MaxText)
	if errors.Is(err, httpbody.ErrTooLarge) {
		err = fmt.Errorf("it grows past the limit of %d MiB", files.MaxText>>20)
	}
	return data, err
}
