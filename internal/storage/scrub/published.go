package scrub

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/retake/retake/internal/leaf/random"
)

// A format is one issuer's kind of key: a prefix, and a pattern for all that follows it.
type format struct {
	issuer, prefix string
	rest           func() *regexp.Regexp
}

// formats is indexed by the first three bytes of the prefix. Of two with one prefix, the
// longer comes first. Patterns are compiled when their prefix is first met.
var formats = func() map[string][]format {
	table := map[string][]format{}
	const a, uuid = `[0-9A-Za-z]`, `[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`
	for _, row := range [][3]string{ // the issuer, its prefixes, and the pattern
		{"OpenAI-style", "sk-", `[\w-]{20,250}`}, // also Anthropic, OpenRouter, DeepSeek and Langfuse
		{"OpenAI", "ek_", `[0-9a-f]{32}`},
		{"Groq", "gsk_", a + `{48,}`},
		{"xAI", "xai-", `\w{76,}`},
		{"Cerebras", "csk-", a + `{48}`},
		{"Perplexity", "pplx-", a + `{48}`},
		{"Fireworks", "fw_", a + `{21,24}`},
		{"Together", "tgp_v1_", `[\w-]{43}`},
		{"Hugging Face", "hf_ api_org_", a + `{34,40}`},
		{"Replicate", "r8_", a + `{37}`},
		{"NVIDIA", "nvapi-", `[\w-]{60,70}`},
		{"Tavily", "tvly-", `[\w-]{32,70}`},
		{"Voyage", "pa-", `[\w-]{43}`},
		{"Jina", "jina_", `[\w-]{60}`},
		{"Firecrawl", "fc-", `[0-9a-f]{32}`},
		{"Stripe", "sk_live_ sk_test_ rk_live_ rk_test_", a + `{20,}`},
		{"Stripe", "whsec_", `[0-9A-Za-z+/]{32,}=*`},
		{"E2B", "e2b_ sk_e2b_", `[0-9a-f]{40}`},
		{"ElevenLabs", "sk_", `[0-9a-f]{48}`},
		{"Google", "AIza", `[\w-]{35}`},
		{"Google", "AQ.", `[\w-]{40,}`},
		{"Google", "ya29.", `([a-z]\.)?[\w-]{30,}`},
		{"Google", "GOCSPX-", `[\w-]{28}`},
		{"Google", "1//0", `[\w-]{40,}`},
		{"AWS", "AKIA ASIA ABIA ACCA", `[0-9A-Z]{16}`},
		{"Bedrock", "ABSK bedrock-api-key-", `[0-9A-Za-z+/]{100,}=*`},
		{"GitHub", "ghs_", `\d+_[\w-]+\.[\w-]+\.[\w-]+`},
		{"GitHub", "ghp_ gho_ ghu_ ghr_ ghs_", `\w{36,251}`},
		{"GitHub", "github_pat_", `\w{82}`},
		{"GitLab", "glpat- glrt- glrtr- gldt- glft- glptt- glagent- gloas- glcbt- glimt- glsoat- glffct- glwt-", `[\w-]{20,}((\.[0-9a-z]{2})?\.[0-9a-z]{9})?`},
		{"npm", "npm_", a + `{36}`},
		{"PyPI", "pypi-", `[\w-]{85,}`},
		{"Slack", "xoxb- xoxp- xoxe- xapp- xoxe.xoxb- xoxe.xoxp-", `\d+-[0-9A-Za-z-]{18,}`},
		{"Slack webhook", "hooks.slack.com/services/ hooks.slack.com/workflows/ hooks.slack.com/triggers/", `[0-9A-Za-z/]{20,}`},
		{"Discord webhook", "discord.com/api/webhooks/ discordapp.com/api/webhooks/", `\d+/[\w-]{60,}`},
		{"Pinecone", "pcsk_", `\w{45,90}`},
		{"LangSmith", "lsv2_pt_ lsv2_sk_", a + `{32}_` + a + `{10}`},
		{"SendGrid", "SG.", `[\w-]{22}\.[\w-]{43}`},
		{"Resend", "re_", a + `{8}_` + a + `{24}`},
		{"Notion", "ntn_ secret_", a + `{43,46}`},
		{"Linear", "lin_api_", a + `{40}`},
		{"Atlassian", "ATATT3 ATCTT3", `[\w+/=-]{150,}`},
		{"HubSpot", "pat-", `[a-z0-9]{3}-` + uuid},
		{"Shopify", "shpat_ shpca_ shppa_ shpss_", `[0-9a-fA-F]{32}`},
		{"Supabase", "sbp_ sb_secret_", `[\w-]{31,46}`},
		{"Databricks", "dapi", `[0-9a-f]{32}(-\d)?`},
		{"DigitalOcean", "dop_v1_ doo_v1_ dor_v1_", `[0-9a-f]{64}`},
		{"Vercel", "vcp_ vci_ vca_ vcr_ vck_", `[\w-]{56}`},
		{"Sentry", "sntrys_ sntryu_ sntrya_ sntryi_", `[\w+/=]{64,}`},
		{"Airtable", "pat", a + `{14}\.[0-9a-f]{64}`},
		{"Docker", "dckr_pat_ dckr_oat_", `[\w-]{27,32}`},
		{"Doppler", "dp.pt. dp.ct. dp.sa. dp.st. dp.said. dp.scim. dp.audit.", `([\w-]{2,35}\.)?` + a + `{40,44}`},
		{"Postman", "PMAK-", `[0-9a-f]{24}-[0-9a-f]{34}`},
		{"PostHog", "phx_ phs_ pha_ phr_", a + `{40,50}`},
		{"Vault", "hvs. hvb. hvr.", `[\w-]{24,}`},
		{"JWT", "eyJ", `[\w-]+\.eyJ[\w-]+\.[\w-]+`},
	} {
		rest := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:` + row[2] + `)`) })
		for prefix := range strings.FieldsSeq(row[1]) {
			table[prefix[:3]] = append(table[prefix[:3]], format{row[0], prefix, rest})
		}
	}
	return table
}()

// A sign is three bytes at which a key may show: mostly the start of its prefix. These are the
// signs of the keys that have no prefix of their own.
const pemSign, azureSign, telegramSign = "-BE", "JQQ", ":AA"

// signs has an entry for the hash of each sign, so that the search costs one look-up for each
// byte of text.
var signs = func() (table [1 << 15]bool) {
	for _, sign := range append(slices.Collect(maps.Keys(formats)), pemSign, azureSign, telegramSign) {
		table[signHash(uint32(sign[0])<<16|uint32(sign[1])<<8|uint32(sign[2]))] = true
	}
	return table
}()

// signHash hashes the low three bytes of last into 15 bits.
func signHash(last uint32) uint32 { return last << 8 * hashFactor >> 17 }

// findPublished returns the keys in text that have a published format.
func findPublished(text []byte) (found []sighting) {
	const shortestKey = 20
	if len(text) < shortestKey {
		return nil
	}
	for at := nextSign(text, 0); at < len(text); at = nextSign(text, at+1) {
		if seen := publishedAt(text, at); seen.found() {
			found = append(found, seen)
			at = seen.end - 1
		}
	}
	return found
}

// nextSign returns the first offset from start at which a key may show, or len(text).
func nextSign(text []byte, start int) int {
	var last uint32
	for i, c := range text[start:] {
		last = last<<8 | uint32(c)
		if signs[signHash(last)] && i >= 2 {
			return start + i - 2
		}
	}
	return len(text)
}

// publishedAt returns the key that the three bytes at text[at] show, if any.
func publishedAt(text []byte, at int) sighting {
	switch string(text[at : at+3]) {
	case pemSign:
		if start := at - len("----"); start >= 0 {
			return sighting{start: start, end: start + privateKeyLength(text[start:]), why: "a private key"}
		}
	case azureSign:
		const signAt, length = 52, 84
		before, after := countTrailing(lastBytes(text[:at], length), alnum), countLeading(firstBytes(text[at:], length), alnum)
		if before == signAt && before+after == length && bytes.HasPrefix(text[at:], []byte("JQQJ9")) {
			return sighting{start: at - before, end: at + after, why: "the format of Azure keys"}
		}
	case telegramSign:
		const length, shortestID = 35, 6
		if id := countTrailing(text[:at], digits); id >= shortestID && countLeading(firstBytes(text[at+1:], length+1), wordChars) == length {
			return sighting{start: at - id, end: at + 1 + length, why: "the format of Telegram keys"}
		}
	}
	return prefixedAt(text, at)
}

// prefixedAt returns the key of one of the [formats] that starts at text[at], if any.
func prefixedAt(text []byte, at int) sighting {
	const shortestRest, longestRest = 16, 16 << 10
	for _, f := range formats[string(text[at:at+3])] {
		rest, ok := bytes.CutPrefix(text[at:], []byte(f.prefix))
		if !ok || countLeading(firstBytes(rest, shortestRest), tokenChars) < shortestRest || !opensAlone(text, at) {
			continue
		}
		tail := f.rest().Find(firstBytes(rest, longestRest))
		start, end := at, at+len(f.prefix)+len(tail)
		// The key in AWS's manuals is made of words, and tests of guardrails use it as a real one.
		if tail == nil || f.issuer != "AWS" && !MachineMade(tail) || !standsAlone(text, start, end) {
			continue
		}
		if strings.HasSuffix(f.prefix, "/") { // a webhook's host is no secret
			start += len(f.prefix)
		}
		return sighting{start: start, end: end, why: "the format of " + f.issuer + " keys"}
	}
	return sighting{}
}

// escape matches the end of a text whose last letter or digit is not part of a word:
// \n, %20, \u0022, or a terminal's colour.
var escape = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(\\[nrt]|%[[:xdigit:]]{2}|\\u[[:xdigit:]]{4}|\[[0-9;]*m)$`)
})

