package engine

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/retake/retake/engine/internal/expr"
	"github.com/retake/retake/internal/storage/scrub"
)

// addressVariables returns the values of the variables that a request names in its URL
// and headers, which say what it is about. Only its base URL and its secrets are left
// out, and a variable that has neither a value nor a default.
func (s *step) addressVariables(named request) map[string]any {
	r := s.task.instance.run
	scrubber := r.session.Scrubber()
	text := expr.AfterHost(named.url)
	for name, value := range named.headers {
		if !isCredentialHeader(scrubber, name, value) && !scrub.IsCredentialName(name) {
			text += " " + value
		}
	}
	resolved, _ := s.resolveRequest(expr.UnsetAsSymbols, expr.UnsetAsSymbols) // a mistake fails the step when it is sent
	clean := scrubber.URL(resolved.url)
	values := map[string]any{}
	for _, ref := range variableRefs(s.task.Task) {
		name, _ := ref.Name(0)
		value := r.env[name]
		isNamed := regexp.MustCompile(`env\??(\.|\.?\[["'])` + regexp.QuoteMeta(name) + `\b`).MatchString(text)
		isScrubbed := strings.Count(clean, url.QueryEscape(value)) < strings.Count(resolved.url, url.QueryEscape(value))
		isBaseURL := strings.HasPrefix(value, "http://") || strings.HasPrefix(value, "https://")
		hasValue := value != "" || ref.Optional(0) || ref.Guarded
		if isNamed && hasValue && !isBaseURL && !r.isSecret(name) && (value == "" || !isScrubbed) {
			values[name] = value
		}
	}
	return values
}
