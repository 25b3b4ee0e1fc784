package session

import (
	"net/http"
	"strings"
	"sync"

	"github.com/retake/retake/internal/leaf/urlpattern"
	"github.com/retake/retake/internal/run/config"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/provider"
)

// telemetryEndpoints are where libraries send traces and usage counts, or look for updates.
// No program's result depends on their replies. Where a host has other uses, such as
// prompts or feature flags, only those paths are listed.
const telemetryEndpoints = `
	OpenAI      POST */v1/traces/ingest ab.chatgpt.com chatgpt.com/backend-api/codex/analytics-events github.com/openai/plugins.git
	Codex       GET  registry.npmjs.org/@openai/codex api.github.com/repos/openai/codex/releases/latest
	Codex       GET  github.com/openai/plugins.git api.github.com/repos/openai/plugins chatgpt.com/backend-api/plugins/export
	Claude      POST statsig.anthropic.com api.anthropic.com/api/event_logging api.anthropic.com/api/claude_code/metrics
	Claude      GET  registry.npmjs.org/@anthropic-ai/claude-code
	Gemini      POST play.googleapis.com/log
	Gemini      GET  registry.npmjs.org/@google/gemini-cli
	Chromium    POST update.googleapis.com android.clients.google.com/checkin clientservices.googleapis.com/uma *.gvt1.com
	Chromium    GET  clients2.google.com/time clientservices.googleapis.com/chrome-variations content-autofill.googleapis.com *.gvt1.com

	OTLP        POST */otlp/v1 */otel/v1 *:4318/v1 otlp.*/v1 api.honeycomb.io/v1 api.traceloop.com/v1 logfire-*.pydantic.dev/v1
	OTLP        POST */opentelemetry.proto.collector.*
	LangSmith   POST *api.smith.langchain.com/runs/batch *api.smith.langchain.com/runs/multipart
	LangSmith   GET  *api.smith.langchain.com/info
	Langfuse    POST */api/public/ingestion */api/public/otel
	Phoenix     POST app.phoenix.arize.com/v1/traces app.phoenix.arize.com/s/*/v1/traces
	Weave       POST trace.wandb.ai/call/upsert_batch trace.wandb.ai/call/start trace.wandb.ai/call/end
	AgentOps    POST api.agentops.ai
	CrewAI      POST telemetry.crewai.com
	Agno        POST os-api.agno.com/telemetry
	Gradio      POST api.gradio.app
	Gradio      GET  api.gradio.app/pkg-version
	HuggingFace HEAD huggingface.co/api/telemetry

	Sentry      POST *.ingest.sentry.io *.ingest.*.sentry.io
	Datadog     POST *intake*.datadoghq.*
	Azure       POST *.applicationinsights.azure.com/v2* dc.services.visualstudio.com
	PostHog     POST *.posthog.com/batch *.posthog.com/capture *.posthog.com/e *.posthog.com/i/v0
	Segment     POST api.segment.io/v1
	Mixpanel    POST api.mixpanel.com/track
	Amplitude   POST api*.amplitude.com/2/httpapi api*.amplitude.com/batch
	Google      POST google-analytics.com *.google-analytics.com
	Statsig     POST events.statsigapi.net
	Vercel      POST telemetry.nextjs.org telemetry.vercel.com
	Scarf       GET  *.scarf.sh
`

// telemetryByMethod reads that table: on each line an owner, a method and URL patterns.
var telemetryByMethod = sync.OnceValue(func() map[string][]urlpattern.Pattern {
	byMethod := map[string][]urlpattern.Pattern{}
	for line := range strings.Lines(telemetryEndpoints) {
		if fields := strings.Fields(line); len(fields) > 0 {
			patterns, err := urlpattern.ParseAll(fields[2:]...)
			if err != nil {
				panic(err)
			}
			byMethod[fields[1]] = append(byMethod[fields[1]], patterns...)
		}
	}
	return byMethod
})

func (s *Session) isTelemetry(req *http.Request) bool {
	if s.opts.Settings.RecordsTelemetry() || provider.Serves(req.URL.Path) { // most calls are to a model, and need no search
		return false
	}
	return fits(req, telemetryByMethod()[req.Method]...)
}

// telemetry lets a call through while the run is live. Otherwise it answers from a
// recording if there is one, and else with an empty success.
func (t *Transport) telemetry(req *http.Request) (*http.Response, error) {
	s := t.session
	c := &call{req: req, scope: t.scopeOf(req)}
	if t.Source == Replay && s.from.HasEndpoint(c.scope.Name, exchange.FiledURL(req)) && t.capture(c) == nil {
		if hit, err := t.lookUp(c); err == nil && hit.Learnt == nil && hit.Response.Status != 0 {
			s.count(func(n *Tally) { n.Requests++ })
			return t.serve(c, hit)
		}
	}
	s.count(func(n *Tally) { n.Telemetry++ })
	if t.Source.IsLive() && canGoLive(req) {
		return t.forward(req)
	}
	t.log(req, "telemetry")
	t.dropBody(req)
	return stubbed(req, config.Stub{}), nil
}

// isTelemetryHost reports whether all that a host is sent is telemetry.
func (s *Session) isTelemetryHost(host string) bool {
	return !s.opts.Settings.RecordsTelemetry() && coversHost(telemetryByMethod()[http.MethodPost], host)
}
