package diff

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/leaf/sheet"
)

// A report is the differences in the order and the groups that a reviewer reads them in.
type report struct {
	// shared holds the edits that several inputs have, such as one to a system prompt.
	shared  []*sharedEdit
	entries []*entry
}

type sharedEdit struct {
	number, places int
	example        *Change
}

func (s *sharedEdit) title() string {
	return fmt.Sprintf("edit %d, the same in %s places", s.number, humanize.Comma(int64(s.places)))
}

// An entry is one difference, or several that read alike.
type entry struct {
	// Difference is the first of them, without its shared edits.
	Difference
	edits []int
	// others names the rest.
	others []string
}

// signature is equal for changes that replace the same words in the same place.
func (c *Change) signature() string {
	if c.Edits == nil {
		return identity([]*Change{c})
	}
	return fmt.Sprintf("%q %q", c.Path, c.Edits)
}

// sharedEdits finds the changes to inputs that are also made elsewhere.
func (c *Comparison) sharedEdits() map[*Change]*sharedEdit {
	bySignature, byChange := map[string]*sharedEdit{}, map[*Change]*sharedEdit{}
	for _, d := range c.Differences {
		if d.isLone() {
			continue
		}
		for _, change := range d.Input {
			if byChange[change] == nil {
				signature := change.signature()
				bySignature[signature] = cmp.Or(bySignature[signature], &sharedEdit{example: change})
				byChange[change] = bySignature[signature]
			}
			byChange[change].places++
		}
	}
	maps.DeleteFunc(byChange, func(_ *Change, s *sharedEdit) bool { return s.places == 1 })
	return byChange
}

func (c *Comparison) report() (r report) {
	shared, alike := c.sharedEdits(), map[string]*entry{}
	for _, d := range c.Differences {
		e := &entry{Difference: *d}
		e.Input = nil
		for _, change := range d.Input {
			s := shared[change]
			if s == nil || d.isLone() {
				e.Input = append(e.Input, change)
				continue
			}
			if s.number == 0 {
				r.shared = append(r.shared, s)
				s.number = len(r.shared)
			}
			e.edits = append(e.edits, s.number)
		}
		key := fmt.Sprint(d.Explanation(), e.edits, identity(e.Input), ";", identity(e.Output))
		if first := alike[key]; first != nil && len(e.edits)+len(e.Changes()) > 0 {
			first.others = append(first.others, d.Name)
			continue
		}
		alike[key] = e
		r.entries = append(r.entries, e)
	}
	slices.SortStableFunc(r.entries, func(a, b *entry) int { return cmp.Compare(a.urgency(), b.urgency()) })
	return r
}

// urgency is lowest for a changed tool call, which changes what an agent does, and highest
// for an entry that only lists where a shared edit had no effect.
func (e *entry) urgency() int {
	switch {
	case e.ToolCall:
		return 0
	case len(e.edits) > 0 && len(e.Changes()) == 0:
		return 2
	}
	return 1
}

// notes returns the sentences that go under an entry's heading. Quote sets off a name.
func (e *entry) notes(quote func(string) string) (notes []string) {
	const mostNames = 10
	if e.edits != nil {
		notes = append(notes, fmt.Sprintf("its input has %s %s", english.PluralWord(len(e.edits), "edit", ""), plain.Numbers(e.edits)))
	}
	if e.Kept != "" {
		notes = append(notes, "compared with the nearest old request, which is still recorded in "+quote(e.Kept))
	}
	if e.others != nil {
		var names []string
		for _, name := range e.others[:min(mostNames, len(e.others))] {
			names = append(names, quote(name))
		}
		rest := len(e.others) - mostNames
		notes = append(notes, "the same in "+strings.Join(names, ", ")+sheet.When(rest > 0, " and %d more", rest))
	}
	return notes
}

// isLone reports whether only one of the recordings has the step.
func (d *Difference) isLone() bool { return d.Verdict == Added || d.Verdict == Removed }

// Explanation words the verdict.
func (d *Difference) Explanation() string { return d.explanation(unquoted) }

func unquoted(name string) string { return name }

