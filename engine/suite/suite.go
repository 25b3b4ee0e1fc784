// Package suite tests workflows. A test is one workflow under one scenario, run
// offline and held to its expectations or to its golden outputs.
package suite

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/retake/retake/engine"
	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/leaf/parallel"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/storage/store"
	"github.com/retake/retake/ledger"
)

// Options choose the tests, and how they are judged.
type Options struct {
	// Paths lists workflow files, and folders to search for them.
	Paths []string
	// Children lists more places to look for child workflows.
	Children []string
	// Scenarios, if not empty, limits the tests to scenarios of these names.
	Scenarios []string
	// Shard, from 1 to Shards, picks a share of the tests. Zero Shards means all.
	Shard, Shards int
	// Fixtures is a folder with a recording of each test in <workflow>/<scenario>,
	// where the goldens of these runs are kept too.
	Fixtures string
	// Update pins the outputs of each run that completes. NoGolden asks only that
	// runs complete.
	Update, NoGolden bool
	// GoldensOptional holds a run to its golden only if that exists.
	GoldensOptional bool
	// LiveAgents or LivePlatform first records what the tests' fixtures lack, as in
	// [engine.Options], and removes what is left over. Tests with no fixtures stay offline.
	LiveAgents, LivePlatform bool
	// Environ is the environment, as in [engine.Options].
	Environ []string
}

// A Verdict is how a test came out. A suite's is the highest of its tests'.
type Verdict int

// The verdicts.
const (
	Passed Verdict = iota
	// NoGolden is a run that completed with nothing to compare it to.
	NoGolden
	// Failed is a run that failed, drifted or did not meet its expectations.
	Failed
	// NotRecorded is a run whose fixtures or cassettes are missing or stale.
	NotRecorded
	// Invalid is a file with mistakes, or a scenario that leaves something open.
	Invalid
)

// A Test is one workflow under one scenario. For a file that could not be loaded,
// it has only its Path, Verdict and Err.
type Test struct {
	Path, Workflow, Scenario string

	Verdict  Verdict
	Duration time.Duration
	// Ledger is nil if the run never started.
	Ledger *ledger.Ledger
	// Err says why the test did not pass, unless Drift or the verdict says it all.
	Err error
	// Fixtures is the folder that the test replayed, if any.
	Fixtures string
	// Take is the live run that topped up that folder, if any.
	Take *engine.Result
	// Golden is the path of the test's golden, if one counts. Drift has a line for
	// each place where the outputs differ from it, and Pinned says that it has just
	// been written.
	Golden string
	Drift  []string
	Pinned bool

	scenario *Scenario
	folder   string // the real path of Fixtures
}

// A Report holds a suite's tests, in the order of their files and scenarios.
type Report struct {
	Tests []*Test
	// Removed lists the folders of scenarios that are gone, which recording removed.
	Removed []string
}

// Verdict returns the worst verdict of the tests.
func (r *Report) Verdict() (worst Verdict) {
	for _, t := range r.Tests {
		worst = max(worst, t.Verdict)
	}
	return worst
}

// Run runs the tests in parallel. Its error is for options that select none, scenarios
// that cannot be recorded together, or leftovers that cannot be removed.
func Run(ctx context.Context, opts Options) (*Report, error) {
	files, loader, err := find(opts.Paths, opts.Children)
	if err != nil {
		return nil, err
	}
	perFile := make([][]*Test, len(files))
	each(len(files), func(i int) { perFile[i] = opts.testsOf(loader, files[i]) })
	all := slices.Concat(perFile...)
	tests, err := opts.choose(all)
	if err != nil {
		return nil, err
	}
	report := &Report{Tests: tests}
	recording := opts.LiveAgents || opts.LivePlatform
	if recording {
		if err := opts.record(ctx, tests, all); err != nil {
			return nil, err
		}
	}
	if recording && opts.Fixtures != "" && len(opts.Scenarios) == 0 && opts.Shards == 0 {
		if report.Removed, err = removeLeftovers(opts.Fixtures, tests); err != nil {
			return nil, fmt.Errorf("remove old scenarios from %s: %w", opts.Fixtures, err)
		}
	}
	each(len(tests), func(i int) {
		if t := tests[i]; t.Err == nil {
			start := time.Now()
			t.run(ctx, opts)
			t.Duration = time.Since(start)
			if t.Verdict == NotRecorded {
				t.Err = errors.Join(t.Err, t.checkSharing(all))
			}
		}
	})
	return report, ctx.Err()
}

