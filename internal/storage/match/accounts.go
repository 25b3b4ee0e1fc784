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
func HideAccounts(text []byte) []byte { return rewrite.Text(accountRules{}, text) }

type accountRules struct{}

func (accountRules) Text([]byte) []splice.Edit { return nil }

func (accountRules) Literal(l *rewrite.Literal) ([]byte, bool) {
	holdsHeaders := func(name []byte) bool { return bytes.HasSuffix(bytes.ToLower(name), []byte("headers")) }
	if slices.ContainsFunc(l.Path, holdsHeaders) && (namesAccount(l.Name()) || namesAccount(l.Previous)) {
		return []byte(scrub.Marker), true
	}
	return nil, false
}

// httpOnly holds names that only HTTP uses. An error's "headers" may also be those of a table's
// columns, such as billing-account-id, and those must replay as they were.
var httpOnly = headers(accounts + `x-*`)

func namesAccount(name []byte) bool {
	return accountHeaders.has(string(name)) && httpOnly.has(string(name))
}
