package scrub_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"encoding/base64"
	"io"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"

	"github.com/retake/retake/internal/storage/scrub"
	"github.com/retake/retake/internal/testkit"
)

// A packing is a way to wrap a file, and its inverse. That checks what clients check.
type packing struct {
	pack   func(t *testing.T, content []byte) []byte
	unpack func(data []byte) (io.Reader, error)
}

func compressed(coding string) func(*testing.T, []byte) []byte {
	return func(t *testing.T, content []byte) []byte {
		t.Helper()
		return []byte(testkit.Compress(t, coding, string(content)))
	}
}

func zipped(method uint16) packing {
	return packing{
		func(t *testing.T, content []byte) []byte {
			t.Helper()
			var data bytes.Buffer
			w := zip.NewWriter(&data)
			for _, name := range []string{"empty", "file"} {
				member, err := w.CreateHeader(&zip.FileHeader{Name: name, Method: method})
				testkit.Check(t, err)
				if name == "file" {
					_, err = member.Write(content)
				}
				testkit.Check(t, err)
			}
			testkit.Check(t, w.Close())
			return data.Bytes()
		},
		func(data []byte) (io.Reader, error) {
			archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
			if err != nil {
				return nil, err
			}
			return archive.File[1].Open()
		},
	}
}

func between(before, after string, inner packing) packing {
	return packing{
		func(t *testing.T, content []byte) []byte {
			t.Helper()
			return []byte(before + string(inner.pack(t, content)) + after)
		},
		func(data []byte) (io.Reader, error) { return inner.unpack(data[len(before) : len(data)-len(after)]) },
	}
}

func packings() map[string]packing {
	gzipped := packing{compressed("gzip"), func(data []byte) (io.Reader, error) { return gzip.NewReader(bytes.NewReader(data)) }}
	deflated := packing{compressed("deflate"), func(data []byte) (io.Reader, error) { return zlib.NewReader(bytes.NewReader(data)) }}
	return map[string]packing{
		"gz": gzipped, "zlib": deflated, "zip": zipped(zip.Deflate), "stored": zipped(zip.Store),
		"zst": {compressed("zstd"), func(data []byte) (io.Reader, error) {
			return zstd.NewReader(bytes.NewReader(data), zstd.WithDecoderConcurrency(1))
		}},
		"pdf":      between("%PDF-1.4\n1 0 obj\nstream\n", "\nendstream", deflated),
		"protobuf": between("\x01\x00\x00", "\x00\x07", gzipped),
		"tar": {
			func(t *testing.T, content []byte) []byte {
				t.Helper()
				var data bytes.Buffer
				w := tar.NewWriter(&data)
				testkit.Check(t, w.WriteHeader(&tar.Header{Name: "file", Size: int64(len(content))}))
				_, err := w.Write(content)
				testkit.Check(t, err)
				testkit.Check(t, w.Close())
				return data.Bytes()
			},
			func(data []byte) (io.Reader, error) {
				r := tar.NewReader(bytes.NewReader(data))
				_, err := r.Next()
				return r, err
			},
		},
		"base64": between(`{"file":"`, `"}`, packing{
			func(_ *testing.T, content []byte) []byte { return base64.StdEncoding.AppendEncode(nil, content) },
			func(data []byte) (io.Reader, error) {
				return base64.NewDecoder(base64.StdEncoding, bytes.NewReader(data)), nil
			},
		}),
	}
}

func TestKnownSecretsAreRemovedFromArchives(t *testing.T) {
	file := func(token string) string {
		return strings.Repeat("password = settings.DB_PASSWORD_V2\n", 40) + "token " + token + "\n"
	}
	for layers := range strings.FieldsSeq("gz zlib zip stored zst pdf protobuf tar.gz tar.zst gz.tar zip.tar.gz gz.zip zip.zip zip.base64 tar.gz.base64 pdf.base64") {
		names := strings.Split(layers, ".")
		pack := func(text string) []byte {
			data := []byte(text)
			for _, name := range names {
				data = packings()[name].pack(t, data)
			}
			return data
		}
		if plain := pack(file(drawn)); !bytes.Equal(scrubber().Body("", plain), plain) {
			t.Errorf("a %s with no known secret was changed", layers)
		}
		data := scrubber().Body("", pack(file(testkit.Key)))
		for i := range names {
			r, err := packings()[names[len(names)-1-i]].unpack(data)
			if err == nil {
				data, err = io.ReadAll(r)
			}
			if err != nil {
				t.Fatalf("a clean %s cannot be read: %v", layers, err)
			}
		}
		if want := file(gone + ".............."); string(data) != want {
			t.Errorf("a clean %s holds %q", layers, data[len(data)-40:])
		}
	}
}

func TestAnArchiveThatCannotBeWrittenAgainIsWithheld(t *testing.T) {
	bzipped, err := base64.StdEncoding.DecodeString("QlpoOTFBWSZTWQVKBbcAAAifAAAI/+AmBUQAP/AgACKAAAaAAoABoAAHQMdCVLY1z5SrWngC18Z1vnffF3JFOFCQBUoFtw==") // of testkit.Key
	testkit.Check(t, err)
	inProgram := between("\x7fELF\x00", "", zipped(zip.Deflate)).pack(t, []byte(strings.Repeat(testkit.Key, 9)))
	for _, body := range [][]byte{bzipped, inProgram, []byte(`{"file":"` + base64.StdEncoding.EncodeToString(bzipped) + `"}`)} {
		if got := scrubber().Body("", body); !scrub.IsWithheld(got) {
			t.Errorf("%q became %q", body, got)
		}
	}
}

func TestKnownSecretsAreRemovedFromUTF16(t *testing.T) {
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		utf16 := unicode.UTF16(order, unicode.UseBOM)
		body, err := utf16.NewEncoder().String("token " + drawn + "\n")
		testkit.Check(t, err)
		clean, err := utf16.NewDecoder().Bytes(scrub.New(scrub.Options{}, []string{"CRM_TOKEN=" + drawn}).Body("text/plain", []byte(body)))
		testkit.Check(t, err)
		if want := "token " + scrub.Marker + strings.Repeat(".", len(drawn)-len(scrub.Marker)) + "\n"; string(clean) != want {
			t.Errorf("got %q, want %q", clean, want)
		}
	}
}
