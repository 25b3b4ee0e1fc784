package page_test

import (
	"io"

	"github.com/retake/retake/internal/explain/flaky"
	"github.com/retake/retake/internal/explain/hunt"
	"github.com/retake/retake/internal/explain/hunt/changepoint"
	"github.com/retake/retake/internal/explain/internal/sample"
	"github.com/retake/retake/internal/explain/page"
)

// writeSampleHunt writes the page of a take that passed, one that failed on a bad reply and
// has been bisected, and one that was interrupted.
func writeSampleHunt(w io.Writer, bad string) error {
	finding := &hunt.Finding{
		Take: "takes/2", Ending: hunt.Found, Calls: 1, Culprit: hunt.Culprit{Call: new(1), Reply: bad, PassingReply: "fine"},
		Evidence: []changepoint.Count{{At: 1, Passed: 3, Failed: 1}, {At: 2, Failed: 2}},
	}
	decided := func(said string) []flaky.Observation {
		return []flaky.Observation{{Key: "d", ID: "decide", Output: said}}
	}
	overview := &hunt.Overview{
		Dir: "takes",
		Takes: []hunt.TakeOverview{
			{Take: hunt.Take{Folder: "takes/1", Outcome: hunt.Passed}, Replies: []hunt.Reply{{Call: 1, Label: "call 1", Said: "fine"}}},
			{Take: hunt.Take{Folder: "takes/2", Outcome: hunt.Failed}, Replies: []hunt.Reply{{Call: 1, Label: "call 1", Said: bad}}, Finding: finding},
			{Take: hunt.Take{Folder: "takes/3"}},
		},
		Ranking: flaky.RankRuns([]flaky.Run{{Seen: decided("fine")}, {Failed: true, Seen: decided(bad)}}),
	}
	return page.WriteHunt(w, overview, sample.Chain(nil).Policy().Scrubber())
}