// opensAlone reports whether text[at] does not carry on a word.
func opensAlone(text []byte, at int) bool {
	const longestEscape = 12
	before := lastBytes(text[:at], longestEscape)
	return countTrailing(before, alnum) == 0 || bytes.ContainsAny(before, `\%[`) && escape().Match(before)
}

// standsAlone reports whether text[start:end] is not merely part of a longer opaque
// run, as twenty characters of an image's base64 may be. Words may be joined to it, as
// in backup-KEY-old.txt.
func standsAlone(text []byte, start, end int) bool {
	const context = 40
	before, after := lastBytes(text[:start], context), firstBytes(text[end:], context)
	switch {
	case countLeading(after, alnum) > 0, random.Looks(after[:countLeading(after, wordChars)]):
		return false
	case countTrailing(before, dashes) > 0:
		return !random.Looks(lastBytes(before, countTrailing(before, wordChars)))
	case countTrailing(before, slashes) > 0 && consistsOf(text[start:end], alnum|slashes):
		return countTrailing(before, alnum|slashes) < context || !random.Looks(before)
	}
	return true
}

// privateKeyLength returns the length of the PEM private key that text starts with, or 0.
// A key that is cut short ends with its last line.
func privateKeyLength(text []byte) int {
	const longestLabel = 48
	const shortestLine, longestGap = 40, 200 // a gap holds headers, or the quotes of source code
	label, _, _ := bytes.Cut(firstBytes(bytes.TrimPrefix(text, []byte("-----")), longestLabel), []byte("-----"))
	if !bytes.HasPrefix(text, []byte("-----BEGIN")) || !bytes.Contains(label, []byte("PRIVATE KEY")) {
		return 0
	}
	end := 0 // of the last line of base64; code that handles keys has the labels and no such line
	for at := len(label); at < len(text) && at < end+longestGap; at++ {
		if closing, ok := bytes.CutPrefix(text[at:], []byte("-----END")); ok {
			if n := bytes.Index(firstBytes(closing, longestLabel), []byte("-----")); n >= 0 && end > 0 {
				return at + len("-----END") + n + len("-----")
			}
			break
		}
		n := countLeading(text[at:], alnum|slashes)
		if n >= shortestLine || n > 0 && end > 0 && at == end+lineBreakLength(text[end:]) && !isPlainWord(string(text[at:at+n])) {
			end = at + n
		}
		at += max(0, n-1)
	}
	return end
}
