// Package page draws recordings as one HTML file that works offline.
package page

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	_ "embed" // for the page's three parts
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/retake/retake/internal/explain/conversation"
	"github.com/retake/retake/internal/explain/diff"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/leaf/sheet"
	"github.com/retake/retake/internal/leaf/stepid"
	"github.com/retake/retake/ledger"
)

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageCSS string
	//go:embed page.js
	pageJS string
)

// pageText is how many characters of any one text the page holds.
const pageText = 200_000

// The page's script draws these. All wording is settled here, as it is for the terminal.
type (
	pageData struct {
		Takes []pageTake    `json:"takes"`
		Graph []ledger.Task `json:"graph"`
		Rows  []pageRow     `json:"rows"`
		// Summary and First, the index of the row that diverges first, are for two takes.
		Summary string `json:"summary"`
		First   int    `json:"first"`
	}
	pageTake struct {
		Name    string `json:"name"`
		Summary string `json:"summary"`
		Error   string `json:"error"`
	}
	pageRow struct {
		Name string `json:"name"`
		// Group is a step's task or, if the row is Scoped, an exchange's scope.
		Group       string           `json:"group"`
		Scoped      bool             `json:"scoped"`
		Hint        string           `json:"hint"`
		Sides       []*pageStep      `json:"sides"`
		Differences []pageDifference `json:"differences"`
	}
	pageDifference struct {
		Name        string        `json:"name"`
		Verdict     diff.Verdict  `json:"verdict"`
		Explanation string        `json:"explanation"`
		Changes     []diff.Change `json:"changes"`
	}
	pageStep struct {
		Status   ledger.Status `json:"status"`
		Facts    string        `json:"facts"`
		Attempts []pageAttempt `json:"attempts"`
	}
	pageAttempt struct {
		Number    int                 `json:"number"`
		StartMs   int64               `json:"startMs"`
		Ms        int64               `json:"ms"`
		Failed    bool                `json:"failed"`
		Opening   conversation.Blocks `json:"opening"`
		Exchanges []pageExchange      `json:"exchanges"`
		Closing   conversation.Blocks `json:"closing"`
	}
	pageExchange struct {
		Number       int                 `json:"number"`
		Earlier      int                 `json:"earlier"`
		Title        string              `json:"title"`
		Facts        string              `json:"facts"`
		Context      string              `json:"context"`
		StartMs      int64               `json:"startMs"`
		FirstTokenMs int64               `json:"firstTokenMs"`
		Blocks       conversation.Blocks `json:"blocks"`
		Raw          conversation.Blocks `json:"raw"`
	}
)

// HTML returns one HTML file that shows a recording, with another beside it if that
// is not nil. The page loads nothing, and runs no script but its own.
func HTML(r, other *conversation.Recording) ([]byte, error) {
	data, takes, rows := pageData{First: -1}, []*conversation.Recording{r}, rowsOf(r)
	if other != nil {
		c, err := diff.Compare(r, other)
		if err != nil {
			return nil, err
		}
		takes, rows, data.Summary = append(takes, other), c.Rows, "no differences"
		if len(c.Differences) > 0 {
			data.Summary = c.Summary()
			first := cmp.Or(c.First, c.Differences[0].Name)
			data.First = slices.IndexFunc(rows, func(r diff.Row) bool {
				return slices.ContainsFunc(r.Differences, func(d *diff.Difference) bool { return d.Name == first })
			})
		}
	}
	for _, take := range takes {
		t := pageTake{Name: take.Name, Summary: take.Summary()}
		if take.Error != nil {
			t.Error = take.Error.Error()
		}
		data.Takes = append(data.Takes, t)
		for _, task := range take.Graph {
			if !slices.ContainsFunc(data.Graph, func(known ledger.Task) bool { return known.ID == task.ID }) {
				data.Graph = append(data.Graph, task)
			}
		}
	}
	for _, row := range rows {
		data.Rows = append(data.Rows, drawRow(row, len(takes), r.Kind))
	}
	// With no "<" in it, the data can neither end its element nor open another.
	text := bytes.ReplaceAll(r.Policy().Scrubber().Bytes(jsonval.Compact(data)), []byte("<"), []byte(`\u003c`))
	parts := strings.NewReplacer(
		"{{styleHash}}", hash(unixLines(pageCSS)), "{{style}}", unixLines(pageCSS),
		"{{scriptHash}}", hash(unixLines(pageJS)), "{{script}}", unixLines(pageJS),
	)
	before, after, _ := strings.Cut(pageHTML, "{{data}}") // the data is too long to copy more often
	return slices.Concat([]byte(parts.Replace(before)), text, []byte(parts.Replace(after))), nil
}

