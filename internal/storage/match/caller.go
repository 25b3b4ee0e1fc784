package match

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"github.com/retake/retake/internal/leaf/jsondiff"
	"github.com/retake/retake/internal/leaf/random"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/scrub"
)

// Most headers that describe the client or the moment change from run to run, so they do not
// count. But some may also say who is calling, and then a server's replies differ by them.

var (
	// sessionHeaders hold an id that is mostly fresh, and sometimes a name: X-Session-Id: alice.
	sessionHeaders = headers(`*session-id *session_id *sessionid thread-id`)
	// operationHeaders are the other way round. They do not count only if they look random.
	operationHeaders = headers(`*transaction-id *transactionid *txn-id *tx-id *operation-id *execution-id *call-id *flow-id *interaction-id`)
	// clientHeaders name a program or an account, perhaps with a version.
	clientHeaders = headers(`user-agent origin referer http-referer x-title x-app originator x-client-name *client-platform`)
	otherCallers  = headers(accounts + `x-goog-user-project x-forwarded-for x-forwarded-user x-forwarded-email forwarded *idempotency* *idempotence*`)
)

// callerOf returns a short digest of each header that does not count, but may tell a
// request from an equal one.
func (p *Policy) callerOf(header http.Header) (marks []string) {
	const markLength = 6
	for name, values := range header {
		isClient := clientHeaders.has(name)
		mayTell := isClient || sessionHeaders.has(name) || operationHeaders.has(name) || otherCallers.has(name)
		if !mayTell || !p.isIncidental(http.CanonicalHeaderKey(name), values) {
			continue
		}
		value := strings.Join(values, ",")
		if isClient { // versions and ports are other in the next run
			value = strings.Join(strings.FieldsFunc(value, unicode.IsDigit), "")
		}
		marks = append(marks, scrub.Digest(strings.ToLower(name) + ": " + value)[:markLength])
	}
	slices.Sort(marks)
	return marks
}

// SharedCaller counts the marks of its caller that a recorded request shares with a live
// one. Of equal requests that one run made, that with the most is the live one's own.
func SharedCaller(recorded, live exchange.Request) (n int) {
	for _, mark := range recorded.Caller {
		if slices.Contains(live.Caller, mark) {
			n++
		}
	}
	return n
}

// namesSession reports whether a header gives a session a name that a person may have chosen.
func namesSession(name string, values []string) bool {
	return len(values) == 1 && sessionHeaders.has(name) && mayBeChosen([]byte(values[0]))
}

func mayBeChosen(value []byte) bool {
	return !random.Looks(value) && !scrub.MachineMade(value) && !scrub.HoldsStandIn(value) && random.Odds(value) < chosenOdds
}

// chosenOdds are the [random.Odds] under which a short text is likelier a name than an id.
const chosenOdds = 8

var unixTime = pattern(`\d{10}`)

// withoutFreshThread returns the header of a request to a model without the ids that Mastra gives
// its thread and its user, if those are made anew in each run. To another service they may say
// what is asked for, but a model is sent the whole conversation.
func withoutFreshThread(header http.Header) http.Header {
	for _, name := range []string{"X-Thread-Id", "X-Resource-Id"} {
		if value := header.Get(name); value != "" && (!mayBeChosen([]byte(value)) || unixTime().MatchString(value)) {
			header = maps.Clone(header)
			header.Del(name)
		}
	}
	return header
}

// NamesSession reports whether a clean request has such a header. Its address does not cover that.
func NamesSession(r exchange.Request) bool {
	for name, values := range r.Header {
		if namesSession(name, values) {
			return true
		}
	}
	return false
}

// numberedCaller matches the name of a session in which even the number says whose it is.
var numberedCaller = pattern(`(?i)(?:user|customer|tenant|account|member|guest|admin)[_-]?\d{1,9}$`)

// compareSessions tells "alice" from "bob", and user-1 from user-2. It lets run-1 pass for
// run-2, since programs count their sessions.
func (c *comparison) compareSessions(recorded, live *Request) {
	words := func(text string) []string {
		return strings.FieldsFunc(text, func(c rune) bool { return !unicode.IsLetter(c) })
	}
	for name, values := range recorded.Header {
		if !namesSession(name, values) || !namesSession(name, live.Header[name]) || slices.Contains(c.rule.headers, name) {
			continue
		}
		was, now := values[0], live.Header[name][0]
		differs := !slices.Equal(words(was), words(now)) && !mayBeDrawn(was, now) || numberedCaller().MatchString(was)
		if differs {
			c.Changes = append(c.Changes, jsondiff.Compare(jsondiff.Member("headers", name), was, now)...)
		}
	}
}
