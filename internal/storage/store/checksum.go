package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"syscall"

	"go.yaml.in/yaml/v4"

	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
)

// Parsing YAML is most of the cost of a replay, and an agent's request is most of its
// file. So a file of one exchange ends with a comment that holds a checksum of the
// request's key and of the file up to its reply. If the checksum is right, the request
// is still the one that was written for that key, and only the reply needs parsing.
// After an edit to the request it is wrong, and the whole file is read.

// The lines at which a file, its reply and its checksum start. Nothing inside a request
// or a reply is indented so little.
const versionLine, responseLine, checksumPrefix = "version: 2\n", "\n  response:\n", "# seal: "

// checksumFor returns the last line of a file whose text up to its reply is head.
func checksumFor(head []byte, key match.Key) []byte {
	sum := sha256.New()
	sum.Write(key[:])
	sum.Write(head)
	return []byte(checksumPrefix + hex.EncodeToString(sum.Sum(nil)[:16]) + "\n")
}

// marshalChecked is [marshal] for the exchanges of one request, whose key is given.
func marshalChecked(exchanges []exchange.Exchange, key match.Key) ([]byte, error) {
	content, err := marshal(exchanges)
	// The reply to a JSON-RPC call is made out to the ids of its stored request.
	if err != nil || len(exchanges) != 1 || match.MentionsJSONRPC(exchanges[0].Request.Body) {
		return content, err
	}
	head, _, _ := bytes.Cut(content, []byte(responseLine))
	return append(content, checksumFor(head, key)...), nil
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
	var stored storedResponse
	if yaml.Load(text, &stored) != nil {
		return exchange.Response{}, false
	}
	res, err := stored.response()
	return res, err == nil
}

// readChecked returns the reply in a file that has the checksum for key. It reports false
// for any other file, and for one that cannot be read.
func (f *Folder) readChecked(name string, key match.Key) (exchange.Response, bool) {
	path := f.Path(name)
	// O_NONBLOCK means nothing to a file on disk, and saves four system calls.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return exchange.Response{}, false
	}
	defer file.Close()
	buf := borrowBuffer()
	defer buffers.Put(buf)
	if _, err := buf.ReadFrom(file); err != nil {
		return exchange.Response{}, false
	}
	s, ok := divide(buf.Bytes())
	if !ok || !bytes.Equal(s.checksum, checksumFor(s.head, key)) {
		return exchange.Response{}, false
	}
	return parseReply(s.reply)
}
