package match

import (
	"bytes"
	"slices"

	"github.com/retake/retake/internal/leaf/splice"
	"github.com/retake/retake/internal/storage/rewrite"
	"github.com/retake/retake/internal/storage/scrub"
)

// HideAccounts returns a JSON text with the ids of accounts hidden in the headers that it holds,
// as they are in a recorded reply. An HTTP client's error carries the headers of its reply.
func HideAccounts(text []byte) []byte { return rewrite.Text(&accountRules{}, text) }

type accountRules struct {
	outerArrays int // how many arrays stand around the latest member that holds headers
}

func (*accountRules) Text([]byte) []splice.Edit { return nil }

func (r *accountRules) Literal(l *rewrite.Literal) ([]byte, bool) {
	if len(l.Path) == 0 && holdsHeaders(l.Text) {
		r.outerArrays = l.Arrays
	}
	// A value follows its name in a list of pairs, and in Node's rawHeaders. In any other
	// list, such as one of missing headers, what follows a name is another name.
	inPair := l.Arrays > r.outerArrays+1 || string(l.Name()) == "rawHeaders"
	if slices.ContainsFunc(l.Path, holdsHeaders) && (namesAccount(l.Name()) || inPair && namesAccount(l.Previous)) {
		return []byte(scrub.Marker), true
	}
	return nil, false
}

func holdsHeaders(name []byte) bool { return bytes.HasSuffix(bytes.ToLower(name), []byte("headers")) }

// httpOnly holds names that only HTTP uses. An error's "headers" may also be those of a table's
// columns, such as billing-account-id, and those must replay as they were.
var httpOnly = headers(accounts + `x-*`)

func namesAccount(name []byte) bool {
	return accountHeaders.has(string(name)) && httpOnly.has(string(name))
}