func (d *Difference) explanation(quote func(string) string) string {
	text := map[Verdict]string{
		Diverged: "same input, different output", Edited: "the input changed", Followed: "follows from ",
		Added: "only in the new recording", Removed: "only in the old recording",
	}[d.Verdict]
	switch {
	case d.Apart != "":
		text = "the output changed, and the input only in " + d.Apart
	case d.Verdict == Followed:
		text += quote(d.After)
	case d.After != "":
		text += ", after " + quote(d.After) + " differed"
	}
	return text + sheet.When(len(d.Output) == 0 && !d.isLone(), "; the output is the same")
}

// Changes returns what is worth reading, in order: the tool calls, the input, and the rest of
// the output. A long input comes last, so that it cannot push the output out of sight.
func (d *Difference) Changes() []*Change {
	const longInput = 16 // lines
	if d.isLone() && d.After != "" {
		return nil // it ran, or did not, because of an earlier difference
	}
	if d.isLone() {
		return slices.Concat(d.Input, d.Output)
	}
	var calls, rest []*Change
	for _, c := range d.Output {
		if c.isCall {
			calls = append(calls, c)
		} else {
			rest = append(rest, c)
		}
	}
	lines := 0
	for _, c := range d.Input {
		for _, line := range c.Show(Limits{}) {
			lines += 1 + len(line.String())/lineWidth
		}
	}
	if lines > longInput {
		return slices.Concat(calls, rest, d.Input)
	}
	return slices.Concat(calls, d.Input, rest)
}

// Limits returns how much to show of each change. That is all, unless only one side has
// the step.
func (d *Difference) Limits() Limits {
	if d.isLone() {
		return Limits{Lines: 12, Width: 4 * lineWidth}
	}
	return Limits{}
}

// Foremost returns the difference to read first, or nil if there is none. That is the first
// divergence, or else the first changed tool call, or else the first changed output.
func (c *Comparison) Foremost() *Difference {
	for _, matters := range []func(*Difference) bool{
		func(d *Difference) bool { return d.Verdict == Diverged },
		func(d *Difference) bool { return d.ToolCall },
		func(d *Difference) bool { return len(d.Output) > 0 },
		func(*Difference) bool { return true },
	} {
		if i := slices.IndexFunc(c.Differences, matters); i >= 0 {
			return c.Differences[i]
		}
	}
	return nil
}

// Summary counts the differences.
func (c *Comparison) Summary() string {
	if len(c.Differences) == 0 {
		return "no differences"
	}
	counts := map[Verdict]int{}
	for _, d := range c.Differences {
		counts[d.Verdict]++
	}
	var parts []string
	for _, v := range []Verdict{Diverged, Edited, Followed, Added, Removed} {
		if counts[v] > 0 {
			parts = append(parts, humanize.Comma(int64(counts[v]))+" "+string(v))
		}
	}
	return plain.Count(len(c.Differences), "difference") + ": " + strings.Join(parts, ", ")
}

// Print writes the differences for a terminal, and nothing if there are none.
func (c *Comparison) Print(s *sheet.Sheet) {
	if len(c.Differences) == 0 {
		return
	}
	printChange := func(change *Change, limits Limits) {
		s.Add(plain.Faint, 2, change.Path)
		for _, line := range change.Show(limits) {
			s.Add(map[byte]plain.Tone{Minus: plain.Bad, Plus: plain.Good, Gap: plain.Faint}[line.Mark], 2, line.String())
		}
	}
	s.Add(plain.Bad, 0, "--- "+c.Old)
	s.Add(plain.Good, 0, "+++ "+c.New)
	r := c.report()
	for _, shared := range r.shared {
		s.Gap()
		s.Add(plain.Strong, 0, shared.title())
		printChange(shared.example, Limits{})
	}
	for _, e := range r.entries {
		s.Gap()
		s.Add(plain.Strong, 0, e.Name, e.Explanation())
		for _, note := range e.notes(unquoted) {
			s.Add(plain.Faint, 2, note)
		}
		for _, change := range e.Changes() {
			printChange(change, e.Limits())
		}
	}
	s.Gap()
	s.Add(plain.Normal, 0, c.Summary())
	if c.First != "" {
		s.Add(plain.Warning, 0, "first divergence: "+c.First)
	}
	if note := c.Hidden.Note(); note != "" {
		s.Add(plain.Faint, 0, "hidden: "+note)
	}
}
