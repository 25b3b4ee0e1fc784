package store

import "slices"

// A Summary says what a take did. Files are slash-separated paths in the folder.
type Summary struct {
	// Exchanges counts what was added to the take.
	Exchanges int
	// Fixtures counts the calls of a program's steps and tools that were saved.
	Fixtures int
	// InputTokens and OutputTokens add up what the replies say they used.
	InputTokens, OutputTokens int
	// New, Replaced and Unchanged count distinct requests.
	New, Replaced, Unchanged int
	// Removed counts the cassettes that are gone because their scope asked for nothing at all.
	Removed int
	// KeptAside counts the changes that wait for `retake accept`.
	KeptAside int
	// Failures lists the files in which failures would have replaced successes.
	Failures []string
	// Contested lists the files whose replies another command had recorded, and that this
	// one would have shortened or reordered.
	Contested []string
	// Ambiguous lists the files in which equal requests, outside any scope, got
	// different replies.
	Ambiguous []string
	// Fixed counts the old files that were rewritten without a secret that they held.
	Fixed int
	// Altered says, by file, why secrets were removed from a reply's body.
	Altered map[string][]string
}

func (s *Summary) count(scope *scopeTake, g *group, what change) {
	for _, d := range g.drafts {
		switch {
		case len(g.old) == 0:
			s.New++
		case what == repeats:
			s.Unchanged++
		default:
			s.Replaced++
		}
		if scope.dir == "" && d.isAmbiguous() {
			s.Ambiguous = append(s.Ambiguous, d.file)
		}
		for _, it := range d.items {
			if !it.copied {
				s.Exchanges, s.InputTokens, s.OutputTokens = s.Exchanges+1, s.InputTokens+it.usage.Input, s.OutputTokens+it.usage.Output
			}
			s.noteAltered(d.file, it.altered)
		}
	}
}

func (s *Summary) noteAltered(file string, reasons []string) {
	for _, reason := range reasons {
		if s.Altered == nil {
			s.Altered = map[string][]string{}
		}
		if !slices.Contains(s.Altered[file], reason) {
			s.Altered[file] = append(s.Altered[file], reason)
		}
	}
}

// countReplayed counts what the run was served from the scope, and left as it was.
func (s *Summary) countReplayed(scope *scopeTake, gone Places) {
	files := map[string]bool{}
	for p := range scope.replayed {
		s.Exchanges++
		if gone[p.file] == nil {
			files[p.file] = true
		}
	}
	s.Unchanged += len(files)
}
