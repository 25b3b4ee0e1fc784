package scrub

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/bzip2"
	"compress/gzip"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"io"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/retake/retake/internal/leaf/httpbody"
	"github.com/retake/retake/internal/leaf/splice"
)

// A known secret is also removed from compressed data. What has none keeps every byte.

const (
	// maxUnpacked bounds the work on one body, and maxArchiveDepth its nesting.
	maxUnpacked, maxArchiveDepth = 512 << 20, 6

	gzipMagic, zipMagic, zstdMagic, bzip2Magic = "\x1f\x8b\x08", "PK\x03\x04", "\x28\xb5\x2f\xfd", "BZh"
	pdfMagic                                   = "%PDF-"

	// withheld takes the place of compressed data that cannot be written again without its secret.
	withheld = Marker + " (compressed data that could not be cleaned) "
)

// IsWithheld reports whether a clean body has lost compressed data as a whole, because a
// secret could not be removed from it in any other way. Such a body is of no use to a client.
func IsWithheld(body []byte) bool {
	for _, spelling := range append(base64Spellings(withheld), withheld) {
		if bytes.Contains(body, []byte(spelling)) {
			return true
		}
	}
	return false
}

// isPacked reports whether data starts as an archive or a compressed file does.
func isPacked(data []byte) bool {
	has := func(magic string) bool { return bytes.HasPrefix(data, []byte(magic)) }
	return has(gzipMagic) || has(zipMagic) || has(zstdMagic) || isBzip2(data) || has(pdfMagic)
}

func isBzip2(data []byte) bool {
	return bytes.HasPrefix(data, []byte(bzip2Magic)) && bytes.HasPrefix(data[min(len(data), 4):], []byte("1AY&SY"))
}

// isZlib reports whether data starts as zlib does. Those two bytes may be there by chance.
func isZlib(data []byte) bool {
	return len(data) > 2 && data[0] == 0x78 && binary.BigEndian.Uint16(data)%31 == 0
}

// binary replaces the known secrets in data, each at its own length.
func (s *Scrubber) binary(data []byte) []byte {
	if s.Generation() == 0 {
		return data
	}
	u := &unpacker{Scrubber: s, allowance: maxUnpacked}
	clean := u.clean(data)
	if u.failed {
		return []byte(withheld + Digest(string(data)))
	}
	return clean
}

// An unpacker cleans one binary body, and all that is packed in it.
type unpacker struct {
	*Scrubber
	allowance int64 // how many more bytes it may unpack
	depth     int
	failed    bool // a secret stays, or may stay
}

func (u *unpacker) failIf(failed bool) { u.failed = u.failed || failed }

// clean returns data without its known secrets, in whatever way they are packed.
func (u *unpacker) clean(data []byte) []byte {
	u.depth++
	defer func() { u.depth-- }()
	u.failIf(u.depth > maxArchiveDepth)
	if u.failed {
		return data
	}
	switch {
	case bytes.HasPrefix(data, []byte(gzipMagic)):
		data = u.repack(data, openGzip, httpbody.Gzip)
	case bytes.HasPrefix(data, []byte(zstdMagic)):
		data = u.repack(data, openZstd, packZstd)
	case isBzip2(data):
		data = u.repack(data, func(r io.Reader) (io.Reader, error) { return bzip2.NewReader(r), nil }, nil)
	case bytes.HasPrefix(data[min(len(data), tarMagicAt):], []byte("ustar")):
		data = u.tar(data)
	case bytes.HasPrefix(data, []byte(zipMagic)):
		data = u.zip(data)
	case isZlib(data):
		data = u.embedded(u.repack(data, openZlib, func(content []byte) []byte { return zlibToSize(content, 0) }))
	default:
		// Other data may end with a zip file, which cannot be cleaned without changing its length.
		u.failIf(!bytes.Equal(u.zip(data), data))
		data = u.embedded(data)
	}
	return u.plain(data)
}

// plain replaces the known secrets that data shows as it is.
func (u *unpacker) plain(data []byte) []byte {
	return untilStable(data, func(data []byte) []byte {
		found, encoded := u.findKnown(data)
		if len(found) == 0 {
			return splice.Apply(data, findInBase64(data, encoded, u.plain))
		}
		found = disjoint(found)
		for i, e := range found {
			filler := Marker + strings.Repeat(".", e.End-e.Start)
			if isUTF16 := data[e.Start+1] == 0; isUTF16 {
				filler = inUTF16(filler)
			}
			found[i].With = filler[:e.End-e.Start]
		}
		return splice.Apply(data, found)
	})
}

// unpack reads r, and returns what it gave both with and without its secrets. Data that is
// cut short or damaged is read as far as it goes, as anybody else could.
func (u *unpacker) unpack(r io.Reader) (content, clean []byte) {
	content, err := httpbody.Read(r, -1, u.allowance)
	u.allowance -= int64(len(content))
	u.failIf(errors.Is(err, httpbody.ErrTooLarge))
	return content, u.clean(content)
}

// repack returns compressed data without its secrets. pack is nil for a format that can
// only be read.
func (u *unpacker) repack(data []byte, open func(io.Reader) (io.Reader, error), pack func([]byte) []byte) []byte {
	r, err := open(bytes.NewReader(data))
	if err != nil {
		return data
	}
	content, clean := u.unpack(r)
	switch {
	case bytes.Equal(content, clean):
		return data
	case pack == nil:
		u.failed = true
		return data
	}
	return pack(clean)
}

