package player

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/retake/retake/internal/leaf/jsondiff"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/store"
)

// Explained is how many causes of misses in a run are worth explaining in full.
const Explained = 20

// A Miss is a request that the recordings cannot answer.
type Miss struct {
	// Scope is the name of the scope that was searched.
	Scope string
	// Method and URL are those of the request, scrubbed.
	Method, URL string
	// Recorded and Asked count the request's replies and its occurrences so far.
	Recorded, Asked int
	// Cause is set if there could be no search, as with a [store.DamagedError].
	Cause error
	// Explanation is set by [Miss.Explain].
	Explanation string

	// Process names the client, if its connection skipped the proxy.
	Process string
	// Repeats says that an earlier miss of the run had the same cause.
	Repeats bool
	// InSession says that the client departed from a two-way session, which only recording
	// all of it again can mend.
	InSession bool
	// IsNotContinued says that it did so in a run that would record what it lacks.
	IsNotContinued bool
	// IsPinned says that the session was replayed only because tests that share it are left out of the run.
	IsPinned bool

	folder   *store.Folder
	live     *match.Request // until the miss is explained
	bindings *match.Bindings
	// elsewhere is the folder of another test that has recorded the request, or "".
	elsewhere string
}

// Error names the request, and adds the explanation if there is one.
func (m *Miss) Error() string {
	text := exchange.Describe(m.Method, plain.Cut(m.URL, 300))
	switch {
	case m.Cause != nil:
		text = fmt.Sprintf("cannot replay %s: %v", text, m.Cause)
	case m.Recorded > 0:
		text = fmt.Sprintf("no reply left for %s: recorded %s, asked %s", text, plain.Times(m.Recorded), plain.Times(m.Asked))
	default:
		text = "no recording for " + text
	}
	if m.Scope != "" {
		text += fmt.Sprintf(" (scope %q)", m.Scope)
	}
	if m.Process != "" {
		text += ", from " + m.Process + ", which skipped the proxy"
	}
	if m.Explanation != "" {
		text += "\n" + m.Explanation
	}
	if m.elsewhere != "" {
		text += "\n  note:    " + m.folder.Path(m.elsewhere) + " has this request; if it is made once for all tests, make it in their shared set-up"
	}
	if m.IsNotContinued {
		text += "\n  The server has not seen the part that was replayed, so nothing was sent to it, and the recording is unchanged."
	}
	return m.folder.Policy().Scrubber().Text(text)
}

func (m *Miss) Unwrap() error { return m.Cause }

// Explain sets the miss's explanation: the nearest recording, where it differs, and the
// rule that would mend it. That takes a look at the whole scope. It returns a text that
// is equal for misses with one cause, or "" if the cause is the miss's own.
func (m *Miss) Explain() (cause string) {
	defer m.Release()
	if m.Cause != nil || m.Recorded > 0 {
		return ""
	}
	nearest := m.folder.Nearest(m.Scope, m.live)
	if len(nearest) == 0 {
		m.Explanation = "  " + m.explainEmpty()
		return ""
	}
	policy, recorded := m.folder.Policy(), nearest[0]
	changes := policy.Compare(recorded.Prepared, m.live, m.bindings).Changes
	for _, other := range nearest[1:] {
		if own := policy.Compare(other.Prepared, m.live, m.bindings).Changes; len(own) < len(changes) && other.Prepared.Endpoint() == m.live.Endpoint() {
			recorded, changes = other, own
		}
	}
	if len(changes) == 0 { // it differs in a header that tells it from another
		changes = policy.Compare(recorded.Prepared, m.live, m.bindings, slices.Collect(maps.Keys(recorded.Request.Header))...).Changes
	}
	report := jsondiff.Report(changes)
	m.Explanation = "  nearest: " + m.folder.Path(recorded.File) + "\n" + report
	advice := policy.Advice(recorded.Prepared, m.live, m.bindings, changes)
	if advice != "" {
		m.Explanation += "\n  rule:    " + advice
	}
	if strings.Contains(advice, "--learn") {
		return advice
	}
	return report
}

// Release lets go of the request's body, for a miss that will not be explained.
func (m *Miss) Release() { m.live, m.bindings = nil, nil }

func (m *Miss) explainEmpty() string {
	if _, err := os.Stat(m.folder.Path("")); err != nil {
		return fmt.Sprintf("the folder %s does not exist", m.folder.Path(""))
	}
	dir := m.folder.ScopeDir(m.Scope)
	text := m.folder.Path(dir) + " holds no recordings"
	scopes, _ := m.folder.Scopes() // with no list there is only less to suggest
	others := slices.DeleteFunc(scopes[1:], func(name string) bool { return name == dir })
	if similar := plain.Closest(dir, others); similar != "" {
		return text + "; a scope with a similar name is " + similar
	}
	if dir == "" && len(others) > 0 {
		return fmt.Sprintf("%s outside its scopes, such as %s; name one with --scope or the %s header", text, others[0], exchange.ScopeHeader)
	}
	if files, _ := m.folder.Files(""); dir != "" && len(files) > 0 {
		return text + "; the folder's own were recorded without scopes"
	}
	return text
}
