package history

import (
	"errors"
	"os"

	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/ledger"
)

// Progress keeps the ledger of a run up to date while it runs, in case it is killed.
type Progress struct {
	// Copy, if set, is the path of a second file to keep.
	Copy string

	whole *ledger.Ledger
	size  int // of the ledger, when it was last written whole
}

// rewriteLimit is the size past which updates are appended, since writing all of the
// ledger for each step would take quadratic time.
const rewriteLimit = 128 << 10

// Add saves an update, as [ledger.Ledger.Merge] takes one.
func (p *Progress) Add(update *ledger.Ledger) error {
	isFirst := p.whole == nil
	if isFirst {
		p.whole = update
	}
	p.whole.Merge(update)
	write, content := appendTo, []byte(nil)
	if p.size < rewriteLimit || len(update.Steps) == len(p.whole.Steps) {
		write, content = files.Write, jsonval.Indent(p.whole)
		p.size = len(content)
	} else {
		content = append(jsonval.Compact(ledger.Ledger{Steps: update.Steps, Effects: update.Effects, State: update.State}), '\n')
	}
	var err error
	if isFirst {
		err = Save(update) // which makes the folder
	}
	if info, statErr := os.Lstat(p.Copy); p.Copy != "" && (statErr != nil || info.Mode().IsRegular()) { // a pipe gets only the final ledger
		err = errors.Join(err, write(p.Copy, content))
	}
	return errors.Join(err, write(pathOf(p.whole.RunID), content))
}

func appendTo(path string, content []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = f.Write(content)
	return errors.Join(err, f.Close())
}
