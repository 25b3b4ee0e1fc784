package cassettes

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/retake/retake/internal/jsonrpc"
)

// Parsing YAML is most of the cost of a replay, and an agent's request is most of
// its file. So a file of one exchange ends with a seal: a comment that holds a digest
// of the request's key and of all before it. A seal that holds proves that the file
// is as it was written for that very key, and only its reply needs parsing. After any
// edit the seal fails, and the whole file is read.

const sealPrefix = "# seal: "

// The lines at which the two parts of an exchange start. Nothing inside a part is
// indented so little.
const requestLine, responseLine = "\n  request:\n", "\n  response:\n"

func sealFor(content []byte, key Key) []byte {
	sum := sha256.New()
	sum.Write(key[:])
	sum.Write(content)
	return []byte(sealPrefix + hex.EncodeToString(sum.Sum(nil)[:16]) + "\n")
}

// marshalSealed is [marshal] for the exchanges of one request, whose key is given.
func marshalSealed(exchanges []Exchange, key Key) ([]byte, error) {
	content, err := marshal(exchanges)
	// The reply to a JSON-RPC call is made out to the ids of its stored request.
	if err != nil || len(exchanges) != 1 || jsonrpc.Mentions(exchanges[0].Request.Body) {
		return content, err
	}
	return append(content, sealFor(content, key)...), nil
}

// unseal returns the exchange in a file that is sealed for key, with r standing for
// its request. It reports false for any other file.
func unseal(file []byte, r Request, key Key) (Exchange, bool) {
	if bytes.HasSuffix(file, []byte("\r\n")) { // git has changed its line ends
		file = bytes.ReplaceAll(file, []byte("\r\n"), []byte("\n"))
	}
	end := bytes.LastIndexByte(bytes.TrimSuffix(file, []byte("\n")), '\n') + 1
	content, seal := file[:end], file[end:]
	if !bytes.HasPrefix(seal, []byte(sealPrefix)) || !bytes.Equal(seal, sealFor(content, key)) {
		return Exchange{}, false
	}
	from, to := bytes.Index(content, []byte(requestLine)), bytes.Index(content, []byte(responseLine))
	if from < 0 || to < from {
		return Exchange{}, false
	}
	doc, err := parse(slices.Concat(content[:from], content[to:]))
	if err != nil || len(doc.Interactions) != 1 {
		return Exchange{}, false
	}
	res, err := doc.Interactions[0].Response.response()
	return Exchange{Request: r, Response: res, At: doc.Interactions[0].At}, err == nil
}
