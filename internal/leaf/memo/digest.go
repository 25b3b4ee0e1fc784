package memo

import "hash/maphash"

// A Digest stands for some text as a key, within one process. It is much faster to make than
// a cryptographic hash. Its seeds are random, so no text can be made to collide with another.
type Digest [2]uint64

var seeds = [len(Digest{})]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

// DigestOf returns the digest of a text under a name.
func DigestOf[Text string | []byte](name, text Text) (d Digest) {
	for i, seed := range seeds {
		d[i] = maphash.Comparable(seed, [2]uint64{hash(seed, name), hash(seed, text)})
	}
	return d
}

func hash[Text string | []byte](seed maphash.Seed, text Text) uint64 {
	if s, ok := any(text).(string); ok {
		return maphash.String(seed, s)
	}
	return maphash.Bytes(seed, []byte(text))
}

// With returns the digest of a set with one more text in it. Their order does not count.
func (d Digest) With(other Digest) Digest { return Digest{d[0] + other[0], d[1] + other[1]} }
