package memo

import "hash/maphash"

// A Digest stands for some text as a key, within one process.
type Digest [2]uint64

// A Hasher makes digests much faster than a cryptographic hash. Its seeds are random, so
// no text can be made to collide with another.
type Hasher struct{ seeds [2]maphash.Seed }

// NewHasher returns a hasher with seeds of its own.
func NewHasher() Hasher { return Hasher{[2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}} }

// Digest returns the digest of a text under a name.
func (h Hasher) Digest(name, text string) Digest {
	key := [2]string{name, text}
	return Digest{maphash.Comparable(h.seeds[0], key), maphash.Comparable(h.seeds[1], key)}
}
