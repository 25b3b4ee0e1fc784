package staging

import (
	"errors"
	"path"
	"slices"
)

// Publish applies all that is staged, and ends the take. After an error the take is kept aside.
func (a *Area) Publish() error {
	_, err := a.End(forAll(false))
	return err
}

// Close ends the take. What is staged is kept aside for [Accept].
func (a *Area) Close() error {
	_, err := a.End(forAll(true))
	return err
}

// Overwrite is like [Area.Publish], but keeps nothing for [Undo]. It is for removing secrets.
func (a *Area) Overwrite() error {
	_, err := a.end(forAll(false), "")
	return err
}

// A Decision is made while no other take can be published. It may still stage and
// unstage, and returns the test of which files are kept aside.
type Decision func() (isAside func(name string) bool)

func forAll(isAside bool) Decision {
	return func() func(string) bool {
		return func(string) bool { return isAside }
	}
}

// End ends the take, and publishes the files that decide does not keep aside. It returns
// the number of changes that were kept aside. If the take has not begun, it does nothing.
func (a *Area) End(decide Decision) (keptAside int, err error) { return a.end(decide, undoPrefix) }

// end is End, with the backupPrefix of [publish].
func (a *Area) end(decide Decision, backupPrefix string) (keptAside int, err error) {
	if a.root == nil {
		return 0, nil
	}
	err = locked(a.dir, func() (err error) {
		a.ending = true
		if err := finish(a.root); err != nil {
			return err
		}
		a.others = slices.DeleteFunc(homes(a.root, takePrefix), func(home string) bool { return home == a.home || !isAlive(a.dir, home) })
		isAside := decide()
		if err := a.alive.Unlock(); err != nil {
			return err
		}
		keptAside, err = a.divide(isAside, backupPrefix)
		return err
	})
	err = errors.Join(err, a.alive.Close(), a.own.Close(), a.root.Close())
	a.root, a.ending = nil, false
	return keptAside, err
}

// divide keeps some of the staged files aside, and publishes the others. It makes a second take
// only if both parts would change the folder.
func (a *Area) divide(isAside func(name string) bool, backupPrefix string) (keptAside int, err error) {
	var aside, others []string
	publishes := false
	for target := range a.staged {
		c := changeOf(target)
		if !isAside(c.Name) {
			others = append(others, target)
			publishes = publishes || !a.isPlaced(target)
			continue
		}
		aside = append(aside, target)
		if !isShared(c.Name) && c.alters(a.root, a.home) {
			keptAside++
		}
	}
	switch {
	case keptAside == 0 && !publishes:
		return 0, a.root.RemoveAll(a.home)
	case keptAside == 0:
		err = a.dropAll(aside)
	case !publishes:
		err = a.dropAll(others)
	default:
		err = a.moveAside(aside)
	}
	if err != nil {
		return keptAside, err
	}
	if !a.incomplete {
		a.mark(incompleteFile, wholeFile)
	}
	if publishes {
		_, err = publish(a.root, a.home, backupPrefix)
	}
	return keptAside, err
}

// dropAll drops some staged files. A take that is killed half-way through that is not whole.
func (a *Area) dropAll(targets []string) (err error) {
	if len(targets) > 0 {
		a.MarkUnsettled()
	}
	for _, target := range targets {
		err = errors.Join(err, a.drop(target))
	}
	return err
}

// moveAside moves files out of the take, into one of their own.
func (a *Area) moveAside(targets []string) error {
	other := path.Join(a.home, "aside")
	if a.incomplete {
		if err := create(a.root, path.Join(other, incompleteFile), nil); err != nil {
			return err
		}
	}
	a.MarkUnsettled()
	for _, target := range targets {
		if err := move(a.root, a.path(target), path.Join(other, stagedDir, target)); err != nil {
			return err
		}
	}
	return a.root.Rename(other, newHome(takePrefix, a.Batch))
}
