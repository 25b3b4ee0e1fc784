// Package page draws recordings as one HTML file that works offline.
package page

import (
	"crypto/sha256"
	_ "embed" // for the page's parts
	"encoding/base64"
	"io"
	"slices"
	"strings"

	"github.com/retake/retake/internal/explain/conversation"
	"github.com/retake/retake/internal/explain/diff"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/storage/scrub"
	"github.com/retake/retake/ledger"
)

var (
	// documentHTML is what every page has around its body, with the security policy.
	//go:embed document.html
	documentHTML string
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageCSS string
	//go:embed dom.js
	domJS string
	//go:embed page.js
	pageJS string
)

// The page's script draws these. All wording is settled in Go, as it is for the terminal.
type (
	pageData struct {
		Takes []pageTake    `json:"takes"`
		Graph []ledger.Task `json:"graph"`
		// Summary, Hidden and First, the index of the row to read first, are for two takes.
		Summary string                 `json:"summary"`
		Hidden  string                 `json:"hidden"`
		First   int                    `json:"first"`
		Rows    jsonval.Items[pageRow] `json:"rows"`
		// Texts is filled while the rows are written, so it follows them.
		Texts *[]string `json:"texts"`
	}
	pageTake struct {
		Name    string `json:"name"`
		Summary string `json:"summary"`
		Error   string `json:"error"`
	}
)

// Write writes one HTML file that shows a recording, with another beside it if that is not nil.
func Write(w io.Writer, r, other *conversation.Recording) error {
	data := pageData{First: -1}
	takes, rows := []*conversation.Recording{r}, rowsOf(r)
	if other != nil {
		c, err := diff.Compare(r, other, diff.Options{})
		if err != nil {
			return err
		}
		takes, rows = append(takes, other), c.Rows
		data.Summary, data.Hidden = c.Summary(), c.Hidden.Note()
		foremost := c.Foremost()
		data.First = slices.IndexFunc(rows, func(r diff.Row) bool { return slices.Contains(r.Differences, foremost) })
	}
	for _, take := range takes {
		data.add(take)
	}
	d := newDrawer(takes)
	data.Rows, data.Texts = jsonval.Each(rows, d.row), &d.texts
	return writeDocument(w, pageHTML, pageCSS, pageJS, data, r.Policy().Scrubber())
}

func (data *pageData) add(take *conversation.Recording) {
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

// writeDocument writes a page from its parts. The result loads nothing, and runs no script but its
// own. Each string of the data is scrubbed alone, since the names around it are the page's
// own and must not be taken for fields that hold secrets.
func writeDocument(w io.Writer, body, style, script string, data any, scrubber *scrub.Scrubber) error {
	style, script = unixLines(style), unixLines(domJS+script)
	parts := strings.NewReplacer(
		"{{body}}", strings.TrimSpace(body),
		"{{styleHash}}", hash(style), "{{style}}", style,
		"{{scriptHash}}", hash(script), "{{script}}", script,
	)
	before, after, _ := strings.Cut(documentHTML, "{{data}}")
	if _, err := parts.WriteString(w, before); err != nil {
		return err
	}
	if err := (jsonval.Writer{InHTML: true, Text: scrubber.Text}).Write(w, data); err != nil {
		return err
	}
	_, err := parts.WriteString(w, after)
	return err
}

// unixLines undoes a Windows checkout, as a browser does before it checks a hash.
func unixLines(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

func hash(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}
