package match_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/testkit"
)

// A run is a program at one time on one machine.
type run struct {
	at      time.Time
	folders map[string]string
}

var (
	monday = run{
		time.Date(2030, 3, 4, 9, 5, 6, 250_000_000, time.FixedZone("CET", 3600)),
		map[string]string{"project": "/home/ann/shop", "home": "/home/ann", "temp": "/tmp"},
	}
	friday = run{
		time.Date(2031, 11, 21, 17, 48, 59, 123_456_789, time.FixedZone("NST", -3*3600-1800)),
		map[string]string{"project": "/builds/ci 7/Shop_Main", "home": "/root", "temp": "/scratch"},
	}
)

// prepare returns a request of the run, as the policy sees it.
func (r run) prepare(policy *match.Policy, request exchange.Request) *match.Request {
	clean, err := policy.CleanRequest(request)
	if err != nil {
		panic(err)
	}
	return policy.Prepare(exchange.Exchange{Request: clean, At: r.at, Run: exchange.Run{Folders: r.folders}})
}

// recorded is like prepare, with only the facts that a file would keep.
func (r run) recorded(policy *match.Policy, request exchange.Request) *match.Request {
	r.folders = policy.Mentioned(exchange.Run{Folders: r.folders}, r.at, []byte(request.URL), request.Body).Folders
	return r.prepare(policy, request)
}

// chat returns a conversation with a system prompt and a tool's output.
func chat(prompt, output string) exchange.Request {
	return testkit.Post(testkit.Chat, string(jsonval.Compact(map[string]any{"messages": []any{
		map[string]any{"role": "system", "content": prompt},
		map[string]any{"role": "tool", "tool_call_id": "call_1", "content": output},
	}})))
}

func withRules(t *testing.T, rules ...match.Limited) *match.Policy {
	t.Helper()
	return testkit.Policy(t, match.Settings{Rules: match.Rules{Limited: rules}})
}

// matches reports whether a prompt recorded on Monday answers one sent on Friday.
func matches(policy *match.Policy, recorded, live string) bool {
	return policy.Compare(monday.recorded(policy, chat(recorded, "")), friday.prepare(policy, chat(live, "")), nil).Matches()
}

