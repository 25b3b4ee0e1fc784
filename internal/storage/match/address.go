package match

import (
	"crypto/sha256"
	"hash"
	"net/url"
	"strconv"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/storage/scrub"
)

// A Key is a digest of a request or a reply.
type Key [sha256.Size]byte

// keyOf returns the key of a body with some labels, such as a method and a URL.
func keyOf(body []byte, labels ...string) Key {
	sum := sha256.New()
	sum.Write(joinLabels(labels...))
	sum.Write(body)
	return Key(sum.Sum(nil))
}

// joinLabels puts each label's length before it, so that no two lists give the same text.
func joinLabels(labels ...string) []byte {
	const usualLength = 256
	text := make([]byte, 0, usualLength)
	for _, label := range labels {
		text = append(append(strconv.AppendInt(text, int64(len(label)), 10), ':'), label...)
	}
	return text
}

// An Address is equal for requests that are equal in all that counts but the values of
// their credentials. No rule changes it, so it can name a file.
type Address struct {
	// Content covers the method, the URL and the body.
	Content Key
	// Headers covers the headers that count, and how many credentials there are.
	Headers Key
}

// Address returns the request's address.
func (r *Request) Address() Address { return r.address() }

func (r *Request) findAddress() Address {
	// Files are named by Content, so its labels must stay as they are.
	byRange := url.Values{}
	if r.headers["Range"] != nil {
		byRange["Range"] = r.headers["Range"]
	}
	return Address{
		Content: r.policy.parts.keyOf(r.segments, "", r.Method, scrub.Bare(r.endpoint), scrub.Bare(r.query.Encode()), byRange.Encode(), string(r.kind)),
		Headers: keyOf(nil, scrub.Bare(r.headers.Encode()), strconv.Itoa(r.credentials), strconv.FormatBool(r.Strict)),
	}
}

// A hashedStart is a hash that has taken in the start of a body. It is never written to again.
type hashedStart struct{ sum hash.Hash }

// resume returns a copy of the hash to go on with. A nil start has taken in nothing.
func (h *hashedStart) resume() hash.Hash {
	if h == nil {
		return sha256.New()
	}
	clone, _ := h.sum.(hash.Cloner).Clone() // SHA-256 always can
	return clone
}

// A continuation is a start of a body, some short text, and then a long segment. A message that
// requests repeat has one spelling in memory, so the segment is known by its place.
type continuation struct {
	start  *hashedStart
	short  string
	long   *byte
	length int
}

// keyOf is like the function of that name, for a body without what its stand-ins say of their
// secrets. It hashes once the start that the requests of a conversation share.
func (m *partMemo) keyOf(body jsonval.Segments, labels ...string) Key {
	const longSegment = 256
	const manySegments = 16 // with fewer, the body is no long conversation
	var start *hashedStart
	short := joinLabels(labels...)
	for _, segment := range body { // no stand-in lies across two
		if len(segment) < longSegment {
			short = append(short, scrub.BareBytes(segment)...)
			continue
		}
		extend := func() (*hashedStart, int) {
			sum := start.resume()
			sum.Write(short)
			sum.Write(scrub.BareBytes(segment))
			return &hashedStart{sum}, len(short) + len(segment)
		}
		if len(body) >= manySegments {
			start = m.starts.Get(continuation{start, string(short), &segment[0], len(segment)}, extend)
		} else {
			start, _ = extend()
		}
		short = short[:0]
	}
	sum := start.resume()
	sum.Write(short)
	return Key(sum.Sum(nil))
}
