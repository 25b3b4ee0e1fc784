package cassettes

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"sync"
	"syscall"

	"go.yaml.in/yaml/v4"

	"github.com/retake/retake/internal/jsonrpc"
)

// Parsing YAML is most of the cost of a replay, and an agent's request is most of
// its file. So a file of one exchange ends with a seal: a comment that holds a digest
// of the request's key and of the file up to its reply. A seal that holds proves that
// the request is as it was written for that very key, and only the reply needs
// parsing. After an edit to the request the seal fails, and the whole file is read.

const sealPrefix = "# seal: "

// The lines at which a file and its reply start. Nothing inside the request is
// indented so little.
const versionLine, responseLine = "version: 2\n", "\n  response:\n"

// sealFor returns the seal of a file, and where its reply starts.
func sealFor(content []byte, key Key) (seal []byte, reply int) {
	reply = max(0, bytes.Index(content, []byte(responseLine)))
	sum := sha256.New()
	sum.Write(key[:])
	sum.Write(content[:reply])
	return []byte(sealPrefix + hex.EncodeToString(sum.Sum(nil)[:16]) + "\n"), reply
}

// marshalSealed is [marshal] for the exchanges of one request, whose key is given.
func marshalSealed(exchanges []Exchange, key Key) ([]byte, error) {
	content, err := marshal(exchanges)
	// The reply to a JSON-RPC call is made out to the ids of its stored request.
	if err != nil || len(exchanges) != 1 || jsonrpc.Mentions(exchanges[0].Request.Body) {
		return content, err
	}
	seal, _ := sealFor(content, key)
	return append(content, seal...), nil
}

// buffers holds the *bytes.Buffer values that sealed files are read into.
var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// readSealed returns the reply in a file that is sealed for key. It reports false
// for any other file, and for one that cannot be read.
func readSealed(path string, key Key) (Response, bool) {
	// O_NONBLOCK means nothing to a file on disk, and saves four system calls.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return Response{}, false
	}
	defer f.Close()
	buf := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(buf)
	buf.Reset()
	if _, err := buf.ReadFrom(f); err != nil {
		return Response{}, false
	}
	return unseal(buf.Bytes(), key)
}

func unseal(file []byte, key Key) (Response, bool) {
	if bytes.HasSuffix(file, []byte("\r\n")) { // git has changed its line ends
		file = bytes.ReplaceAll(file, []byte("\r\n"), []byte("\n"))
	}
	seal, reply := sealFor(file, key)
	file, sealed := bytes.CutSuffix(file, seal)
	if !sealed || reply == 0 || !bytes.HasPrefix(file, []byte(versionLine)) {
		return Response{}, false
	}
	// Whatever an edit has put after the reply is indented less, and so is an error here.
	var stored storedResponse
	if yaml.Load(file[reply+len(responseLine):], &stored) != nil {
		return Response{}, false
	}
	res, err := stored.response()
	return res, err == nil
}
