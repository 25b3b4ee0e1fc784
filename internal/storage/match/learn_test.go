package match_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/testkit"
)

const (
	digits = "0123456789"
	hex    = digits + "abcdef"
	base36 = digits + "abcdefghijklmnopqrstuvwxyz"
	base62 = base36 + "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

// seeds is how many recordings of each kind of value are tried.
const seeds = 10

func draw(r *rand.Rand, alphabet string, n int) string {
	text := make([]byte, n)
	for i := range text {
		text[i] = alphabet[r.IntN(len(alphabet))]
	}
	return string(text)
}

func uuid(r *rand.Rand) string {
	return fmt.Sprintf("%s-%s-4%s-8%s-%s", draw(r, hex, 8), draw(r, hex, 4), draw(r, hex, 3), draw(r, hex, 3), draw(r, hex, 12))
}

// outputs holds what tools write, with values that are new on each run.
var outputs = map[string]func(*rand.Rand) string{
	"uuid":         func(r *rand.Rand) string { return fmt.Sprintf(`{"id": "%s", "url": "/orders/%[1]s"}`, uuid(r)) },
	"hex":          func(r *rand.Rand) string { return "Created ticket " + draw(r, hex, 8) },
	"upper hex":    func(r *rand.Rand) string { return "Created TKT-" + strings.ToUpper(draw(r, hex, 8)) },
	"bare":         func(r *rand.Rand) string { return draw(r, hex, 32) },
	"Nano ID":      func(r *rand.Rand) string { return `{"id":"` + draw(r, base62+"-_", 21) + `"}` },
	"URL-safe":     func(r *rand.Rand) string { return "session " + draw(r, base62+"-_", 11) + " is open" },
	"ULID":         func(r *rand.Rand) string { return "run 01JH" + draw(r, digits+"ABCDEFGHJKMNPQRSTVWXYZ", 22) },
	"prefixed":     func(r *rand.Rand) string { return "ord_" + draw(r, base62, 14) + "_draft is saved" },
	"Math.random":  func(r *rand.Rand) string { return "Created ticket " + draw(r, base36, 10+r.IntN(3)) },
	"number":       func(r *rand.Rand) string { return fmt.Sprintf(`{"orderId": %d}`, r.IntN(1e9)) },
	"short number": func(r *rand.Rand) string { return fmt.Sprint("Opened TKT-", 10000+r.IntN(90000)) },
	"in groups": func(r *rand.Rand) string {
		return "code " + draw(r, hex, 4) + "-" + draw(r, hex, 4) + "-" + draw(r, hex, 4)
	},
	"pid":         func(r *rand.Rand) string { return fmt.Sprint("Process Group PGID: ", r.IntN(1<<22)) },
	"port":        func(r *rand.Rand) string { return fmt.Sprint("Listening on http://127.0.0.1:", 32768+r.IntN(28000)) },
	"pytest":      func(r *rand.Rand) string { return fmt.Sprintf("3 passed in %.2fs", r.Float64()*20) },
	"go test":     func(r *rand.Rand) string { return fmt.Sprintf("ok  \tshop/cart\t%.3fs", r.Float64()) },
	"Go duration": func(r *rand.Rand) string { return fmt.Sprint("took ", time.Duration(r.IntN(2e6))) },
	"elapsed":     func(r *rand.Rand) string { return fmt.Sprintf(`{"elapsed_ms": %d}`, r.IntN(5000)) },
	"seconds":     func(r *rand.Rand) string { return fmt.Sprintf("Finished in %.3f seconds", r.Float64()*9) },
	"Codex": func(r *rand.Rand) string {
		return fmt.Sprintf("Chunk ID: %s\nWall time: %.4f seconds\nOriginal token count: %d", draw(r, hex, 6), r.Float64(), r.IntN(99))
	},
}

// learn returns the rules that a request on Friday teaches about one on Monday.
func learn(policy *match.Policy, recorded, live exchange.Request) []match.Limited {
	rules, _ := policy.Learn(monday.recorded(policy, recorded), friday.prepare(policy, live), nil)
	return rules
}

func TestOneLessonServesEveryLaterRun(t *testing.T) {
	strict := withRules(t)
	for name, output := range outputs {
		for seed := range uint64(seeds) {
			r := rand.New(rand.NewPCG(seed, 0))
			first, second := output(r), output(r)
			rules := learn(strict, chat("", first), chat("", second))
			if len(rules) == 0 && first != second {
				t.Errorf("%s: nothing is learnt from %q and %q", name, first, second)
				continue
			}
			policy := withRules(t, rules...)
			recorded := monday.recorded(policy, chat("", first))
			for range 20 {
				if later := output(r); len(rules) > 0 && !policy.Compare(recorded, friday.prepare(policy, chat("", later)), nil).Matches() {
					t.Errorf("%s: under %v, %q does not match %q", name, rules, first, later)
					break
				}
			}
		}
	}
}

func TestEditsTeachNothing(t *testing.T) {
	policy := withRules(t)
	image := func(seed uint64) string {
		return "data:image/png;base64," + draw(rand.New(rand.NewPCG(seed, 0)), base62, 40) + strings.Repeat("A/", 200)
	}
	for _, c := range [][2]string{
		{"Never refund", "Always refund"},
		{"password = hashPasswordWithMd5", "password = hashPasswordWithArgon2"},
		{"process 100 refunds", "process 200 refunds"},
		{"Ann took 3 apples", "Ann took 4 apples"},
		{"It must be completed in 5 seconds", "It must be completed in 6 seconds"},
		{`{"timeout_ms": 500}`, `{"timeout_ms": 600}`},
		{"wait 10.25 s", "wait 30.75 s"},
		{"paid: 150000", "paid: 275525"},
		{"seed 483920", "seed 917365"},
		{"order 100234", "order 100235"},
		{"localhost:5432", "localhost:5433"},
		{"localhost:27017", "localhost:27018"},
		{"colour #ff8800", "colour #1a2b3c"},
		{"flight BA2490", "flight LH1138"},
		{"due 2020-03-01", "due 2021-11-17"},
		{"due 2020-03-01T09:00:00Z", "due 2020-03-01T10:30:00Z"},
		{"due 2020-03-01T09:00:00Z", "due 2020-03-01T09:00:01Z"},
		{"limit 1500000000", "limit 1500000001"},
		{"in Europe/Paris", "in Asia/Tokyo"},
		{"job 7f3a9c01-approved", "job c2e8b4d6-rejected"},
		{"0a0a0a0a-1111-4111-8111-aaaaaaaaaaaa", "0a0a0a0a-1111-4111-8111-aaaaaaaaaaab"},
		{image(1), image(2)},
	} {
		if rules := append(learn(policy, chat(c[0], ""), chat(c[1], "")), learn(policy, chat("", c[0]), chat("", c[1]))...); rules != nil {
			t.Errorf("%.80q and %.80q teach %v", c[0], c[1], rules)
		}
	}
	if rules := learn(policy, testkit.Get(testkit.Chat, "X-Tenant-Id: 9fKq2LmZx81Vb0Rt"), testkit.Get(testkit.Chat, "X-Tenant-Id: Zp03kQw7Yh52NcXa")); rules != nil {
		t.Errorf("another tenant teaches %v", rules)
	}
}

func TestAnIDWithTheTimeInItFollowsWhole(t *testing.T) {
	policy := testkit.Policy(t, match.Settings{Rules: match.Rules{Rule: match.Rule{Mask: []string{`-(?P<id>[a-f]\w{7})\b`}}}})
	for _, id := range []func(at time.Time, random string) string{
		func(at time.Time, _ string) string { return fmt.Sprint("job-", at.UnixMilli()) },
		func(at time.Time, random string) string { return fmt.Sprint("job-", at.UnixMilli(), "-", random) },
		func(at time.Time, random string) string { return at.Format("INV-20060102-") + random },
	} {
		was, now := id(monday.at, "f3a1c079"), id(friday.at, "b84e2d65")
		at := monday.at.Format(" at 20060102-150405")
		var bindings match.Bindings
		bindings.Add(policy.Compare(monday.recorded(policy, chat("", was+at)), friday.prepare(policy, chat("", now+friday.at.Format(" at 20060102-150405"))), nil))
		if got := policy.FollowValue("ship "+was+at, &bindings); got != "ship "+now+at {
			t.Errorf("the reply says %q, want %q", got, "ship "+now+at)
		}
	}
}

func TestALearntDateKeepsItsDistance(t *testing.T) {
	policy := withRules(t, learn(withRules(t), chat("since 2030-03-03", ""), chat("since 2031-11-20", ""))...)
	if !matches(policy, "since 2030-03-03", "since 2031-11-20") || matches(policy, "since 2030-03-03", "since 2031-11-19") {
		t.Error("yesterday must match yesterday, and no other day")
	}
}

// The edits stand right after the words that anchor the learnt rules.
func TestAnEditMissesUnderAnyLearntRules(t *testing.T) {
	r, strict := rand.New(rand.NewPCG(1, 0)), withRules(t)
	names := slices.Sorted(maps.Keys(outputs))
	var rules []match.Limited
	for _, name := range names {
		rules = match.Merge(rules, learn(strict, chat("", outputs[name](r)), chat("", outputs[name](r)))...)
	}
	policy := withRules(t, rules...)
	leads := rapid.SampledFrom([]string{"", "Created ticket ", "session ", "run ", "code ", "order ", "process ", "took ", "Finished in ", `{"id":"`, `{"orderId": `, "Refund $"})
	words := rapid.SampledFrom(strings.Fields(`never always approved rejected refund charge customer supplier immediately tomorrow
		cancellation confirmation acknowledge overwritten Tuesday January decade facade JSON YAML non-refundable internationalizations`))
	testkit.Property(t, func(t *rapid.T) {
		var was, now string
		switch rapid.IntRange(0, 2).Draw(t, "kind") {
		case 0:
			pair := rapid.SliceOfNDistinct(words, 2, 2, rapid.ID).Draw(t, "words")
			was, now = pair[0], pair[1]
		case 1:
			was = rapid.StringMatching(`[1-9]\d{0,9}(\.\d\d)?`).Draw(t, "amount")
			at := rapid.IntRange(0, len(was)-1).Filter(func(i int) bool { return was[i] != '.' }).Draw(t, "digit")
			now = was[:at] + string('0'+(was[at]-'0'+rapid.ByteRange(1, 9).Draw(t, "by"))%10) + was[at+1:]
		case 2:
			layout := rapid.SampledFrom(append([]string{time.RFC3339}, dateLayouts...)).Draw(t, "layout")
			day := time.Date(2028, 1, 1, 9, 0, 0, 0, time.UTC).AddDate(0, 0, rapid.IntRange(0, 300).Draw(t, "day"))
			was, now = day.Format(layout), day.AddDate(0, 0, rapid.IntRange(31, 330).Draw(t, "days")).Format(layout)
		}
		lead, output := leads.Draw(t, "lead"), outputs[rapid.SampledFrom(names).Draw(t, "output")]
		request := func(r run, text string, seed uint64) exchange.Request {
			return chat(r.at.Format("Today is 2006-01-02.\n")+lead+text+" is open", output(rand.New(rand.NewPCG(seed, 0))))
		}
		recorded := monday.recorded(policy, request(monday, was, 1))
		if !policy.Compare(recorded, friday.prepare(policy, request(friday, was, 2)), nil).Matches() {
			t.Fatal("it misses with no edit")
		}
		edited := friday.prepare(policy, request(friday, now, 2))
		if policy.Compare(recorded, edited, nil).Matches() {
			t.Fatalf("%q matches %q", lead+was, lead+now)
		}
		if more, _ := policy.Learn(recorded, edited, nil); more != nil {
			t.Fatalf("%q and %q teach %v", lead+was, lead+now, more)
		}
	})
}

func TestTemporaryFoldersOfEachRuntime(t *testing.T) {
	var r *rand.Rand
	policy := withRules(t)
	for runtime, name := range map[string]func() string{
		"Python":          func() string { return "tmp" + draw(r, base36+"_", 8) },
		"Python's prefix": func() string { return "agent-" + draw(r, base36+"_", 8) + ".json" },
		"Node":            func() string { return "agent-" + draw(r, base62, 6) },
		"Go":              func() string { return fmt.Sprint("TestRefund", r.Uint32()) },
		"mktemp":          func() string { return "tmp." + draw(r, base62, 10) },
		"Rust":            func() string { return ".tmp" + draw(r, base62, 6) },
		"Deno":            func() string { return draw(r, hex, 16) },
	} {
		r = rand.New(rand.NewPCG(1, 0)) // anew for each, as a map has no order
		for range 20 * seeds {
			if was, now := "/tmp/"+name()+"/a.txt", "/tmp/"+name()+"/a.txt"; !matches(policy, was, now) {
				t.Errorf("%s: %s does not match %s", runtime, was, now)
			}
		}
	}
}
