package page

import (
	_ "embed" // for the page's three parts
	"io"
	"slices"

	"github.com/retake/retake/internal/explain/flaky"
	"github.com/retake/retake/internal/explain/hunt"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/leaf/sheet"
	"github.com/retake/retake/internal/storage/scrub"
)

var (
	//go:embed hunt.html
	huntHTML string
	//go:embed hunt.css
	huntCSS string
	//go:embed hunt.js
	huntJS string
)

// The script of a hunt's page draws these. A tone is a class of the style sheet.
type (
	huntData struct {
		Name     string        `json:"name"`
		Summary  string        `json:"summary"`
		Takes    []huntTake    `json:"takes"`
		Findings []huntFinding `json:"findings"`
		Suspects []huntSuspect `json:"suspects"`
		// Others has a line for each group of the steps that are not blamed.
		Others []string `json:"others"`
		// First is the index of the take that the page opens with.
		First int `json:"first"`
	}
	huntTake struct {
		Name    string      `json:"name"`
		Tone    string      `json:"tone"`
		Ending  string      `json:"ending"`
		Replies []huntQuote `json:"replies"`
		// Command opens the take in full.
		Command string `json:"command"`
	}
	huntFinding struct {
		Title    string      `json:"title"`
		Headline string      `json:"headline"`
		Replies  []huntQuote `json:"replies"`
		Evidence []huntForks `json:"evidence"`
		Advice   string      `json:"advice"`
	}
	// huntForks are those that began at one call.
	huntForks struct {
		Label        string `json:"label"`
		Tally        string `json:"tally"`
		Failed       int    `json:"failed"`
		Passed       int    `json:"passed"`
		Inconclusive int    `json:"inconclusive"`
		IsDecisive   bool   `json:"isDecisive"`
	}
	huntSuspect struct {
		Name    string      `json:"name"`
		Facts   string      `json:"facts"`
		Answers []huntQuote `json:"answers"`
	}
	huntQuote struct {
		Label string `json:"label"`
		Tone  string `json:"tone"`
		Text  string `json:"text"`
	}
)

// WriteHunt writes one HTML file that shows how a hunt's takes ended, the ranking of their
// steps, and the evidence of each bisection.
func WriteHunt(w io.Writer, overview *hunt.Overview, scrubber *scrub.Scrubber) error {
	data := huntData{Name: overview.Dir, Summary: plain.Count(len(overview.Takes), "take"), First: firstTake(overview.Takes)}
	for _, take := range overview.Takes {
		data.Takes = append(data.Takes, drawTake(take, overview))
		if take.Finding != nil {
			data.Findings = append(data.Findings, drawFinding(take.Finding))
		}
	}
	if ranking := overview.Ranking; ranking != nil {
		data.Summary, data.Others = ranking.Summary(), ranking.Blameless()
		for _, suspect := range ranking.Steps {
			if suspect.Blamed() {
				data.Suspects = append(data.Suspects, drawSuspect(suspect, ranking))
			}
		}
	}
	return writeDocument(w, huntHTML, pageCSS+huntCSS, huntJS, data, scrubber)
}

// firstTake returns the index of one that has been bisected, or else of one that failed.
func firstTake(takes []hunt.TakeOverview) int {
	if i := slices.IndexFunc(takes, func(t hunt.TakeOverview) bool { return t.Finding != nil }); i >= 0 {
		return i
	}
	return max(0, slices.IndexFunc(takes, func(t hunt.TakeOverview) bool { return t.Outcome == hunt.Failed }))
}

func drawTake(take hunt.TakeOverview, overview *hunt.Overview) huntTake {
	tones := map[hunt.Outcome]string{hunt.Passed: "completed", hunt.Failed: "failed", hunt.Inconclusive: "cancelled", "": "unknown"}
	drawn := huntTake{Name: take.Folder, Tone: tones[take.Outcome], Ending: take.String(), Command: plain.Command("retake", "view", take.Folder)}
	passing := slices.IndexFunc(overview.Takes, func(t hunt.TakeOverview) bool { return t.Outcome == hunt.Passed })
	if take.Outcome == hunt.Failed && passing >= 0 {
		drawn.Command = plain.Command("retake", "view", overview.Takes[passing].Folder, take.Folder)
	}
	for _, reply := range take.Replies {
		isCulprit := take.Finding != nil && take.Finding.Culprit.Is(reply.Call)
		label := sheet.Dotted(reply.Label, sheet.When(isCulprit, "the culprit"))
		drawn.Replies = append(drawn.Replies, quote(label, isCulprit || reply.Problem != "", reply.Said, reply.Problem))
	}
	return drawn
}

func drawFinding(f *hunt.Finding) huntFinding {
	drawn := huntFinding{Title: sheet.Dotted("Bisection of "+f.Take, f.Spending()), Headline: f.Headline(), Advice: f.Advice()}
	if f.Culprit.Call != nil {
		drawn.Replies = append(drawn.Replies, quote("its reply in "+f.Take, true, f.Culprit.Reply, ""))
	}
	if f.Culprit.PassingReply != "" {
		drawn.Replies = append(drawn.Replies, huntQuote{Label: "its reply in a fork that passed", Tone: "completed", Text: f.Culprit.PassingReply})
	}
	for _, c := range f.Evidence {
		drawn.Evidence = append(drawn.Evidence, huntForks{
			Label: f.Label(c.At), Tally: hunt.Tally(c), IsDecisive: f.IsDecisive(c.At),
			Failed: c.Failed, Passed: c.Passed, Inconclusive: c.Inconclusive,
		})
	}
	return drawn
}

// drawSuspect puts the answers that came with trouble first, since the page shows only a few until it is asked.
func drawSuspect(s *flaky.Suspect, ranking *flaky.Ranking) huntSuspect {
	drawn := huntSuspect{Name: s.ID, Facts: s.Facts()}
	troubled, others := ranking.Split(s)
	for _, a := range append(troubled, others...) {
		var said, problem string
		if a.Output != nil {
			said = jsonval.Text(a.Output)
		}
		if a.Error != nil {
			problem = a.Error.Error()
		}
		drawn.Answers = append(drawn.Answers, quote(ranking.Tally(a), s.IsAtFault(a), said, problem))
	}
	return drawn
}

func quote(label string, isBad bool, said, problem string) huntQuote {
	q := huntQuote{Label: label, Tone: "unknown", Text: said + sheet.When(said != "" && problem != "", "\n") + problem}
	if isBad {
		q.Tone = "failed"
	}
	return q
}
