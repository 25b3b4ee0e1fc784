package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/scrub"
	"github.com/retake/retake/internal/storage/transcript"
)

// Parsing YAML is most of the cost of a replay, and an agent's request is most of its
// file. So a file of one exchange ends with a comment that holds a checksum of the
// request's address and of the file up to its reply. If the checksum is right, the request
// is still the one that was written for that address, and only the reply needs parsing.
// After an edit to the request it is wrong, and the whole file is read.

// The lines at which a file, its reply and its checksum start. Nothing inside a request
// or a reply is indented so little.
const versionLine, responseLine, checksumPrefix = "version: 2\n", "\n  response:\n", "# seal: "

// checksumFor returns the last line of a file whose text up to its reply is head, in parts.
func checksumFor(address match.Address, head ...[]byte) []byte {
	sum := sha256.New()
	sum.Write(address.Content[:])
	sum.Write(address.Headers[:])
	for _, part := range head {
		sum.Write(part)
	}
	return []byte(checksumPrefix + hex.EncodeToString(sum.Sum(nil)[:16]) + "\n")
}

// addressDecides reports whether every request with r's address gets its reply unchanged.
// That is not so if the reply may repeat an id or a credential of the request, or if
// its cookies or its session's name must be compared.
func addressDecides(r exchange.Request) bool {
	return r.Strict && r.Header["Cookie"] == nil && !match.NamesSession(r) && !transcript.MentionsRPC(r.Body) && !scrub.HoldsStandIn(r.Body) && !strings.Contains(r.URL, scrub.Marker)
}

// A checkedFile is the text of a file that ends with a checksum, which may or may not hold.
type checkedFile struct{ head, reply, checksum []byte }

// divide reports false for a file with no checksum, or one that an edit has laid out
// in another way.
func divide(file []byte) (checkedFile, bool) {
	if bytes.HasSuffix(file, []byte("\r\n")) { // git has changed its line ends
		if file = bytes.ReplaceAll(file, []byte("\r\n"), []byte("\n")); bytes.ContainsRune(file, '\r') {
			return checkedFile{}, false // it might now join with a line end
		}
	}
	head, rest, _ := bytes.Cut(file, []byte(responseLine))
	last := bytes.LastIndexByte(bytes.TrimSuffix(rest, []byte("\n")), '\n') + 1
	s := checkedFile{head, rest[:last], rest[last:]}
	first, indented := bytes.CutPrefix(s.reply, []byte("    "))
	opensWithKey := indented && len(first) > 0 && isAlnum(rune(first[0]))
	return s, opensWithKey && bytes.HasPrefix(head, []byte(versionLine)) && bytes.HasPrefix(s.checksum, []byte(checksumPrefix))
}

// parseReply parses the reply of a [checkedFile]. It reports false if an edit has
// damaged it or put anything after it, which is indented less.
func parseReply(text []byte) (exchange.Response, bool) {
	stored, body, isPlain := readPlainReply(text)
	if !isPlain {
		stored = storedResponse{}
		if yaml.Load(text, &stored) != nil {
			return exchange.Response{}, false
		}
		body = []byte(stored.Body)
	}
	res, err := stored.response(body)
	return res, err == nil
}

// withChecked calls use with the file of a scope that has an address, if its checksum and
// its pieces prove that. The text is valid only during the call. It returns what use does.
func (f *Folder) withChecked(dir string, address match.Address, use func(name string, file *os.File, text checkedFile) bool) bool {
	content, headers := digestsOf(address)
	names := f.listing(dir).byContent[content]
	i := slices.IndexFunc(names, func(name string) bool { return strings.HasSuffix(name, headers+"-"+content+".yaml") })
	if i < 0 {
		return false
	}
	isUsed := false
	err := withContent(f.Path(names[i]), func(file *os.File, content []byte) {
		text, ok := divide(content)
		isUsed = ok && bytes.Equal(text.checksum, checksumFor(address, text.head)) && f.pieces.areSound(f.Path(dir), text.head) && use(names[i], file, text)
	})
	return err == nil && isUsed
}

// Quick returns the only reply to a request, if the file with its address has a checksum
// that proves that. Otherwise [Folder.Candidates] must be asked.
func (f *Folder) Quick(scope string, live *match.Request, address match.Address) (e Entry, ok bool) {
	ok = f.withChecked(f.ScopeDir(scope), address, func(name string, _ *os.File, text checkedFile) bool {
		res, ok := parseReply(text.reply)
		e = Entry{Exchange: exchange.Exchange{Request: live.Request, Response: res}, File: name, Count: 1}
		return ok
	})
	return e, ok
}

// proven is like [Folder.Quick] for a request that is being recorded again. It reads all of
// the recording but the request's body, which is the live one's.
func (f *Folder) proven(dir string, live *match.Request, address match.Address) (r Recording, ok bool) {
	if content, _ := digestsOf(address); len(f.listing(dir).byContent[content]) != 1 {
		return Recording{}, false
	}
	ok = f.withChecked(dir, address, func(name string, file *os.File, text checkedFile) bool {
		info, statErr := file.Stat()
		doc, err := parse(slices.Concat(text.head, []byte(responseLine), text.reply))
		if statErr != nil || err != nil || len(doc.Interactions) != 1 {
			return false
		}
		e, err := doc.Interactions[0].exchange()
		e.Request.Body = live.Body
		r = Recording{Entry{Exchange: e, File: name, Count: 1, Scope: doc.Scope, command: doc.Command, info: info, proven: true}, live}
		return err == nil
	})
	return r, ok
}