// Check returns the mistakes in the workflows at or under paths and in their
// scenarios, an error for each file that has any, and the number of workflows.
func Check(paths, children []string) (mistakes []error, checked int, err error) {
	files, loader, err := find(paths, children)
	if err != nil {
		return nil, 0, err
	}
	mistakes = make([]error, len(files))
	each(len(files), func(i int) {
		mistakes[i] = loader.Check(files[i])
		if w, err := loader.Load(files[i]); err == nil && mistakes[i] == nil {
			_, mistakes[i] = Scenarios(w)
		}
	})
	seen := map[string]bool{} // a mistake in the settings comes up for every workflow
	return slices.DeleteFunc(mistakes, func(err error) bool {
		if err == nil || seen[err.Error()] {
			return true
		}
		seen[err.Error()] = true
		return false
	}), len(files), nil
}

// find returns the workflow files, and a loader for which any of them may be a child.
func find(paths, children []string) ([]string, *engine.Loader, error) {
	found, err := engine.Find(paths...)
	if err != nil {
		return nil, nil, err
	}
	if _, err := engine.Find(children...); err != nil {
		return nil, nil, err
	}
	if len(found) == 0 {
		return nil, nil, files.NotFoundf("no workflow (NAME.retake.yaml) is under %s: write one with `retake init`", strings.Join(paths, ", "))
	}
	return found, &engine.Loader{Children: slices.Concat(children, found)}, nil
}

func each(n int, do func(i int)) {
	parallel.Each(n, 2*runtime.GOMAXPROCS(0), do) // code steps spend their time waiting
}

// testsOf returns a test for each scenario of a workflow file, or one that says why there is none.
func (o Options) testsOf(loader *engine.Loader, file string) (tests []*Test) {
	w, err := loader.Load(file)
	var scenarios []*Scenario
	if err == nil {
		err = w.CheckTools()
	}
	if err == nil {
		scenarios, err = Scenarios(w)
	}
	if err != nil {
		return []*Test{{Path: file, Verdict: Invalid, Err: err}}
	}
	for _, s := range scenarios {
		t := &Test{Path: file, Workflow: w.Name(), Scenario: s.Name, Fixtures: s.beside(s.written.Fixtures), scenario: s}
		if o.Fixtures != "" {
			t.Fixtures = filepath.Join(o.Fixtures, store.PortableName(t.Workflow), t.Scenario)
		}
		t.folder = realPath(t.Fixtures)
		tests = append(tests, t)
	}
	return tests
}

// choose returns the tests of the chosen scenarios that fall in the shard.
func (o Options) choose(all []*Test) (tests []*Test, err error) {
	known, invalid := map[string]bool{}, false
	for _, t := range all {
		if t.scenario == nil {
			invalid = true
		} else {
			known[t.Scenario] = true
		}
	}
	for _, name := range o.Scenarios {
		if !known[name] && !invalid {
			err = errors.Join(err, fmt.Errorf("--scenario %s: no workflow has that scenario; %s", name, plain.Suggest(name, slices.Sorted(maps.Keys(known)))))
		}
	}
	n := 0
	for _, t := range all {
		if len(o.Scenarios) == 0 || t.scenario == nil || slices.Contains(o.Scenarios, t.Scenario) {
			n++
			if o.Shards == 0 || (n-1)%o.Shards == o.Shard-1 {
				tests = append(tests, t)
			}
		}
	}
	return tests, err
}
