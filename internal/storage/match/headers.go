package match

import (
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	glob "github.com/tidwall/match"

	"github.com/retake/retake/internal/leaf/random"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/scrub"
)

// A headerSet holds patterns for the lower-case names of headers, in which * is any text.
type headerSet struct {
	patterns []string
	answers  sync.Map // by name, since the same few are asked about in each request
}

func headers(patterns string) *headerSet { return &headerSet{patterns: strings.Fields(patterns)} }

func (set *headerSet) has(name string) bool {
	if answer, ok := set.answers.Load(name); ok {
		return answer.(bool)
	}
	lower := strings.ToLower(name)
	answer := slices.ContainsFunc(set.patterns, func(pattern string) bool { return glob.Match(lower, pattern) })
	set.answers.Store(name, answer)
	return answer
}

const (
	hopByHop = " connection keep-alive te trailer transfer-encoding upgrade proxy-* "
	accounts = " openai-organization openai-project anthropic-organization-id anthropic-workspace-id x-crewai-organization-id "
	tracing  = ` *trace* baggage b3 x-b3-* *span-id x-datadog-* newrelic request-context *request-id *requestid *request_id
		*correlation* *activity-id *activityid *invocation-id `
)

var (
	// meaningful request headers count, although a pattern below may fit them. Their
	// values are never secrets.
	meaningful = headers(`accept content-type range if-* x-amz-target soapaction anthropic-version anthropic-beta openai-beta
		x-amzn-bedrock-* x-amz-copy-source* *-until-date *-as-of* *-start-date *-end-date *-effective-date *-business-date
		*-pull-request-id *-merge-request-id *-change-request-id *-since-* *-before-* *-after-* *-required`)
	// metadata is the user's own, whatever it is called.
	metadata = headers(`x-amz-meta-* x-goog-meta-* x-ms-meta-*`)
	// incidental request headers describe the client or the moment.
	incidental = headers(hopByHop + accounts + tracing + `host content-length accept-encoding accept-charset expect http2-settings
		retake-* via forwarded x-forwarded-* priority dnt origin referer sec-* upgrade-insecure-requests
		*user-agent* *useragent* x-stainless-* x-fern-* x-speakeasy-* x-goog-api-client x-goog-user-project x-goog-gcs-idempotency-token
		x-client-name x-client-info x-client-source *client-meta* *client-version *client-os *client-sku x-client-ver x-client-cpu *telemetry* *-user-client
		*sdk* *runtime* *-lib-version *library-version *package-version *app-version *cli-version x-crewai-version x-langfuse-public-key
		*node-version *python-version *-go-version *java-version *ruby-version *lang-version *-os-version x-os *client-platform *client-arch
		x-title x-openrouter-title http-referer x-app originator anthropic-dangerous-direct-browser-access x-gemini-api-privileged-user-id
		*session-id *session_id *sessionid thread-id *idempotency* *idempotence* *nonce* date *-date *timestamp* *request-start *request-time
		*signature* *retry* *retries* *attempt* *timeout* *deadline*
		content-md5 content-digest digest x-amz-content-sha256 x-amz-checksum-* x-amz-trailer x-amz-decoded-content-length x-amzn-query-mode`)
	// noise in a reply is from proxies and CDNs, or for browsers' security policies.
	noise = headers(hopByHop + `server via alt-svc cf-* x-envoy-* x-cache x-cache-hits x-served-by x-timer x-amz-cf-* x-azure-ref x-fastly-* x-vercel-id x-vercel-cache
		strict-transport-security content-security-policy* x-content-type-options x-frame-options x-xss-protection x-dns-prefetch-control
		x-download-options x-permitted-cross-domain-policies referrer-policy permissions-policy cross-origin-* origin-agent-cluster
		expect-ct nel report-to reporting-endpoints`)
	// momentHeaders are those of a reply that differ each time that it is given.
	momentHeaders = headers(tracing + `date *-date expires age last-modified *ratelimit* *rate-limit* *quota* *processing-ms *-time *-timing *latency* *duration* x-runtime
		x-amz-id-2 x-guploader-uploadid x-ms-region x-groq-region set-cookie content-length`)
	accountHeaders = headers(accounts + `*-organization *-organization-id *-org-id *-account-id`)
	// cdnCookies are named in the same way.
	cdnCookies = headers(`__cf* _cfuvid cf_* awsalb* ak_bmsc bm_s* incap_ses* visid_incap* arraffinity*`)
)

var dayAlone = pattern(`^\d{4}-\d\d-\d\d$`)

func canonicalNames(names []string) (canonical []string) {
	for _, name := range names {
		canonical = append(canonical, http.CanonicalHeaderKey(name))
	}
	return canonical
}

func isDigest(value any) bool {
	text, _ := value.(string)
	return strings.HasPrefix(text, scrub.DigestPrefix)
}

// isIncidental reports whether a request's header describes the client or the moment.
// A day with no time of day, as in X-Report-Date, is one that the program chose.
func (p *Policy) isIncidental(name string, values []string) bool {
	if strings.HasSuffix(name, "-Date") && len(values) == 1 && dayAlone().MatchString(values[0]) {
		return false
	}
	isFresh := len(values) == 1 && operationHeaders.has(name) && (random.Looks([]byte(values[0])) || wholeUUID().MatchString(values[0]))
	return (isFresh || incidental.has(name)) && !meaningful.has(name) && !metadata.has(name) && !slices.Contains(p.counted, name)
}

// isCredential reports whether a request's header carries one.
func (p *Policy) isCredential(name, value string) bool {
	return !metadata.has(name) && p.scrubber.IsCredentialHeader(name, value) && !isDigest(value)
}

// countedHeaders returns the headers of a clean request that count in a match, each in
// one spelling, and the number of its credentials.
func (p *Policy) countedHeaders(r exchange.Request) (counted url.Values, credentials int) {
	counted = url.Values{}
	for name, values := range r.Header {
		value := strings.Join(values, ", ")
		switch {
		case name == "Cookie" || name == "X-Amz-Security-Token" || p.isIncidental(name, values):
			// A cookie's presence depends on the order of tests, and the token's on the kind of key.
		case p.isCredential(name, value):
			credentials++
		case name == "Accept" && value == "*/*", name == "Accept-Language" && value == "*", name == "Content-Type" && len(r.Body) == 0:
		case name == "Content-Type":
			counted.Set(name, normalContentType(value))
		case name == "Accept" || strings.HasSuffix(name, "-Beta"): // lists whose order means nothing
			counted.Set(name, strings.Join(slices.Sorted(strings.SplitSeq(strings.ReplaceAll(value, " ", ""), ",")), ","))
		default:
			counted.Set(name, value)
		}
	}
	return counted, credentials
}

func normalContentType(value string) string {
	if !strings.Contains(value, ";") {
		return strings.ToLower(value)
	}
	kind, params, err := mime.ParseMediaType(value)
	if err != nil {
		return value
	}
	delete(params, "boundary")
	if strings.EqualFold(params["charset"], "utf-8") {
		delete(params, "charset")
	}
	return mime.FormatMediaType(kind, params)
}

// selectsOperation reports whether a header counts wherever a file holds its value.
func selectsOperation(name string) bool {
	return strings.HasPrefix(name, "If-") || name == "X-Amz-Target" || name == "Soapaction"
}
