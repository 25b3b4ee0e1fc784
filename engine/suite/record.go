package suite

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/retake/retake/fixtures"
	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/storage/staging"
	"github.com/retake/retake/internal/storage/store"
	"github.com/retake/retake/ledger"
)

// ErrNothingToRecord is the error for recording a suite in which no test has fixtures.
var ErrNothingToRecord = errors.New("no scenario has fixtures to record; give one a folder with its fixtures key, or name a folder for all with --fixtures")

// record tops up the fixtures of each test that has any. It takes one test at a time,
// since tests may share a folder, and their live calls a service. all also holds the tests
// that were not chosen, whose recordings must survive too.
func (o Options) record(ctx context.Context, tests, all []*Test) error {
	if !slices.ContainsFunc(tests, func(t *Test) bool { return t.Fixtures != "" || t.Verdict == Invalid }) {
		return ErrNothingToRecord
	}
	for _, t := range tests {
		if err := t.checkSharing(all); err != nil {
			return fmt.Errorf("nothing was called: %w", err)
		}
	}
	for _, t := range tests {
		if t.Fixtures != "" && !t.borrows(all) && ctx.Err() == nil {
			t.record(ctx, o)
		}
	}
	return ctx.Err()
}

// record runs the test live, calling only what its folder lacks. It gives a verdict only
// if that leaves no recording to judge the test by.
func (t *Test) record(ctx context.Context, o Options) {
	opts, err := t.options(o)
	if err != nil {
		t.Verdict, t.Err = Invalid, err
		return
	}
	opts.LiveAgents, opts.LivePlatform, opts.Record = o.LiveAgents, o.LivePlatform, t.Fixtures
	opts.Rerun, opts.AllowStale = nil, false // these are for the replay
	t.Take, err = t.scenario.workflow.Run(ctx, opts)
	failure, _ := errors.AsType[*ledger.Error](err)
	switch {
	case t.Take == nil || failure != nil && failure.Code.Class() == ledger.Usage:
		t.Verdict, t.Err = Invalid, err
	case failure != nil && (failure.Code.Class() > ledger.Stopped || t.Take.Recorded.KeptAside > 0):
		t.Verdict, t.Err, t.Ledger = Failed, err, t.Take.Ledger
	}
}

// removeLeftovers removes the recordings under dir of scenarios that the tested workflows
// no longer have, in a way that `retake undo` reverses. It returns their folders.
func removeLeftovers(dir string, tests []*Test) (removed []string, err error) {
	area := staging.New(dir)
	for _, folder := range leftovers(dir, tests) {
		walkErr := files.Walk(filepath.Join(dir, folder), nil, func(rel string) {
			err = errors.Join(err, area.Stage(path.Join(folder, filepath.ToSlash(rel)), nil))
		})
		if err != nil || walkErr != nil {
			return nil, errors.Join(err, walkErr, area.Close())
		}
		removed = append(removed, filepath.Join(dir, folder))
	}
	if removed == nil {
		return nil, nil
	}
	return removed, area.Publish()
}

// leftovers returns the <workflow>/<scenario> folders under dir that retake recorded for a
// tested workflow and that no test uses.
func leftovers(dir string, tests []*Test) (folders []string) {
	for _, t := range tests {
		if t.Scenario != Happy { // which every workflow has once
			continue
		}
		parent := store.PortableName(t.Workflow)
		entries, _ := os.ReadDir(filepath.Join(dir, parent)) // what cannot be read is left alone
		for _, entry := range entries {
			folder := path.Join(parent, entry.Name())
			_, err := os.Stat(filepath.Join(dir, folder, fixtures.RunFile))
			isUsed := slices.ContainsFunc(tests, func(t *Test) bool { return strings.EqualFold(t.Fixtures, filepath.Join(dir, folder)) })
			if err == nil && !isUsed {
				folders = append(folders, folder)
			}
		}
	}
	return folders
}
