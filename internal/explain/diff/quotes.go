package diff

import (
	"slices"

	"github.com/retake/retake/internal/leaf/similar"
)

// A rewording is the words on the lines that some changes removed and added.
type rewording struct{ removed, added wordSet }

func rewordingOf(list []*Change) rewording {
	byMark := map[byte][]string{}
	for _, c := range list {
		for _, line := range c.Lines {
			byMark[line.Mark] = append(byMark[line.Mark], line.Text)
		}
	}
	return rewording{wordsOf(byMark[Minus]...), wordsOf(byMark[Plus]...)}
}

// net leaves out the words that are on both sides.
func (r rewording) net() rewording {
	return rewording{r.removed.Without(r.added), r.added.Without(r.removed)}
}

// within reports whether other removes and adds all the words that r does.
func (r rewording) within(other rewording) bool {
	return len(r.added.Without(other.added)) == 0 && len(r.removed.Without(other.removed)) == 0
}

// A quoteIndex finds the changed answer that a changed question quotes. It shows
// what followed from what where there is no graph to say so.
type quoteIndex struct {
	byWord map[uint32]*changedAnswer // the latest, by each word that it gained
	nets   map[*Change]rewording     // of the changes to questions, which many may share
}

type changedAnswer struct {
	name string
	rewording
}

func newQuoteIndex() quoteIndex {
	return quoteIndex{map[uint32]*changedAnswer{}, map[*Change]rewording{}}
}

func (q quoteIndex) add(d *Difference) {
	changed := &changedAnswer{d.Name, rewordingOf(d.Output)}
	if len(changed.removed) == 0 {
		return // no question can have lost words to it
	}
	for _, word := range changed.net().added {
		q.byWord[word] = changed
	}
}

// source returns the name of an answer that lost and gained all the words that the
// question did, or "".
func (q quoteIndex) source(question []*Change) (name string) {
	var removed, added []uint32
	for _, c := range question {
		if _, known := q.nets[c]; !known {
			q.nets[c] = rewordingOf([]*Change{c}).net()
		}
		removed, added = slices.Concat(removed, q.nets[c].removed), slices.Concat(added, q.nets[c].added)
	}
	r := rewording{similar.NewSet(removed), similar.NewSet(added)}
	if len(r.removed) == 0 {
		return "" // a few words more are as likely an edit to the prompt
	}
	tried := map[*changedAnswer]bool{nil: true}
	for _, word := range r.added {
		if answer := q.byWord[word]; !tried[answer] && r.within(answer.rewording) {
			name = max(name, answer.name) // any will do, but always the same one
		}
		tried[q.byWord[word]] = true
	}
	return name
}
