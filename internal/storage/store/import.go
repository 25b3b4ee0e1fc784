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
	t := f.NewTake()
	var drafts []*draft
	sources, mixed := map[*draft]string{}, map[*draft]bool{}
	for i, e := range clean {
		d := t.draft(e.Scope, e.Request)
		if len(d.exchanges) == 0 {
			drafts, sources[d] = append(drafts, d), e.Source
		}
		d.exchanges, d.generation = append(d.exchanges, e.Exchange), t.swept
		d.noteOriginal(exchanges[i].Request, e.Request)
		mixed[d] = mixed[d] || sources[d] != e.Source
	}
	var ambiguous []string
	for i, d := range drafts {
		if err := d.saveImported(opts.Replace); err != nil {
			t.fail(fmt.Errorf("save in %s: %w", f.Path(""), err))
			break
		}
		if (mixed[d] || d.state == replaced && !opts.Replace) && d.ambiguous() {
			ambiguous = append(ambiguous, d.file)
		}
		if opts.Progress != nil {
			opts.Progress(i+1, len(drafts))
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
	for known := int64(-1); known != p.Scrubber().Generation(); {
		known = p.Scrubber().Generation()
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

func (d *draft) saveImported(replace bool) error {
	if err := d.take.rememberKeys(d.exchanges[0].Request); err != nil {
		return err
	}
	if err := d.locate(); err != nil {
		return err
	}
	if d.whole = replace; !replace {
		held := make([]exchange.Exchange, len(d.old))
		for i, old := range d.old {
			held[i], _ = d.take.folder.policy.Clean(old.Exchange) // only decoding can fail, and it is decoded
			if at := slices.IndexFunc(d.exchanges, func(e exchange.Exchange) bool { return e.Response.Equal(held[i].Response) }); at >= 0 {
				d.exchanges = slices.Delete(d.exchanges, at, at+1)
			}
		}
		d.exchanges = append(held, d.exchanges...)
	}
	for i := 1; i < len(d.exchanges); i++ { // whatever sorts by time must find them in the order they replay
		if before := d.exchanges[i-1].At; !d.exchanges[i].At.After(before) {
			d.exchanges[i].At = before.Add(time.Microsecond)
		}
	}
	return d.save()
}
