package cassettes

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"syscall"

	"go.yaml.in/yaml/v4"

	"github.com/retake/retake/internal/jsonrpc"
)

// Parsing YAML is most of the cost of a replay, and an agent's request is most of
// its file. So a file of one exchange ends with a seal: a comment that holds a digest
// of the request's key and of the file up to its reply. A seal that holds proves that
// the request is as it was written for that very key, and only the reply needs
// parsing. After an edit to the request the seal fails, and the whole file is read.

// The lines at which a file, its reply and its seal start. Nothing inside a request
// or a reply is indented so little.
const versionLine, responseLine, sealPrefix = "version: 2\n", "\n  response:\n", "# seal: "

// sealFor returns the last line of a file whose text up to its reply is head.
func sealFor(head []byte, key Key) []byte {
	sum := sha256.New()
	sum.Write(key[:])
	sum.Write(head)
	return []byte(sealPrefix + hex.EncodeToString(sum.Sum(nil)[:16]) + "\n")
}

// marshalSealed is [marshal] for the exchanges of one request, whose key is given.
func marshalSealed(exchanges []Exchange, key Key) ([]byte, error) {
	content, err := marshal(exchanges)
	// The reply to a JSON-RPC call is made out to the ids of its stored request.
	if err != nil || len(exchanges) != 1 || jsonrpc.Mentions(exchanges[0].Request.Body) {
		return content, err
	}
	head, _, _ := bytes.Cut(content, []byte(responseLine))
	return append(content, sealFor(head, key)...), nil
}

// A sealedFile is the text of a file that ends with a seal, which may or may not hold.
type sealedFile struct{ head, reply, seal []byte }

// divide reports false for a file with no seal, or one that an edit has laid out
// in another way.
func divide(file []byte) (sealedFile, bool) {
	if bytes.HasSuffix(file, []byte("\r\n")) { // git has changed its line ends
		if file = bytes.ReplaceAll(file, []byte("\r\n"), []byte("\n")); bytes.ContainsRune(file, '\r') {
			return sealedFile{}, false // it might now join with a line end
		}
	}
	head, rest, _ := bytes.Cut(file, []byte(responseLine))
	last := bytes.LastIndexByte(bytes.TrimSuffix(rest, []byte("\n")), '\n') + 1
	s := sealedFile{head, rest[:last], rest[last:]}
	first, indented := bytes.CutPrefix(s.reply, []byte("    "))
	opensWithKey := indented && len(first) > 0 && isAlnum(rune(first[0]))
	return s, opensWithKey && bytes.HasPrefix(head, []byte(versionLine)) && bytes.HasPrefix(s.seal, []byte(sealPrefix))
}

// parseReply parses the reply of a [sealedFile]. It reports false if an edit has
// damaged it or put anything after it, which is indented less, and if its body
// decodes to more than limit bytes.
func parseReply(text []byte, limit int64) (Response, bool) {
	var stored storedResponse
	if yaml.Load(text, &stored) != nil {
		return Response{}, false
	}
	res, err := stored.response(limit)
	return res, err == nil
}

// readSealed returns the reply in a file that is sealed for key. It reports false
// for any other file, and for one that cannot be read.
func (f *Folder) readSealed(name string, key Key) (Response, bool) {
	path := f.Path(name)
	// O_NONBLOCK means nothing to a file on disk, and saves four system calls.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return Response{}, false
	}
	defer file.Close()
	buf := borrowBuffer()
	defer buffers.Put(buf)
	if _, err := buf.ReadFrom(file); err != nil {
		return Response{}, false
	}
	s, ok := divide(buf.Bytes())
	if !ok || !bytes.Equal(s.seal, sealFor(s.head, key)) {
		return Response{}, false
	}
	return f.ahead.parse(path, s.reply)
}
