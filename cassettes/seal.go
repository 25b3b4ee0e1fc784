package cassettes

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"

	"github.com/retake/retake/internal/jsonrpc"
)

// Parsing YAML is most of the cost of a replay, and an agent's request is most of
// its file. So a file of one exchange ends with a seal: a comment that holds a digest
// of the request's key and of the file up to its reply. A seal that holds proves that
// the request is as it was written for that very key, and only the reply needs
// parsing. After an edit to the request the seal fails, and the whole file is read.

const sealPrefix = "# seal: "

// The lines at which the two parts of an exchange start. Nothing inside a part is
// indented so little.
const requestLine, responseLine = "\n  request:\n", "\n  response:\n"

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

// unseal returns the exchange in a file that is sealed for key, with r standing for
// its request. It reports false for any other file. It may overwrite file.
func unseal(file []byte, r Request, key Key) (Exchange, bool) {
	if bytes.HasSuffix(file, []byte("\r\n")) { // git has changed its line ends
		file = bytes.ReplaceAll(file, []byte("\r\n"), []byte("\n"))
	}
	seal, reply := sealFor(file, key)
	request := bytes.Index(file[:reply], []byte(requestLine))
	if request < 0 || !bytes.HasSuffix(file, seal) {
		return Exchange{}, false
	}
	// What comes before the request moves up to the reply, which may be long.
	rest := file[reply-request:]
	copy(rest, file[:request])
	doc, err := parse(rest)
	if err != nil || len(doc.Interactions) != 1 || doc.Interactions[0].Request.URL != "" {
		return Exchange{}, false
	}
	res, err := doc.Interactions[0].Response.response()
	return Exchange{Request: r, Response: res, At: doc.Interactions[0].At}, err == nil
}
