package cassettes

import (
	"fmt"
	"slices"
	"time"
)

// An Imported is an exchange that was recorded elsewhere.
type Imported struct {
	Exchange
	// Source names the file that it came from.
	Source string
	// Scope is the name of the scope that it goes to.
	Scope string
}

// ImportOptions configure [Folder.Import].
type ImportOptions struct {
	// Replace drops the replies that the folder holds for the same requests.
	Replace bool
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
	clean, err := f.policy.CleanAll(exchanges)
	if err != nil {
		return Summary{}, err
	}
	keepOrder(clean)
	t := f.NewTake()
	var tapes []*tape
	sources, mixed := map[*tape]string{}, map[*tape]bool{}
	for i, e := range clean {
		tp := t.tape(e.Scope, e.Request)
		if len(tp.exchanges) == 0 {
			tapes, sources[tp] = append(tapes, tp), e.Source
		}
		tp.exchanges, tp.generation = append(tp.exchanges, e.Exchange), t.swept
		tp.noteOriginal(exchanges[i].Request, e.Request)
		mixed[tp] = mixed[tp] || sources[tp] != e.Source
	}
	var ambiguous []string
	for i, tp := range tapes {
		if err := tp.saveImported(opts.Replace); err != nil {
			t.fail(fmt.Errorf("save in %s: %w", f.Path(""), err))
			break
		}
		if (mixed[tp] || tp.state == replaced && !opts.Replace) && tp.ambiguous() {
			ambiguous = append(ambiguous, tp.file)
		}
		if opts.Progress != nil {
			opts.Progress(i+1, len(tapes))
		}
	}
	summary, err := t.Publish()
	summary.Exchanges, summary.Ambiguous = len(exchanges), ambiguous
	return summary, err
}

// CleanAll cleans exchanges of every credential that any of them reveals. A body
// that cannot be decoded is an error.
func (p *Policy) CleanAll(exchanges []Imported) ([]Imported, error) {
	clean := slices.Clone(exchanges)
	for known := int64(-1); known != p.scrubber.Generation(); {
		known = p.scrubber.Generation()
		for i, e := range clean {
			cleaned, err := p.Clean(e.Exchange)
			if err == nil && cleaned.Response.End != e.Response.End {
				err = fmt.Errorf("the reply is damaged: %s", cleaned.Response.Error)
			}
			if err != nil {
				return nil, fmt.Errorf("%s: %s %s: %w", e.Source, e.Request.Method, p.scrubber.URL(e.Request.URL), err)
			}
			clean[i].Exchange = cleaned
		}
	}
	return clean, nil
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

func (tp *tape) saveImported(replace bool) error {
	if err := tp.take.rememberKeys(tp.exchanges[0].Request); err != nil {
		return err
	}
	if err := tp.locate(); err != nil {
		return err
	}
	if tp.whole = replace; !replace {
		held := make([]Exchange, len(tp.old))
		for i, old := range tp.old {
			held[i], _ = tp.take.folder.policy.Clean(old.Exchange) // only decoding can fail, and it is decoded
			if at := slices.IndexFunc(tp.exchanges, func(e Exchange) bool { return e.Response.same(held[i].Response) }); at >= 0 {
				tp.exchanges = slices.Delete(tp.exchanges, at, at+1)
			}
		}
		tp.exchanges = append(held, tp.exchanges...)
	}
	for i := 1; i < len(tp.exchanges); i++ { // whatever sorts by time must find them in the order they replay
		if before := tp.exchanges[i-1].At; !tp.exchanges[i].At.After(before) {
			tp.exchanges[i].At = before.Add(time.Microsecond)
		}
	}
	return tp.save()
}
