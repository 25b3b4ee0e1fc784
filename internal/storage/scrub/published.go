package scrub

import (
	"bytes"
	"regexp"
	"strings"
	"sync"

	"github.com/retake/retake/internal/leaf/random"
)

// A format is one issuer's kind of key: a prefix, and a pattern for all that follows it.
type format struct {
	issuer, prefix string
	rest           func() *regexp.Regexp
}

// formats is indexed by the first byte of the prefix. Of two with one prefix, the longer
// comes first. Patterns are compiled when their prefix is first met.
var formats = func() (table [256][]format) {
	const a, uuid = `[0-9A-Za-z]`, `[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`
	for _, row := range [][3]string{
		{"OpenAI-style", "sk-", `[\w-]{20,}`}, // also Anthropic, OpenRouter, DeepSeek and Langfuse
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
		{"AWS", "AKIA ASIA", `[0-9A-Z]{16}`},
		{"Bedrock", "ABSK bedrock-api-key-", `[0-9A-Za-z+/]{100,}=*`},
		{"GitHub", "ghs_", `\d+_[\w-]+\.[\w-]+\.[\w-]+`},
		{"GitHub", "ghp_ gho_ ghu_ ghr_ ghs_", `\w{36,251}`},
		{"GitHub", "github_pat_", `\w{82}`},
		{"GitLab", "glpat- glrt- gldt-", `[\w-]{20,}((\.[0-9a-z]{2})?\.[0-9a-z]{9})?`},
		{"npm", "npm_", a + `{36}`},
		{"PyPI", "pypi-", `[\w-]{85,}`},
		{"Slack", "xoxb- xoxp- xoxe- xapp- xoxe.xoxb- xoxe.xoxp-", `\d+-[0-9A-Za-z-]{18,}`},
		{"Slack webhook", "hooks.slack.com/services/ hooks.slack.com/workflows/ hooks.slack.com/triggers/", `[0-9A-Za-z/]{20,}`},
		{"Discord webhook", "discord.com/api/webhooks/", `\d+/[\w-]{60,}`},
		{"Pinecone", "pcsk_", `\w{45,90}`},
		{"LangSmith", "lsv2_pt_ lsv2_sk_", a + `{32}_` + a + `{10}`},
		{"SendGrid", "SG.", `[\w-]{22}\.[\w-]{43}`},
		{"Resend", "re_", a + `{8}_` + a + `{24}`},
		{"Notion", "ntn_ secret_", a + `{43,46}`},
		{"Linear", "lin_api_", a + `{40}`},
		{"Atlassian", "ATATT3", `[\w+/=-]{150,}`},
		{"HubSpot", "pat-", `[a-z0-9]{3}-` + uuid},
		{"Shopify", "shpat_ shpca_ shppa_ shpss_", `[0-9a-fA-F]{32}`},
		{"Supabase", "sbp_ sb_secret_", `[\w-]{31,46}`},
		{"Databricks", "dapi", `[0-9a-f]{32}(-\d)?`},
		{"DigitalOcean", "dop_v1_ doo_v1_ dor_v1_", `[0-9a-f]{64}`},
		{"Vercel", "vcp_ vci_ vca_ vcr_ vck_", `[\w-]{56}`},
		{"Sentry", "sntrys_ sntryu_", `[\w+/=]{64,}`},
		{"Airtable", "pat", a + `{14}\.[0-9a-f]{64}`},
		{"Docker", "dckr_pat_ dckr_oat_", `[\w-]{27,32}`},
		{"Doppler", "dp.pt. dp.ct. dp.sa. dp.st.", `([\w-]{2,35}\.)?` + a + `{40,44}`},
		{"Postman", "PMAK-", `[0-9a-f]{24}-[0-9a-f]{34}`},
		{"PostHog", "phx_", a + `{40,50}`},
		{"Vault", "hvs. hvb.", `[\w-]{24,}`},
		{"JWT", "eyJ", `[\w-]+\.eyJ[\w-]+\.[\w-]+`},
	} {
		rest := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:` + row[2] + `)`) })
		for prefix := range strings.FieldsSeq(row[1]) {
			table[prefix[0]] = append(table[prefix[0]], format{row[0], prefix, rest})
		}
	}
	return table
}()

// publishedAt returns where the key stands that starts with the word text[from:to]. The
// span is empty if there is none.
func publishedAt(text []byte, from, to int) (start, end int, why string) {
	for _, f := range formats[text[from]] {
		rest, ok := bytes.CutPrefix(text[from:], []byte(f.prefix))
		if !ok || len(rest) < 16 {
			continue
		}
		tail := f.rest().Find(rest[:min(len(rest), 16<<10)])
		start, end = from, from+len(f.prefix)+len(tail)
		// AWS's own example is words, and a guard against leaks must treat it as a key.
		if tail == nil || f.issuer != "AWS" && !random.Looks(tail) || !standsAlone(text, start, end) {
			continue
		}
		if strings.HasSuffix(f.prefix, "/") { // a webhook's host is no secret
			start += len(f.prefix)
		}
		return start, end, "the format of " + f.issuer + " keys"
	}
	switch name := text[from:to]; {
	case string(name) == "-----BEGIN":
		return from, from + privateKeyLength(text[from:]), "a private key"
	case len(name) == 84 && string(name[52:57]) == "JQQJ9":
		return from, to, "the format of Azure keys"
	case bytes.HasPrefix(text[to:], []byte(":AA")) && run(text[to+1:], word) == 35:
		if id := bytes.TrimPrefix(name, []byte("bot")); len(id) >= 6 && run(id, digits) == len(id) {
			return to - len(id), to + 36, "the format of Telegram keys"
		}
	}
	return 0, 0, ""
}

// standsAlone reports whether text[start:end] is not merely part of a longer opaque
// run, as twenty characters of an image's base64 may be.
func standsAlone(text []byte, start, end int) bool {
	const alnum, context = digits | letters, 40
	if end < len(text) && classes[text[end]]&word != 0 {
		return false
	}
	if start < context || classes[text[start-1]] != slashes || run(text[start:end], alnum|slashes) < end-start {
		return true
	}
	before := text[start-context : start]
	return run(before, alnum|slashes) < context || !random.Looks(before)
}

// privateKeyLength returns the length of the PEM private key that text starts with, or 0.
func privateKeyLength(text []byte) int {
	const label = "PRIVATE KEY-----"
	head := bytes.Index(text[:min(len(text), 48)], []byte(label))
	if head < 0 {
		return 0
	}
	head += len(label)
	body := bytes.Index(text[head:min(len(text), 16<<10)], []byte(label))
	if body < 64 {
		return 0
	}
	// Code that handles keys has both labels too, with no line of base64 between.
	for at := head; at < head+body; at++ {
		n := run(text[at:], digits|letters|slashes)
		if n >= 40 {
			return head + body + len(label)
		}
		at += n
	}
	return 0
}
