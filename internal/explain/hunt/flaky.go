package hunt

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"

	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/storage/match"
)

// Flaky is a number of whole takes of one subject.
type Flaky struct {
	Subject Subject
	Policy  *match.Policy
	// Dir gets the takes, as Dir/1, Dir/2 and so on, and their [Log].
	Dir  string
	Runs int
	// OnStart and OnEnd are told of each take, by its number from 1.
	OnStart func(n int)
	OnEnd   func(n int, take Take)
}

func takeDir(dir string, n int) string { return filepath.Join(dir, strconv.Itoa(n)) }

// Check finds what would stop the takes, before anything is called or written.
func (f *Flaky) Check() error {
	if f.Runs < 2 {
		return fmt.Errorf("--runs %d leaves nothing to compare; ask for 2 or more", f.Runs)
	}
	for n := 1; n <= f.Runs; n++ {
		if err := checkUnused(takeDir(f.Dir, n)); err != nil {
			return err
		}
	}
	return nil
}

// Run makes the takes one after another, and ranks their steps. With an error, it still
// returns the log of those that finished, or nil if none did.
func (f *Flaky) Run(ctx context.Context) (*Log, error) {
	log := &Log{}
	stopped := f.makeTakes(ctx, log)
	if len(log.Takes) == 0 {
		return nil, stopped
	}
	ranking, err := f.Subject.rank(log.Takes, f.Policy)
	if err != nil {
		return nil, errors.Join(stopped, err)
	}
	log.Ranking = ranking
	return log, errors.Join(stopped, log.save(f.Dir, f.Policy))
}

func (f *Flaky) makeTakes(ctx context.Context, log *Log) error {
	for n := 1; n <= f.Runs; n++ {
		f.OnStart(n)
		take, err := f.Subject.next(ctx, takeDir(f.Dir, n))
		if err != nil {
			return fmt.Errorf("take %d of %d: %w; %s kept in %s", n, f.Runs, err, plain.Count(len(log.Takes), "finished take"), f.Dir)
		}
		log.Takes = append(log.Takes, take)
		f.OnEnd(n, take)
		if err := log.save(f.Dir, f.Policy); err != nil {
			return err
		}
	}
	return nil
}
