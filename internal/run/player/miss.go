package player

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/retake/retake/internal/leaf/jsondiff"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/store"
)

// Explained is how many misses of a run are worth explaining in full.
const Explained = 20

// A Miss is a request that the recordings cannot answer.
type Miss struct {
	// Scope is the name of the scope that was searched.
	Scope string
	// Request is the request, scrubbed.
	Request exchange.Request
	// Recorded and Asked count the request's replies and its occurrences so far.
	Recorded, Asked int
	// Cause is set if there could be no search, as with a [store.DamagedError].
	Cause error
	// Explanation is set by [Miss.Explain].
	Explanation string

	folder *store.Folder
}

// Error names the request, and adds the explanation if there is one.
func (m *Miss) Error() string {
	text := m.Request.Method + " " + plain.Cut(m.Request.URL, 300)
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
	if m.Explanation != "" {
		text += "\n" + m.Explanation
	}
	return m.folder.Policy().Scrubber().Text(text)
}

func (m *Miss) Unwrap() error { return m.Cause }

// Explain sets the miss's explanation: the nearest recording, where it differs,
// and the rule that would mend it. That takes a read of the whole scope.
func (m *Miss) Explain() {
	if m.Cause != nil || m.Recorded > 0 {
		return
	}
	nearest, ok := m.folder.Nearest(m.Scope, m.Request)
	if !ok {
		m.Explanation = "  " + m.explainEmpty()
		return
	}
	changes := m.folder.Policy().Differences(nearest.Request, m.Request)
	lines := []string{"  nearest: " + m.folder.Path(nearest.File), jsondiff.Report(changes)}
	if masks := Masks(m.folder, nearest.Request, m.Request); masks != nil {
		lines = append(lines, fmt.Sprintf("  rule:    match: {mask: [%s]} in retake.yaml would make them equal; replay --learn adds masks", strings.Join(masks, ", ")))
	} else if len(changes) == 1 && !changes[0].IsRewording() {
		if rule, ok := ignoreRule(changes[0].Path); ok {
			lines = append(lines, fmt.Sprintf("  rule:    if that value changes on every run, add match: {ignore: [%s]} to retake.yaml", rule))
		}
	}
	m.Explanation = strings.Join(lines, "\n")
}

func ignoreRule(path string) (string, bool) {
	if name, ok := strings.CutPrefix(path, "query."); ok {
		return name, true
	}
	return "'" + strings.ReplaceAll(path, "'", "''") + "'", strings.HasPrefix(path, "$") && path != "$"
}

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

// Volatile returns the named masks for values that change from run to run
// without changing what a request means.
func Volatile() []string { return []string{"uuid", "timestamp", "tmpdir"} }

// Masks returns the fewest named masks that would make two requests of folder
// equal, or nil if none would.
func Masks(folder *store.Folder, recorded, live exchange.Request) []string {
	equalWith := func(masks []string) bool {
		loose, err := folder.Loosened(masks...)
		return err == nil && loose.Policy().Key(recorded) == loose.Policy().Key(live)
	}
	masks := append(Volatile(), "crlf")
	if !equalWith(masks) {
		return nil
	}
	for _, mask := range slices.Backward(masks) {
		if fewer := slices.DeleteFunc(slices.Clone(masks), func(other string) bool { return other == mask }); equalWith(fewer) {
			masks = fewer
		}
	}
	return masks
}
