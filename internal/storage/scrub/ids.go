package scrub

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Under a name such as "key" stands the id of a record as often as a credential. So such a
// value is hidden like any secret, but its stand-in is that of an id. Any credential matches
// another, and an id matches only itself.

// recordKinds are the words that make a key or a cookie say which record is meant.
const recordKinds wordSet = " tenant customer user org organization workspace team company store shop cart basket order invoice" +
	" item record entity resource document doc file bucket s3 product job task thread conversation "

// idShape matches the ways in which records are named, and keys mostly are not.
var idShape = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(strings.Join([]string{
		`[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}`, // a UUID, anywhere
		`^0[0-9A-HJKMNP-TV-Z]{25}$`,                               // a ULID
		`^(?:[0-9a-f]{24}|[0-9a-f]{40}|[0-9a-f]{64})$`,            // an ObjectId, or a digest of content
		`^(?:[a-z_-]{3,}|[A-Z_]{3,})[/#:]`,                        // uploads/… and USER#…
		`\.[a-z][a-z0-9]{1,3}$`,                                   // a file's name
		`^(?i:acct|cus|evt|img|inv|msg|obj|ord|rec|sub|txn|usr|` + strings.Join(strings.Fields(string(recordKinds)), "|") + `)[_-]`,
	}, "|"))
})

// mayBeID reports whether a secret under that name may as well say which record is meant.
func (s *Scrubber) mayBeID(name, value []byte, at place) bool {
	if levelOf(name) != possible || s.isListed(name) {
		return false
	}
	words := splitName(string(name))
	if last := words[len(words)-1]; last != "key" && last != "keys" || slices.ContainsFunc(words, wordSet(" auth pass token ").has) {
		return false
	}
	// Services take their keys in queries and headers.
	isPlaceForKeys := at == inHeader || at == inQuery
	return !isPlaceForKeys || idShape().Match(value) || slices.ContainsFunc(words, recordKinds.has)
}

// isIDCookie reports whether a cookie with a machine-made value says which record is meant,
// as cart=UUID does. One that is named after a person may as well be that person's session.
func isIDCookie(name, value string) bool {
	words := splitName(name)
	if isSessionCookie(name) || !slices.ContainsFunc(words, recordKinds.has) || !MachineMade([]byte(value)) {
		return false
	}
	last := words[len(words)-1]
	isSurelyRecord := last == "id" || recordKinds.has(last) && last != "user" && last != "customer"
	return idShape().MatchString(value) || isSurelyRecord && findPublished([]byte(value)) == nil
}

// learnAs is like learn. With mayBeID, a value that is not known yet gets the stand-in of an id.
func (k *knowledge) learnAs(mayBeID bool, value, why string) *secret {
	k.secretOf(value, why, mayBeID)
	return k.learn(value, why)
}

// IsID reports whether text is the stand-in of an id, and nothing else.
func IsID(text string) bool { return strings.HasSuffix(text, idSuffix) && IsStandIn(text) }

// TakesAnyValue reports whether recorded is the stand-in of a credential in a field that
// surely holds one. Older versions wrote the bare [Marker] only in such fields.
func TakesAnyValue(field, recorded string) bool {
	if IsID(recorded) {
		return levelOf([]byte(field)) >= credential
	}
	return IsStandIn(recorded) && (recorded == Marker || IsCredentialParameter(field))
}
