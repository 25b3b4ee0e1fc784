package store

import (
	"fmt"
	"slices"
	"time"

	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
)

// An Imported is an exchange that was recorded elsewhere.
type Imported struct {
	exchange.Exchange
	// Source names the file that it came from.
	Source string
	// Scope is the name of the scope that it goes to.
	Scope string
}

// ImportOptions configure [Folder.Import].
type ImportOptions struct {
	// Replace drops the replies that the folder holds for the same requests.
	Replace bool
	// Manifests are those of the folders that the exchanges were exported from.
	Manifests []Manifest
	// Progress, if set, is told how many distinct requests have been saved.
	Progress func(done, total int)
}

// Import cleans exchanges and adds them to the folder. Equal requests replay in
// the order given, after the replies that the folder holds already; a reply that
// it holds is not added again. If any exchange cannot be stored as it is, the
// folder is left untouched.
//
// In the summary, Ambiguous lists the files whose replies differ and came from
// more than one source, the folder included.
func (f *Folder) Import(exchanges []Imported, opts ImportOptions) (Summary, error) {
	clean, err := CleanAll(f.policy, exchanges)
	if err != nil {
		return Summary{}, err
	}
	keepOrder(clean)
	type request struct {
		scope   string
		content match.Key
	}
	var order []request
	byRequest := map[request][]Imported{}
	for _, e := range clean {
		r := request{e.Scope, f.policy.Prepare(e.Exchange).Address().Content}
		if byRequest[r] == nil {
			order = append(order, r)
		}
		byRequest[r] = append(byRequest[r], e)
	}

	t := f.NewTake()
	t.importing = true
	t.rememberAll(opts.Manifests)
	var ambiguous []string
	for i, r := range order {
		mixed, err := t.addImported(byRequest[r], opts.Replace)
		if err != nil {
			break // the take reports it
		}
		if mixed {
			first := f.policy.Prepare(byRequest[r][0].Exchange)
			ambiguous = append(ambiguous, fileName(t.view.ScopeDir(r.scope), first, first.Address()))
		}
		if opts.Progress != nil {
			opts.Progress(i+1, len(order))
		}
	}
	summary, err := t.Publish()
	summary.Exchanges, summary.Ambiguous = len(exchanges), ambiguous
	return summary, err
}

// CleanAll cleans exchanges of every credential that any of them reveals. A body
// that cannot be decoded is an error.
func CleanAll(p *match.Policy, exchanges []Imported) ([]Imported, error) {
	clean := slices.Clone(exchanges)
	return UntilClean(p, func() ([]Imported, error) {
		for i, e := range clean {
			cleaned, err := p.Clean(e.Exchange)
			if err == nil && cleaned.Response.End != e.Response.End {
				err = fmt.Errorf("the reply is damaged: %s", cleaned.Response.Error)
			}
			if err != nil {
				return nil, fmt.Errorf("%s: %s %s: %w", e.Source, e.Request.Method, p.Scrubber().URL(e.Request.URL), err)
			}
			clean[i].Exchange = cleaned
		}
		return clean, nil
	})
}

// keepOrder gives the exchanges of each source times that rise, since many tools
// store none, or only whole seconds.
func keepOrder(exchanges []Imported) {
	last := time.Unix(0, 0)
	for i, e := range exchanges {
		startsSource := i == 0 || e.Source != exchanges[i-1].Source
		if e.At.IsZero() || !startsSource && !e.At.After(last) {
			exchanges[i].At = last.Add(time.Microsecond)
		}
		last = exchanges[i].At
	}
}

// addImported adds the exchanges of one request, and reports whether it now has different
// replies from more than one source.
func (t *Take) addImported(exchanges []Imported, replace bool) (mixed bool, err error) {
	scope := exchange.Scope{Name: exchanges[0].Scope}
	mixed = slices.ContainsFunc(exchanges, func(e Imported) bool { return e.Source != exchanges[0].Source })
	var last time.Time
	replies := map[match.Key]bool{}
	exchanges = slices.Clone(exchanges)
	if !replace {
		request := t.folder.policy.Prepare(exchanges[0].Exchange)
		probe := &draft{address: request.Address()}
		t.withScope(scope.Name, func(s *scopeTake) { t.findOld(s, probe, request) })
		for _, old := range probe.old {
			t.Keep(scope.Name, Entry{File: old.file, Index: old.index})
			if i := slices.IndexFunc(exchanges, func(e Imported) bool { return outcomeOf(e.Exchange).reply == old.reply }); i >= 0 {
				exchanges = slices.Delete(exchanges, i, i+1)
			}
			last, replies[old.reply] = old.at, true
		}
		mixed = len(exchanges) > 0 && (mixed || len(probe.old) > 0)
	}
	for _, e := range exchanges {
		if !e.At.After(last) { // whatever sorts by time must find them in the order they replay
			e.At = last.Add(time.Microsecond)
		}
		last, replies[outcomeOf(e.Exchange).reply] = e.At, true
		if err := t.Add(scope, e.Exchange); err != nil {
			return false, err
		}
	}
	return mixed && len(replies) > 1, nil
}
