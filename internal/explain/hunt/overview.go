package hunt

import (
	"slices"

	"github.com/retake/retake/internal/explain/conversation"
	"github.com/retake/retake/internal/explain/flaky"
	"github.com/retake/retake/internal/storage/match"
)

// An Overview is all that a hunt's folder holds, for people to read.
type Overview struct {
	Dir   string
	Takes []TakeOverview
	// Ranking is of the takes that finished, and nil if there are none.
	Ranking *flaky.Ranking
}

// A TakeOverview is one take. Its Outcome is empty if that is not known, as after an interrupt.
type TakeOverview struct {
	Take
	Replies []Reply
	// Finding is nil unless the take has been bisected.
	Finding *Finding
}

// ReadOverview reads a folder for which [HoldsTakes] is true.
func ReadOverview(dir string, policy *match.Policy) (*Overview, error) {
	log, err := readLog(dir)
	if err != nil {
		return nil, err
	}
	overview := &Overview{Dir: dir, Ranking: log.Ranking}
	for _, take := range log.Takes {
		one, err := readTake(take, policy)
		if err != nil {
			return nil, err
		}
		overview.Takes = append(overview.Takes, one)
	}
	if overview.Ranking == nil {
		overview.Ranking, err = rankFolders(log.Takes, policy)
	}
	return overview, err
}

func readTake(take Take, policy *match.Policy) (TakeOverview, error) {
	overview := TakeOverview{Take: take}
	calls, err := readCalls(take.Folder, policy)
	if err != nil {
		return overview, err
	}
	overview.Replies = repliesOf(calls)
	finding, err := readFinding(take.Folder)
	if finding != nil && finding.isSound(len(calls)) {
		finding.Take = take.Folder // the hunt may have been moved
		overview.Finding = finding
	}
	return overview, err
}

// rankFolders ranks the finished takes of a hunt that was killed before it could.
func rankFolders(takes []Take, policy *match.Policy) (*flaky.Ranking, error) {
	takes = slices.DeleteFunc(slices.Clone(takes), func(t Take) bool { return t.Outcome == "" })
	if len(takes) == 0 {
		return nil, nil
	}
	if !isOfWorkflow(takes[0].Folder) {
		return rankPrograms(takes, policy)
	}
	recordings := make([]*conversation.Recording, len(takes))
	for i, take := range takes {
		var err error
		if recordings[i], err = conversation.Open(take.Folder, policy); err != nil {
			return nil, err
		}
	}
	// Fixtures do not say how their run ended.
	ranking := flaky.Rank(recordings)
	ranking.Failed, ranking.Inconclusive = numbersOf(takes, Failed), numbersOf(takes, Inconclusive)
	return ranking, nil
}

// numbersOf returns the numbers of the takes that had an outcome.
func numbersOf(takes []Take, outcome Outcome) (numbers []int) {
	for i, take := range takes {
		if take.Outcome == outcome {
			numbers = append(numbers, i+1)
		}
	}
	return numbers
}
