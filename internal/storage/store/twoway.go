package store

import (
	"hash/maphash"
	"slices"

	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/scrub"
	"github.com/retake/retake/internal/storage/transcript"
)

// clientsPart returns a hash of the client's messages in the recording of a two-way
// session. It is 0 if there are none, as in any other reply.
func clientsPart(r exchange.Response) uint64 {
	if !transcript.Is(r.ContentType()) {
		return 0
	}
	lines := transcript.ClientLines(r.Body)
	if len(lines) == 0 {
		return 0
	}
	return maphash.Bytes(hashSeed, scrub.BareBytes(lines))
}

// withoutOthersSessions drops the files in which another command has recorded other sessions
// than a draft's. Two programs' sessions with one server have equal handshakes, and the one
// must not replace the other.
func (t *Take) withoutOthersSessions(d *draft, found []Recording) []Recording {
	isOthers := map[string]bool{}
	for _, r := range found {
		said := clientsPart(r.Response)
		_, isSeen := isOthers[r.File]
		isOthers[r.File] = (isOthers[r.File] || !isSeen) && said != 0 && said != d.said && t.Command != "" && r.command != t.Command
	}
	return slices.DeleteFunc(slices.Clone(found), func(r Recording) bool { return isOthers[r.File] })
}

// Command returns a digest of the command line that recorded the entry, or "".
func (e Entry) Command() string { return e.command }
