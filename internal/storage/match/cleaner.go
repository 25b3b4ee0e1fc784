package match

import (
	"bytes"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/memo"
	"github.com/retake/retake/internal/storage/exchange"
)

// A Cleaner cleans many exchanges, most of which are clean already. It looks for secrets
// once in each message, however many requests repeat it. It is safe for concurrent use.
type Cleaner struct {
	policy *Policy
	hasher memo.Hasher
	clean  memo.Map[inspection, bool]
}

// An inspection is one look at a value, with what the scrubber knew then.
type inspection struct {
	value      memo.Digest
	generation int64
}

// Cleaner returns a cleaner that has seen nothing.
func (p *Policy) Cleaner() *Cleaner { return &Cleaner{policy: p, hasher: memo.NewHasher()} }

// Clean is like [Policy.Clean].
func (c *Cleaner) Clean(e exchange.Exchange) (exchange.Exchange, error) {
	body, generation := e.Request.Body, c.policy.scrubber.Generation()
	if !IsConversation(e.Request.URL, body) || e.Request.Header["Content-Encoding"] != nil || !jsonval.IsDocument(body) {
		return c.policy.Clean(e)
	}
	rest := e
	rest.Request.Body = c.withoutCleanValues(body, generation)
	clean, err := c.policy.Clean(rest)
	if err != nil || !bytes.Equal(clean.Request.Body, rest.Request.Body) || generation != c.policy.scrubber.Generation() {
		return c.policy.Clean(e)
	}
	clean.Request.Body = body
	return clean, nil
}

// withoutCleanValues puts null for each member of a request that holds no secret. In a
// list, such as that of the messages, it judges each item.
func (c *Cleaner) withoutCleanValues(body []byte, generation int64) []byte {
	const worthRemembering = 48 // bytes
	var rest []byte
	done := 0
	drop := func(name, value gjson.Result) {
		if len(value.Raw) >= worthRemembering && c.isClean(name.Raw, value.Raw, generation) {
			rest = append(append(rest, body[done:value.Index]...), "null"...)
			done = value.Index + len(value.Raw)
		}
	}
	for name, member := range gjson.ParseBytes(body).ForEach {
		if !member.IsArray() {
			drop(name, member)
			continue
		}
		for _, item := range member.ForEach {
			drop(name, item)
		}
	}
	return append(rest, body[done:]...)
}

func (c *Cleaner) isClean(quotedName, value string, generation int64) bool {
	return c.clean.Get(inspection{c.hasher.Digest(quotedName, value), generation}, func() bool {
		member := []byte("{" + quotedName + ":" + value + "}")
		return bytes.Equal(c.policy.scrubber.Bytes(member), member)
	})
}