func TestHeaders(t *testing.T) {
	policy := withRules(t)
	for _, c := range []struct {
		recorded, live string
		equal          bool
	}{
		{"X-Amz-Target: DynamoDB_20120810.GetItem", "X-Amz-Target: DynamoDB_20120810.DeleteItem", false},
		{"Accept: application/json", "Accept: text/csv", false},
		{"anthropic-beta: tools-2024", "anthropic-beta: pdfs-2024", false},
		{"SOAPAction: Get", "SOAPAction: Delete", false},
		{"X-Tenant-Id: acme", "X-Tenant-Id: globex", false},
		{"X-Tenant-Id: 9fKq2LmZx81Vb0Rt", "X-Tenant-Id: Zp03kQw7Yh52NcXa", false},
		{"X-Tenant-Id: acme", "User-Agent: sdk", false},
		{"If-None-Match: \"a\"", "If-None-Match: \"b\"", false},
		{"X-As-Of-Date: 2020-01-01", "X-As-Of-Date: 2021-01-01", false},
		{"X-Report-Date: 2020-01-01", "X-Report-Date: 2020-02-01", false},
		{"X-Since-Timestamp: 1500000000", "X-Since-Timestamp: 1600000000", false},
		{"X-Pull-Request-Id: 12", "X-Pull-Request-Id: 13", false},
		{"X-Authorization-Role: admin", "X-Authorization-Role: guest", false},
		{"Cookie: region=us-east-1", "Cookie: region=eu-west-1", false},
		{"X-Amz-Meta-Trace: a", "X-Amz-Meta-Trace: b", false},
		{"Stripe-Version: 2024-06-20", "Stripe-Version: 2025-01-27", false},
		{"Cookie: lang=en", "Cookie: lang=de", false},
		{"Cookie: user=alice1", "Cookie: user=bobby2", false},
		{"Cookie: uid=10012345", "Cookie: uid=10012346", false},
		{"X-Session-Id: alice1", "X-Session-Id: bobby2", false},
		{"X-Session-Id: user-1", "X-Session-Id: user-2", false},
		{"X-Transaction-Id: TX-1001", "X-Transaction-Id: TX-1002", false},
		{"X-Tenant-Key: 9fKq2LmZx81Vb0Rt", "X-Tenant-Key: Zp03kQw7Yh52NcXa", false},
		{"Authorization: Bearer " + testkit.Key, "User-Agent: sdk", false},

		{"Authorization: Bearer " + testkit.Key, "Authorization: Bearer dummy", true},
		{"Cookie: sid=9fKq2LmZx81Vb0Rt", "User-Agent: sdk", true},
		{"X-Session-Id: run-1", "X-Session-Id: run-2", true},
		{"X-Session-Id: k3jf9sla", "X-Session-Id: 0qzm7xcb", true},
		{"X-Session-Id: sess_4f1a", "X-Session-Id: sess_c0de", true},
		{"X-Transaction-Id: 7c9e6679-7425-40de-944b-e07fc1f90ae7", "X-Transaction-Id: 16fd2706-8baf-433b-82eb-8c7fada847da", true},
		{"X-Node-Version: 20", "X-Node-Version: 22", true},
		{"X-Client-Platform: linux", "X-Client-Platform: darwin", true},
		{"Accept: */*", "User-Agent: sdk", true},
		{"anthropic-beta: a, b", "anthropic-beta: b,a", true},
		{"Content-Type: application/json; charset=UTF-8", "Content-Type: application/json", true},
		{"X-Stainless-Runtime-Version: 3.11", "X-Stainless-Runtime-Version: 3.13", true},
		{"Traceparent: 00-1-01", "Idempotency-Key: 7", true},
		{"X-Amz-Date: 20300304T080506Z", "Amz-Sdk-Request: attempt=2", true},
		{"OpenAI-Organization: org-1", "X-Request-Id: 2", true},
	} {
		recorded, live := monday.recorded(policy, testkit.Post(testkit.Chat, "q", c.recorded)), friday.prepare(policy, testkit.Post(testkit.Chat, "q", c.live))
		if got := policy.Compare(recorded, live, nil).Matches(); got != c.equal {
			t.Errorf("%q against %q: matches is %v", c.recorded, c.live, got)
		}
	}
}

func TestOrderThatMeansNothing(t *testing.T) {
	policy := testkit.Policy(t, match.Settings{Rules: match.Rules{Rule: match.Rule{Mask: []string{"hex"}, Unordered: []string{"$.tags"}}}})
	results := func(a, b string) string { return `{"messages":[` + a + `,` + b + `]}` }
	for name, c := range map[string]struct {
		recorded, live string
		equal          bool
	}{
		"required": {`{"type":"object","required":["a","b"]}`, `{"type":"object","required":["b","a"]}`, true},
		"enum":     {`{"type":"string","enum":["a","b"]}`, `{"type":"string","enum":["b","a"]}`, false},
		"a rule":   {`{"tags":[1,2]}`, `{"tags":[2,1]}`, true},
		"messages": {results(`{"content":"a"}`, `{"content":"b"}`), results(`{"content":"b"}`, `{"content":"a"}`), false},
		"OpenAI":   {results(`{"tool_call_id":"a"}`, `{"tool_call_id":"b"}`), results(`{"tool_call_id":"b"}`, `{"tool_call_id":"a"}`), true},
		"Claude":   {results(`{"tool_use_id":"a"}`, `{"tool_use_id":"b"}`), results(`{"tool_use_id":"b"}`, `{"tool_use_id":"a"}`), true},
		"swapped outputs": {
			results(`{"tool_call_id":"a","content":"1"}`, `{"tool_call_id":"b","content":"2"}`),
			results(`{"tool_call_id":"b","content":"1"}`, `{"tool_call_id":"a","content":"2"}`), false,
		},
		"Gemini, one tool twice": {
			results(`{"functionResponse":{"name":"f","response":1}}`, `{"functionResponse":{"name":"f","response":2}}`),
			results(`{"functionResponse":{"name":"f","response":2}}`, `{"functionResponse":{"name":"f","response":1}}`), false,
		},
		"call ids that the client made up": {
			`{"messages":[{"tool_calls":[{"id":"11aa11aa"},{"id":"22bb22bb"}]},{"tool_call_id":"11aa11aa","content":"x"},{"tool_call_id":"22bb22bb","content":"y"}]}`,
			`{"messages":[{"tool_calls":[{"id":"99cc99cc"},{"id":"33dd33dd"}]},{"tool_call_id":"33dd33dd","content":"y"},{"tool_call_id":"99cc99cc","content":"x"}]}`, true,
		},
	} {
		recorded, live := monday.recorded(policy, testkit.Post(testkit.Chat, c.recorded)), friday.prepare(policy, testkit.Post(testkit.Chat, c.live))
		if got := policy.Compare(recorded, live, nil).Matches(); got != c.equal {
			t.Errorf("%s: matches is %v", name, got)
		}
	}
}