// unixLines undoes a Windows checkout, as a browser does before it checks a hash.
func unixLines(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

func hash(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}

// rowsOf returns the rows of a recording that is shown alone.
func rowsOf(r *conversation.Recording) (rows []diff.Row) {
	for _, s := range r.Steps {
		if r.Kind != conversation.Cassettes {
			rows = append(rows, diff.Row{Name: s.ID, Old: s})
			continue
		}
		for _, e := range s.Exchanges() {
			rows = append(rows, diff.Row{Name: e.Title(), Old: e.AsStep(s.ID)})
		}
	}
	return rows
}

func drawRow(r diff.Row, sides int, kind conversation.Kind) pageRow {
	step := cmp.Or(r.New, r.Old)
	p := pageRow{Name: r.Name, Group: stepid.Root(step.ID), Hint: step.Verb}
	if kind == conversation.Cassettes {
		e := step.Last().Exchanges[0]
		p.Name, p.Group, p.Scoped, p.Hint = e.Title(), step.ID, true, e.Hint()
		if u, err := url.Parse(e.URL); err == nil && e.Turn == nil { // the path says more than the host
			p.Name, p.Hint = fmt.Sprintf("#%d %s %s", e.Number, e.Method, u.Path), u.Host
		}
	}
	for _, s := range []*conversation.Step{r.Old, r.New}[:sides] {
		p.Sides = append(p.Sides, drawStep(s, kind))
	}
	for _, d := range r.Differences {
		p.Differences = append(p.Differences, pageDifference{d.Name, d.Verdict, d.Explanation(), d.Changes()})
	}
	return p
}

func drawStep(s *conversation.Step, kind conversation.Kind) *pageStep {
	if s == nil {
		return nil
	}
	p := &pageStep{Status: s.Status, Facts: sheet.When(kind != conversation.Cassettes, "%s", sheet.Dotted(string(s.Status), s.Note, sheet.Duration(s.Ms())))}
	for _, a := range s.Attempts {
		attempt := pageAttempt{Number: a.Number, StartMs: a.StartMs, Ms: a.Ms, Failed: a.Error != nil, Opening: cut(a.Opening()), Closing: cut(a.Closing())}
		for _, e := range a.Exchanges {
			exchange := drawExchange(e)
			exchange.StartMs += a.StartMs
			if kind == conversation.Cassettes {
				attempt.StartMs, attempt.Failed = e.StartMs, e.Error != ""
				p.Status = map[bool]ledger.Status{false: ledger.Completed, true: ledger.Failed}[attempt.Failed]
			}
			attempt.Exchanges = append(attempt.Exchanges, exchange)
		}
		p.Attempts = append(p.Attempts, attempt)
	}
	return p
}

func drawExchange(e *conversation.Exchange) pageExchange {
	t, req, res := cmp.Or(e.Turn, &conversation.Turn{}), e.Raw().Request, e.Raw().Response
	status := strings.TrimSpace(fmt.Sprint(res.Status, " ", http.StatusText(res.Status)))
	raw := conversation.Blocks{}.
		With(conversation.BodyBlock, "request", wireText(e.Method+" "+e.URL, req.Header, req.Body)).
		With(conversation.BodyBlock, "response", sheet.When(res.Status != 0, "%s", wireText(status, res.Header, res.Body))).
		With(conversation.DataBlock, "stored in", e.File)
	return pageExchange{
		Number: e.Number, Earlier: cmp.Or(t.Repeats, t.Continues), Title: e.Title(), Facts: e.Facts(), Context: e.Context(),
		StartMs: e.StartMs, FirstTokenMs: e.FirstTokenMs, Blocks: cut(e.Blocks()), Raw: cut(raw),
	}
}

func wireText(firstLine string, header http.Header, body []byte) string {
	lines := []string{firstLine}
	for _, name := range slices.Sorted(maps.Keys(header)) {
		lines = append(lines, name+": "+strings.Join(header[name], ", "))
	}
	return strings.Join(append(lines, "", conversation.BodyText(header.Get("Content-Type"), body)), "\n")
}

func cut(b conversation.Blocks) conversation.Blocks {
	for i := range b {
		if short := plain.Cut(b[i].Text, pageText); short != b[i].Text {
			b[i].Text = short + "\n(cut short; the recording has the rest)"
		}
	}
	return b
}
