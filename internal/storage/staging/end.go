package staging

import (
	"cmp"
	"errors"
	"path"
)

// Publish applies all that is staged, and ends the take. After an error the take is kept aside.
func (a *Area) Publish() error {
	_, err := a.End(func() func(string) bool { return func(string) bool { return false } })
	return err
}

// Close ends the take. What is staged is kept aside for [Accept].
func (a *Area) Close() error {
	_, err := a.End(func() func(string) bool { return func(string) bool { return true } })
	return err
}

// Overwrite is like [Area.Publish], but keeps nothing for [Undo]. It is for removing secrets.
func (a *Area) Overwrite() error {
	a.final = true
	return a.Publish()
}

// End ends the take. It calls decide while no other take can be published. That may still
// stage and unstage, and returns the test of which files are kept aside. The rest are
// published. End returns the number of changes that were kept aside.
func (a *Area) End(decide func() (isAside func(name string) bool)) (keptAside int, err error) {
	if a.root == nil {
		decide()
	}
	if a.root == nil {
		return 0, nil
	}
	defer func() {
		err = errors.Join(err, a.alive.Close(), a.root.Close())
		a.root = nil
	}()
	err = locked(a.dir, func() error {
		if err := finish(a.root); err != nil {
			return err
		}
		isAside := decide()
		var aside []string
		publishes := false
		for target := range a.staged {
			switch c := changeOf(target); {
			case isAside(c.Name):
				aside = append(aside, target)
				if !isShared(c.Name) && !a.isPlaced(target) && c.alters(a.root, a.home) {
					keptAside++
				}
			case !a.isPlaced(target):
				publishes = true
			}
		}
		if err := a.alive.Unlock(); err != nil {
			return err
		}
		if keptAside > 0 && !publishes {
			return a.dropAllBut(aside)
		}
		if err := a.setAside(aside, keptAside > 0); err != nil {
			return err
		}
		if !publishes {
			return a.root.RemoveAll(a.home)
		}
		_, err := publish(a.root, a.home, map[bool]string{false: undoPrefix}[a.final])
		return err
	})
	return keptAside, err
}

func (a *Area) dropAllBut(kept []string) (err error) {
	for _, target := range kept {
		delete(a.staged, target)
	}
	for target := range a.staged {
		err = errors.Join(err, a.drop(target))
	}
	return err
}

// setAside takes files out of the take: into one of their own if they are to be kept.
// Both takes are marked incomplete meanwhile, in case the process is killed.
func (a *Area) setAside(targets []string, keep bool) (err error) {
	if !keep {
		for _, target := range targets {
			err = errors.Join(err, a.drop(target))
		}
		return err
	}
	other := path.Join(a.home, "aside")
	if err := a.root.Mkdir(other, 0o777); err != nil {
		return err
	}
	if a.root.Rename(path.Join(a.home, wholeFile), path.Join(a.home, brokenFile)) != nil { // it was incomplete already
		err = a.root.WriteFile(path.Join(other, brokenFile), nil, 0o666)
	}
	for _, target := range targets {
		err = cmp.Or(err, move(a.root, a.path(target), path.Join(other, stagedDir, target)))
	}
	if err != nil {
		return err
	}
	return cmp.Or(a.root.Rename(other, newHome(takePrefix)), a.root.Remove(path.Join(a.home, brokenFile)))
}