func openGzip(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) }

func openZlib(r io.Reader) (io.Reader, error) { return zlib.NewReader(r) }

func openZstd(r io.Reader) (io.Reader, error) {
	return zstd.NewReader(r, zstd.WithDecoderConcurrency(1)) // with one, it starts nothing that needs closing
}

func packZstd(data []byte) []byte {
	w, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1)) // the option is valid
	return w.EncodeAll(data, nil)
}

// zip returns an archive without its secrets. The members that have none are copied as they are.
func (u *unpacker) zip(data []byte) []byte {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return data
	}
	changed := map[*zip.File][]byte{}
	for _, member := range archive.File {
		if r, err := member.Open(); err == nil { // else it is encrypted, or packed in a way that is hardly in use
			if content, clean := u.unpack(r); !bytes.Equal(content, clean) {
				changed[member] = clean
			}
		}
	}
	if len(changed) == 0 {
		return data
	}
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	err = w.SetComment(archive.Comment)
	for _, member := range archive.File {
		if clean, ok := changed[member]; ok {
			err = errors.Join(err, writeMember(w, member.FileHeader, clean))
		} else {
			err = errors.Join(err, w.Copy(member))
		}
	}
	u.failIf(errors.Join(err, w.Close()) != nil)
	return out.Bytes()
}

func writeMember(w *zip.Writer, header zip.FileHeader, content []byte) error {
	header.Extra = nil // the writer adds its own
	member, err := w.CreateHeader(&header)
	if err == nil {
		_, err = member.Write(content)
	}
	return err
}

const tarMagicAt = 257

// tar returns an archive without the secrets in its members, which may be packed in turn.
func (u *unpacker) tar(data []byte) []byte {
	u.allowance += int64(len(data)) // its members are no more than itself
	var out bytes.Buffer
	r, w := tar.NewReader(bytes.NewReader(data)), tar.NewWriter(&out)
	var changed bool
	var writeErr error
	for {
		header, err := r.Next()
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			break
		}
		content, clean := u.unpack(r)
		changed = changed || !bytes.Equal(content, clean) && !bytes.Equal(u.plain(content), clean)
		header.Size = int64(len(clean))
		writeErr = errors.Join(writeErr, w.WriteHeader(header))
		_, _ = w.Write(clean) // Close reports a failure
	}
	if !changed {
		return data // what needs no unpacking is replaced where it stands
	}
	u.failIf(errors.Join(writeErr, w.Close()) != nil)
	return out.Bytes()
}

// embedded cleans the compressed streams inside other data, such as a PDF file's or a
// protobuf message's. Offsets may point past them, so each must keep its length.
func (u *unpacker) embedded(data []byte) []byte {
	var edits []splice.Edit
	// find cleans each stream that starts lead bytes after the start of a sign.
	find := func(sign string, lead int, open func(io.Reader) (io.Reader, error), pack func(data []byte, size int) []byte) {
		for at := range occurrences(data, sign) {
			source := bytes.NewReader(data[at+lead:])
			r, err := open(source)
			if err != nil || u.failed {
				continue
			}
			if content, clean := u.unpack(r); !bytes.Equal(content, clean) {
				end := len(data) - source.Len()
				packed := pack(clean, end-at-lead)
				u.failIf(len(packed) != end-at-lead)
				edits = append(edits, splice.Edit{Start: at + lead, End: end, With: string(packed)})
			}
		}
	}
	find(gzipMagic, 0, openGzipMember, gzipToSize)
	if bytes.HasPrefix(data, []byte(pdfMagic)) {
		for _, sign := range []string{"stream\n", "stream\r\n"} {
			find(sign, len(sign), openZlib, zlibToSize)
		}
	}
	return splice.Apply(data, disjoint(edits))
}

func openGzipMember(r io.Reader) (io.Reader, error) {
	member, err := gzip.NewReader(r)
	if err == nil {
		member.Multistream(false)
	}
	return member, err
}

// gzipToSize compresses data into size bytes, if it fits. A comment fills the rest.
func gzipToSize(data []byte, size int) []byte {
	pack := func(comment string) []byte {
		var out bytes.Buffer
		w, _ := gzip.NewWriterLevel(&out, gzip.BestCompression) // the level is valid, and writes to a buffer cannot fail
		w.Comment = comment
		_, _ = w.Write(data)
		_ = w.Close()
		return out.Bytes()
	}
	packed := pack("")
	if room := size - len(packed) - 1; room > 0 { // a comment ends with a zero
		return pack(strings.Repeat(" ", room))
	}
	return packed
}

// zlibToSize is like [gzipToSize] for a PDF file, whose readers pass over spaces after a stream.
func zlibToSize(data []byte, size int) []byte {
	var out bytes.Buffer
	w, _ := zlib.NewWriterLevel(&out, zlib.BestCompression) // the level is valid, and writes to a buffer cannot fail
	_, _ = w.Write(data)
	_ = w.Close()
	return append(out.Bytes(), strings.Repeat(" ", max(0, size-out.Len()))...)
}
