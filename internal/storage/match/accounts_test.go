package match_test

import (
	"strings"
	"testing"

	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/scrub"
)

func TestHideAccounts(t *testing.T) {
	// HIDDEN marks the values that must go.
	for _, text := range []string{
		`{"response": {"headers": {"openai-organization": ["HIDDEN"], "retry-after": ["2"]}}}`,
		`{"responseHeaders": {"Anthropic-Organization-Id": "HIDDEN"}, "statusCode": 429}`,
		`{"headers": [["openai-project", "HIDDEN"], ["x-request-id", "req-1"]]}`,
		`{"headers": {"$js": "Map", "value": [{"x-account-id": "HIDDEN"}]}}`,
		`{"fields": {"billing-account-id": "acme"}}`,
		`{"headers": ["billing-account-id", "amount"]}`,
		`{"headers": {"billing-account-id": 0, "amount": 1}}`,
		`{"headers": [{"$py": "tuple", "value": ["openai-project", "HIDDEN"]}]}`,
		`{"rawHeaders": ["OpenAI-Project", "HIDDEN", "Retry-After", "2"]}`,
		`{"headers": ["X-Account-Id", "X-Tenant", "Accept"]}`,
		`{"headers": {"$py": "tuple", "value": ["OpenAI-Organization", "OpenAI-Project"]}}`,
		`{"args": [{"missing_headers": ["X-Account-Id", "Accept"]}, {"headers": [["openai-project", "HIDDEN"]]}]}`,
		`{"headers": {"vary": ["X-Account-Id", "Accept"]}}`,
		`null`,
	} {
		if got, want := string(match.HideAccounts([]byte(text))), strings.ReplaceAll(text, "HIDDEN", scrub.Marker); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
