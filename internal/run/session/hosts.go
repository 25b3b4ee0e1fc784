package session

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/urlpattern"
	"github.com/retake/retake/internal/run/config"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/scrub"
)

// hosts are the patterns of the requests that stay out of the recordings.
type hosts struct {
	pass, block []urlpattern.Pattern
	stubs       []config.Stub
}

func newHosts(opts Options) (h hosts, err error) {
	if h.pass, err = urlpattern.ParseAll(opts.Pass...); err != nil {
		return h, fmt.Errorf("--pass %w", err)
	}
	if h.block, err = urlpattern.ParseAll(opts.Block...); err != nil {
		return h, fmt.Errorf("--block %w", err)
	}
	stubs, err := urlpattern.ParseAll(opts.Stub...)
	if err != nil {
		return h, fmt.Errorf("--stub %w", err)
	}
	for _, p := range stubs {
		h.stubs = append(h.stubs, config.Stub{URL: config.Pattern{Pattern: p}})
	}
	for _, p := range opts.Settings.Pass {
		h.pass = append(h.pass, p.Pattern)
	}
	for _, p := range opts.Settings.Block {
		h.block = append(h.block, p.Pattern)
	}
	h.stubs = append(h.stubs, opts.Settings.Stub...)
	return h, nil
}

// fits reports whether one of patterns fits where a request goes, or where it is filed.
func fits(req *http.Request, patterns ...urlpattern.Pattern) bool {
	if len(patterns) == 0 {
		return false
	}
	filed, err := url.Parse(exchange.FiledURL(req))
	return urlpattern.Any(patterns, req.URL) || err == nil && urlpattern.Any(patterns, filed)
}

func (h hosts) stubFor(req *http.Request) (config.Stub, bool) {
	if i := slices.IndexFunc(h.stubs, func(s config.Stub) bool { return fits(req, s.URL.Pattern) }); i >= 0 {
		return h.stubs[i], true
	}
	return config.Stub{}, false
}

func stubbed(req *http.Request, stub config.Stub) *http.Response {
	status, header := cmp.Or(stub.Status, http.StatusOK), http.Header{"Content-Type": {"application/json"}}
	body := []byte(jsonval.Text(stub.Body))
	switch {
	case status == http.StatusNoContent || stub.Body == nil && strings.Contains(req.Header.Get("Content-Type"), "proto"): // an empty message is valid
		header, body = http.Header{"Content-Type": req.Header["Content-Type"]}, nil
	case stub.Body == nil:
		body = []byte("{}")
	case !jsonval.Valid(body):
		header.Set("Content-Type", "text/plain; charset=utf-8")
	}
	return exchange.Reply(req, status, header, body)
}

// telemetry holds the endpoints to which libraries send traces and usage counts, or at which
// they look for updates. No program's result depends on their replies. Where a host has
// other uses, only those paths are listed, and only what is sent to them counts.
var telemetry = sync.OnceValue(func() map[string][]urlpattern.Pattern {
	parse := func(text string) []urlpattern.Pattern {
		patterns, err := urlpattern.ParseAll(strings.Fields(text)...)
		if err != nil {
			panic(err)
		}
		return patterns
	}
	return map[string][]urlpattern.Pattern{
		http.MethodPost: parse(`*/v1/traces/ingest */otlp/v1 *:4318/v1 otlp.*/v1 */api/public/ingestion */api/public/otel
			*api.smith.langchain.com/runs/batch *api.smith.langchain.com/runs/multipart *api.smith.langchain.com/otel
			*.ingest.sentry.io *.ingest.*.sentry.io *.posthog.com/batch *.posthog.com/capture *.posthog.com/e *.posthog.com/i/v0
			api.segment.io/v1 api.mixpanel.com/track api*.amplitude.com/2/httpapi api*.amplitude.com/batch *google-analytics.com
			play.googleapis.com/log *intake*.datadoghq.* api.honeycomb.io/v1 api.traceloop.com/v1 logfire-*.pydantic.dev/v1 logfire-api.pydantic.dev/v1
			api.agentops.ai otlp.agentops.ai telemetry.crewai.com telemetry.nextjs.org telemetry.vercel.com *.applicationinsights.azure.com/v2* dc.services.visualstudio.com
			ab.chatgpt.com statsig.anthropic.com api.anthropic.com/api/event_logging api.anthropic.com/api/claude_code/metrics events.statsigapi.net
			chatgpt.com/backend-api/codex/analytics-events api.gradio.app os-api.agno.com/telemetry github.com/openai/plugins.git`),
		http.MethodHead: parse(`huggingface.co/api/telemetry`),
		http.MethodGet: parse(`*api.smith.langchain.com/info api.gradio.app/pkg-version *.scarf.sh registry.npmjs.org/@google/gemini-cli registry.npmjs.org/@openai/codex
			registry.npmjs.org/@anthropic-ai/claude-code api.github.com/repos/openai/codex/releases/latest
			github.com/openai/plugins.git api.github.com/repos/openai/plugins chatgpt.com/backend-api/plugins/export`),
	}
})

func (s *Session) isTelemetry(req *http.Request) bool {
	return !s.opts.Settings.RecordsTelemetry() && fits(req, telemetry()[req.Method]...)
}

// telemetry lets a call through while the run is live. Otherwise it answers from a
// recording if there is one, and else with an empty success.
func (t *Transport) telemetry(req *http.Request) (*http.Response, error) {
	s := t.session
	if (t.Source == Live || t.Source == ReplayOrLive) && !scrub.StandsIn(req) && req.URL.Host != "" {
		s.count(func(n *Tally) { n.Telemetry++ })
		return t.forward(req)
	}
	if c := (&call{req: req, scope: t.scopeOf(req)}); t.Source == Replay && s.from.HasEndpoint(c.scope.Name, exchange.FiledURL(req)) && t.capture(c) == nil {
		if hit, err := s.lookUp(c); err == nil && hit.Learnt == nil && hit.Response.Status != 0 {
			s.count(func(n *Tally) { n.Requests++ })
			return t.serve(c, hit)
		}
	}
	s.count(func(n *Tally) { n.Telemetry++ })
	t.log(req, "telemetry")
	return stubbed(req, config.Stub{}), nil
}
