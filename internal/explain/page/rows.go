package page

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	"github.com/retake/retake/internal/explain/conversation"
	"github.com/retake/retake/internal/explain/diff"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/leaf/sheet"
	"github.com/retake/retake/internal/leaf/stepid"
	"github.com/retake/retake/ledger"
)

type (
	pageRow struct {
		Name string `json:"name"`
		// Group is a step's task or, if the row is Scoped, the scope of an exchange or a call.
		Group       string           `json:"group"`
		Scoped      bool             `json:"scoped"`
		Hint        string           `json:"hint"`
		Sides       []*pageStep      `json:"sides"`
		Differences []pageDifference `json:"differences"`
	}
	pageDifference struct {
		Name        string       `json:"name"`
		Verdict     diff.Verdict `json:"verdict"`
		Explanation string       `json:"explanation"`
		// Effect marks what the verdict does not tell: a changed tool call, or an edit that had an effect.
		Effect  string       `json:"effect"`
		Changes []pageChange `json:"changes"`
	}
	pageChange struct {
		Path string `json:"path"`
		// Lines holds each line's mark, and then its pieces: by turns unchanged and changed.
		Lines [][]textID `json:"lines"`
	}
	pageStep struct {
		Status   ledger.Status `json:"status"`
		Facts    string        `json:"facts"`
		Attempts []pageAttempt `json:"attempts"`
	}
	pageAttempt struct {
		Number    int            `json:"number"`
		StartMs   int64          `json:"startMs"`
		Ms        int64          `json:"ms"`
		Failed    bool           `json:"failed"`
		Opening   []pageBlock    `json:"opening"`
		Exchanges []pageExchange `json:"exchanges"`
		Closing   []pageBlock    `json:"closing"`
	}
	pageExchange struct {
		Number  int    `json:"number"`
		Earlier int    `json:"earlier"`
		Title   string `json:"title"`
		Facts   string `json:"facts"`
		Context string `json:"context"`
		// Keywords are more words that the filter finds it by.
		Keywords     string              `json:"keywords"`
		StartMs      int64               `json:"startMs"`
		FirstTokenMs int64               `json:"firstTokenMs"`
		Blocks       []pageBlock         `json:"blocks"`
		Raw          conversation.Blocks `json:"raw"`
	}
	// A pageBlock is the kind, the label and the text of a [conversation.Block].
	pageBlock [3]textID
	// A textID is a place in the page's list of texts, which holds each once.
	textID int
)

// A drawer makes the rows of one page.
type drawer struct {
	takes    []*conversation.Recording
	scope    string // that of the latest row
	scoped   bool
	rawLimit int
	texts    []string
	ids      map[string]textID
}

func newDrawer(takes []*conversation.Recording) *drawer {
	return &drawer{takes: takes, scoped: takes[0].Kind == conversation.Cassettes, rawLimit: rawLimit(takes), ids: map[string]textID{}}
}

// rowsOf returns the rows of a recording that is shown alone.
func rowsOf(r *conversation.Recording) (rows []diff.Row) {
	for _, s := range r.Steps {
		if r.Kind != conversation.Cassettes {
			rows = append(rows, diff.Row{Name: s.ID, Old: s})
			continue
		}
		for _, event := range s.AllEvents() {
			rows = append(rows, diff.Row{Scope: s.Title(), Old: event.AsStep()})
		}
	}
	return rows
}

func (d *drawer) text(text string) textID {
	id, known := d.ids[text]
	if !known {
		id = textID(len(d.texts))
		d.ids[text] = id
		d.texts = append(d.texts, abridge(text, longestText))
	}
	return id
}

func (d *drawer) blocks(list conversation.Blocks) (blocks []pageBlock) {
	for _, b := range list {
		blocks = append(blocks, pageBlock{d.text(b.Kind), d.text(b.Label), d.text(b.Text)})
	}
	return blocks
}

