package inspect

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

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/leaf/stepid"
	"github.com/retake/retake/ledger"
)

var (
	//go:embed page/page.html
	pageHTML string
	//go:embed page/page.css
	pageCSS string
	//go:embed page/page.js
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
		Name        string   `json:"name"`
		Verdict     Verdict  `json:"verdict"`
		Explanation string   `json:"explanation"`
		Changes     []Change `json:"changes"`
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
		Opening   blocks         `json:"opening"`
		Exchanges []pageExchange `json:"exchanges"`
		Closing   blocks         `json:"closing"`
	}
	pageExchange struct {
		Number       int    `json:"number"`
		Earlier      int    `json:"earlier"`
		Title        string `json:"title"`
		Facts        string `json:"facts"`
		Context      string `json:"context"`
		StartMs      int64  `json:"startMs"`
		FirstTokenMs int64  `json:"firstTokenMs"`
		Blocks       blocks `json:"blocks"`
		Raw          blocks `json:"raw"`
	}
)

// Page returns one HTML file that shows a recording, with another beside it if that
// is not nil. The page loads nothing, and runs no script but its own.
func Page(r, other *Recording) ([]byte, error) {
	data, takes, rows := pageData{First: -1}, []*Recording{r}, r.rows()
	if other != nil {
		c, err := Compare(r, other)
		if err != nil {
			return nil, err
		}
		takes, rows, data.Summary = append(takes, other), c.rows, "no differences"
		if len(c.Differences) > 0 {
			data.Summary = c.summary()
			first := cmp.Or(c.First, c.Differences[0].Name)
			data.First = slices.IndexFunc(rows, func(r row) bool {
				return slices.ContainsFunc(r.differences, func(d *Difference) bool { return d.Name == first })
			})
		}
	}
	for _, take := range takes {
		t := pageTake{Name: take.Name, Summary: take.summary()}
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
		data.Rows = append(data.Rows, row.page(len(takes), r.Kind))
	}
	// With no "<" in it, the data can neither end its element nor open another.
	text := bytes.ReplaceAll(r.policy.Scrubber().Bytes(jsonval.Compact(data)), []byte("<"), []byte(`\u003c`))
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

// rows returns the rows of a recording that is shown alone.
func (r *Recording) rows() (rows []row) {
	for _, s := range r.Steps {
		if r.Kind != Cassettes {
			rows = append(rows, row{name: s.ID, old: s})
			continue
		}
		for _, e := range s.exchanges() {
			rows = append(rows, row{name: e.title(), old: e.step(s.ID)})
		}
	}
	return rows
}

func (r row) page(sides int, kind Kind) pageRow {
	step := cmp.Or(r.updated, r.old)
	p := pageRow{Name: r.name, Group: stepid.Root(step.ID), Hint: step.Verb}
	if kind == Cassettes {
		e := step.last().Exchanges[0]
		p.Name, p.Group, p.Scoped, p.Hint = e.title(), step.ID, true, e.hint()
		if u, err := url.Parse(e.URL); err == nil && e.Turn == nil { // the path says more than the host
			p.Name, p.Hint = fmt.Sprintf("#%d %s %s", e.Number, e.Method, u.Path), u.Host
		}
	}
	for _, s := range []*Step{r.old, r.updated}[:sides] {
		p.Sides = append(p.Sides, s.page(kind))
	}
	for _, d := range r.differences {
		p.Differences = append(p.Differences, pageDifference{d.Name, d.Verdict, d.explanation(unquoted), d.changes()})
	}
	return p
}

// hint returns the start of the last thing that a model was told.
func (e *Exchange) hint() string {
	if e.Turn == nil || len(e.Turn.request.Messages) == 0 {
		return ""
	}
	said := blocks{}.message(e.Turn.request.Messages[len(e.Turn.request.Messages)-1])
	if len(said) == 0 {
		return ""
	}
	return plain.Line(plain.Cut(said[0].Text, 400), 80)
}

func (s *Step) page(kind Kind) *pageStep {
	if s == nil {
		return nil
	}
	p := &pageStep{Status: s.Status, Facts: when(kind != Cassettes, "%s", dotted(string(s.Status), s.Note, duration(s.ms())))}
	for _, a := range s.Attempts {
		attempt := pageAttempt{Number: a.Number, StartMs: a.StartMs, Ms: a.Ms, Failed: a.Error != nil, Opening: a.opening().cut(), Closing: a.closing().cut()}
		for _, e := range a.Exchanges {
			exchange := e.page()
			exchange.StartMs += a.StartMs
			if kind == Cassettes {
				attempt.StartMs, attempt.Failed = e.StartMs, e.Error != ""
				p.Status = map[bool]ledger.Status{false: ledger.Completed, true: ledger.Failed}[attempt.Failed]
			}
			attempt.Exchanges = append(attempt.Exchanges, exchange)
		}
		p.Attempts = append(p.Attempts, attempt)
	}
	return p
}

func (e *Exchange) page() pageExchange {
	t, req, res := cmp.Or(e.Turn, &Turn{}), e.raw.Request, e.raw.Response
	status := strings.TrimSpace(fmt.Sprint(res.Status, " ", http.StatusText(res.Status)))
	raw := blocks{}.
		with(bodyBlock, "request", wireText(e.Method+" "+e.URL, req.Header, req.Body)).
		with(bodyBlock, "response", when(res.Status != 0, "%s", wireText(status, res.Header, res.Body))).
		with(dataBlock, "stored in", e.File)
	return pageExchange{
		Number: e.Number, Earlier: cmp.Or(t.Repeats, t.Continues), Title: e.title(), Facts: e.facts(), Context: e.context(),
		StartMs: e.StartMs, FirstTokenMs: e.FirstTokenMs, Blocks: e.blocks().cut(), Raw: raw.cut(),
	}
}

func wireText(firstLine string, header http.Header, body []byte) string {
	lines := []string{firstLine}
	for _, name := range slices.Sorted(maps.Keys(header)) {
		lines = append(lines, name+": "+strings.Join(header[name], ", "))
	}
	return strings.Join(append(lines, "", bodyText(header.Get("Content-Type"), body)), "\n")
}

func (b blocks) cut() blocks {
	for i := range b {
		if short := plain.Cut(b[i].Text, pageText); short != b[i].Text {
			b[i].Text = short + "\n(cut short; the recording has the rest)"
		}
	}
	return b
}