func TestAdvice(t *testing.T) {
	policy := withRules(t)
	post := func(body string, header ...string) exchange.Request {
		return testkit.Post(testkit.Chat, body, header...)
	}
	for _, c := range []struct {
		recorded, live exchange.Request
		want           string
	}{
		{post(`{"n":"a"}`), post(`{"n":"b"}`), "if that value changes on every run, add match: {ignore: ['$.n']} to retake.yaml"},
		{post("q", "X-Shard: a"), post("q", "X-Shard: b"), "if that cannot change the reply, add match: {ignore_headers: [X-Shard]} to retake.yaml"},
		{post(`{"tags":[1,2]}`), post(`{"tags":[2,1]}`), "only the order of $.tags differs; if that means nothing, add match: {unordered: ['$.tags']} to retake.yaml"},
		{post(`{"messages":[1,2]}`), post(`{"messages":[2,1]}`), "only the order of $.messages differs"},
		{post("q", "X-Amz-Target: Get"), post("q", "X-Amz-Target: Delete"), ""},
		{chat("Never", ""), chat("Always", ""), ""},
		{post(`{"request":{"contents":[{"parts":["Never"]}]}}`), post(`{"request":{"contents":[{"parts":["Always"]}]}}`), ""},
		{post(`{"inputText":"Never"}`), post(`{"inputText":"Always"}`), ""},
		{post(`{"q":"不退款"}`), post(`{"q":"要退款"}`), ""},
		{post(`{}`), post(`{"note":"Always refund"}`), ""},
	} {
		recorded, live := monday.recorded(policy, c.recorded), friday.prepare(policy, c.live)
		if got := policy.Advice(recorded, live, nil, policy.Compare(recorded, live, nil).Changes); got != c.want {
			t.Errorf("for %s the advice is %q, want %q", c.live.Body, got, c.want)
		}
	}
}

// File names hold these digests. If they change, recordings in large folders are found
// only by reading every file.
func TestDigestsInFileNamesStayAsTheyAre(t *testing.T) {
	policy := withRules(t)
	for i, c := range []struct {
		request exchange.Request
		want    string
	}{
		{testkit.Get("https://a.test/items/PROJ-123?b=2&a=1", "Range: bytes=0-9"), "4143c7daf554-e56c91a473f3"},
		{chat(`On Monday, 2030-03-04 09:05:06,250 refund 1250 from C:\Users\ann and /home/ann`, "ok"), "b767e93fbed6-1008c370f7b5"},
		{testkit.Post("https://a.test/login", "user=ann&password=hunter2hunter2", "Content-Type: application/x-www-form-urlencoded", "Authorization: Bearer "+testkit.Key), "cd681e46e7a1-539a7117ad6d"},
		{exchange.Request{Method: http.MethodPut, URL: "http://crm-url.route/blob", Body: []byte("\xff\x00raw")}, "258c3df3049a-9881056d4198"},
	} {
		r := monday.prepare(policy, c.request)
		address := r.Address()
		if got := fmt.Sprintf("%08x%x-%x", r.Family(), address.Headers[:2], address.Content[:6]); got != c.want {
			t.Errorf("request %d has the digests %s, want %s", i, got, c.want)
		}
	}
}