func (d *drawer) row(r diff.Row) (pageRow, error) {
	if r.Scope != d.scope {
		d.scope = r.Scope
		for _, take := range d.takes {
			take.Forget()
		}
	}
	step := cmp.Or(r.New, r.Old)
	p := pageRow{Name: r.Name, Group: stepid.Root(step.ID), Hint: step.Verb, Scoped: d.scoped}
	if d.scoped {
		p.Group = r.Scope
		p.Name, p.Hint = describe(step)
	}
	for _, s := range []*conversation.Step{r.Old, r.New}[:len(d.takes)] {
		side, err := d.step(s)
		if err != nil {
			return p, err
		}
		p.Sides = append(p.Sides, side)
	}
	for _, difference := range r.Differences {
		p.Differences = append(p.Differences, d.difference(difference))
	}
	return p, nil
}

// describe names a program's call or exchange, and hints at what it was about.
func describe(step *conversation.Step) (name, hint string) {
	a := step.Last()
	if len(a.Exchanges) == 0 {
		args, known := a.Arguments()
		return step.ID, sheet.Dotted(step.Verb, sheet.When(known, "%s", plain.Cut(jsonval.Text(args), 80)))
	}
	e := a.Exchanges[0]
	name, hint = e.Title(), e.Hint()
	if u, err := url.Parse(e.URL); err == nil && e.Turn == nil && e.RPCMethod == "" { // the path says more than the host
		name, hint = fmt.Sprintf("#%d %s %s", e.Number, e.Method, u.Path), u.Host
	}
	return strings.TrimSpace(e.Step + " " + name), hint
}

func (d *drawer) difference(difference *diff.Difference) pageDifference {
	p := pageDifference{Name: difference.Name, Verdict: difference.Verdict, Explanation: difference.Explanation()}
	if difference.ToolCall {
		p.Effect = "tool call"
	} else if len(difference.Output) > 0 && difference.Verdict == diff.Edited {
		p.Effect = "new output"
	}
	for _, change := range difference.Changes() {
		shown := pageChange{Path: change.Path}
		for _, excerpt := range change.Show(difference.Limits()) {
			line := []textID{d.text(string(excerpt.Mark))}
			for _, piece := range excerpt.Pieces {
				line = append(line, d.text(piece))
			}
			shown.Lines = append(shown.Lines, line)
		}
		p.Changes = append(p.Changes, shown)
	}
	return p
}

func (d *drawer) step(s *conversation.Step) (*pageStep, error) {
	if s == nil {
		return nil, nil
	}
	p := &pageStep{Status: s.Status, Facts: sheet.When(s.ID != "", "%s", sheet.Dotted(string(s.Status), s.Note, sheet.Duration(s.Ms())))}
	for _, a := range s.Attempts {
		attempt := pageAttempt{
			Number: a.Number, StartMs: a.StartMs, Ms: a.Ms, Failed: a.Error != nil || d.scoped && s.Status == ledger.Failed,
			Opening: d.blocks(a.Opening()), Closing: d.blocks(a.Closing()),
		}
		for _, event := range conversation.Flatten(a.Events()) {
			drawn, err := d.event(event)
			if err != nil {
				return nil, err
			}
			if !d.scoped {
				drawn.StartMs += a.StartMs
			}
			attempt.Exchanges = append(attempt.Exchanges, drawn)
		}
		p.Attempts = append(p.Attempts, attempt)
	}
	return p, nil
}

// event draws an exchange or, in the same form, a call inside a workflow's code step.
func (d *drawer) event(event conversation.Event) (pageExchange, error) {
	if call := event.Call; call != nil {
		blocks := append(call.Last().Opening(), call.Last().Closing()...)
		facts := sheet.Dotted(call.Verb, string(call.Status), sheet.Duration(call.Ms()))
		return pageExchange{Title: call.ID, Facts: facts, Blocks: d.blocks(blocks), Raw: blocks}, nil
	}
	e := event.Exchange
	t := cmp.Or(e.Turn, &conversation.Turn{})
	raw, err := rawBlocks(e, d.rawLimit)
	return pageExchange{
		Number: e.Number, Earlier: cmp.Or(t.Repeats, t.Continues), Title: event.Title(), Facts: e.Facts(), Context: e.Context(),
		Keywords: sheet.Dotted(sheet.When(t.API == "", "%s", e.URL), sheet.When(e.Error != "", "%d", e.Status)),
		StartMs:  e.StartMs, FirstTokenMs: e.FirstTokenMs, Blocks: d.blocks(e.Blocks()), Raw: raw,
	}, err
}
