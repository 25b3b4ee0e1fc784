package store_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/retake/retake/internal/run/player"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/staging"
	"github.com/retake/retake/internal/storage/store"
	"github.com/retake/retake/internal/testkit"
)

// A take is what one run does to the unscoped part of a folder.
type take struct {
	command string
	verdict string // the runner's, if any: "passed" or "failed"
	fails   bool   // the run as a whole
	calls   string // as in "order=created poll=429"
}

func (c take) begin(t *testing.T, dir string) *store.Take {
	t.Helper()
	recording := open(t, dir).NewTake()
	recording.Command = c.command
	add(t, recording, "", c.calls)
	if c.verdict != "" {
		recording.SetVerdict("", c.verdict == "passed")
	}
	return recording
}

func (c take) record(t *testing.T, dir string) store.Summary {
	t.Helper()
	return end(t, c.begin(t, dir), !c.fails)
}

func end(t *testing.T, recording *store.Take, succeeded bool) store.Summary {
	t.Helper()
	finish := recording.Close
	if succeeded {
		finish = recording.Publish
	}
	summary, err := finish()
	testkit.Check(t, err)
	return summary
}

func add(t *testing.T, recording *store.Take, scope, calls string) {
	t.Helper()
	for call := range strings.FieldsSeq(calls) {
		prompt, reply, _ := strings.Cut(call, "=")
		e := run(reply)[0]
		e.Request, e.At = post(prompt), time.Now()
		testkit.Check(t, recording.Add(exchange.Scope{Name: scope}, e))
	}
}

// wantCalls checks all that a scope holds, sorted by prompt.
func wantCalls(t *testing.T, dir, scope, want string) {
	t.Helper()
	entries, err := open(t, dir).Entries(scope)
	testkit.Check(t, err)
	slices.SortStableFunc(entries, func(a, b store.Entry) int { return bytes.Compare(a.Request.Body, b.Request.Body) })
	var calls []string
	for _, e := range entries {
		calls = append(calls, fmt.Sprintf("%s=%s", e.Request.Body, e.Response.Body))
	}
	if got := strings.Join(calls, " "); got != want {
		t.Errorf("the scope %q holds %q, want %q", scope, got, want)
	}
}

func undo(t *testing.T, dir string) {
	t.Helper()
	_, err := staging.Undo(dir)
	testkit.Check(t, err)
}

// kill leaves the one take in a folder as a killed process would, with its lock free.
func kill(t *testing.T, dir string) {
	t.Helper()
	locks, err := filepath.Glob(filepath.Join(dir, staging.WorkDir, "take-*", "alive"))
	testkit.Check(t, err)
	testkit.Check(t, os.Remove(locks[0]))
}

func TestWhatIsPublished(t *testing.T) {
	for name, c := range map[string]struct {
		old            string
		take           take
		want, accepted string
	}{
		"a failed run that replaces nothing":     {"a=p", take{fails: true, calls: "a=p b=q"}, "a=p b=q", ""},
		"a failed run that stops early":          {"a=p a=q", take{fails: true, calls: "a=p"}, "a=p a=q", ""},
		"a failed run that replaces something":   {"a=old", take{fails: true, calls: "b=new a=new"}, "a=old", "a=new b=new"},
		"a passed test in a failed run":          {"a=old b=old", take{verdict: "passed", fails: true, calls: "c=new a=new"}, "a=new c=new", ""},
		"a passed test that only adds and drops": {"a=old b=old", take{verdict: "passed", calls: "c=new a=old"}, "a=old c=new", ""},
		"a passed test that asks for nothing":    {"a=old", take{verdict: "passed"}, "", ""},
		"a passed test under another command":    {"a=p a=q", take{command: "other", verdict: "passed", calls: "a=q"}, "a=q", ""},
		"a failed test in a passed run":          {"a=old", take{verdict: "failed", calls: "a=new"}, "a=old", "a=new"},
		"the same command with fewer replies":    {"a=p a=p a=done b=old", take{command: "suite", calls: "a=done"}, "a=done b=old", ""},
		"the same command with the first reply":  {"a=p a=q", take{command: "suite", calls: "a=p"}, "a=p", ""},
		"another command with fewer replies":     {"a=p a=q", take{command: "other", calls: "a=r"}, "a=p a=q", "a=r"},
		"another command with the first reply":   {"a=p a=q", take{command: "other", calls: "a=p"}, "a=p a=q", ""},
		"another command in another order":       {"a=p a=q", take{command: "other", calls: "a=q a=p"}, "a=p a=q", "a=q a=p"},
		"another command with as many replies":   {"a=p a=q", take{command: "other", calls: "a=r a=s"}, "a=r a=s", ""},
		"a failure for the last success":         {"a=p a=q", take{command: "suite", calls: "a=p a=429"}, "a=p a=q", "a=p a=429"},
		"a failure for the first success":        {"a=p a=q", take{command: "suite", calls: "a=429 a=r"}, "a=p a=q", "a=429 a=r"},
		"a failure that a passed test hides":     {"a=p", take{verdict: "passed", calls: "a=500"}, "a=p", "a=500"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			take{command: "suite", calls: c.old}.record(t, dir)
			summary := c.take.record(t, dir)
			wantCalls(t, dir, "", c.want)
			if (summary.KeptAside > 0) != (c.accepted != "") {
				t.Fatalf("the summary is %+v", summary)
			}
			if c.accepted != "" {
				accept(t, dir)
				wantCalls(t, dir, "", c.accepted)
			}
			if !strings.HasPrefix(cmp.Or(c.accepted, c.want), c.old) {
				undo(t, dir)
				wantCalls(t, dir, "", c.old)
			}
		})
	}
}

func TestOneFailedTestKeepsOnlyItsOwnScopeAside(t *testing.T) {
	dir := t.TempDir()
	for _, reply := range []string{"old", "new"} {
		recording := open(t, dir).NewTake()
		for _, scope := range []string{"good", "bad"} {
			add(t, recording, scope, "a="+reply)
			recording.SetVerdict(scope, scope == "good")
		}
		end(t, recording, false)
	}
	wantCalls(t, dir, "good", "a=new")
	wantCalls(t, dir, "bad", "a=old")
	accept(t, dir)
	wantCalls(t, dir, "bad", "a=new")
}

func TestABatchIsAcceptedAndUndoneAsOne(t *testing.T) {
	dir, scopes := t.TempDir(), []string{"one", "two", "three"}
	recordEach := func(reply string, succeeded bool) {
		for _, scope := range scopes {
			recording := open(t, dir).NewTake()
			recording.SetBatch(reply)
			add(t, recording, scope, "a="+reply)
			end(t, recording, succeeded)
		}
	}
	wantEach := func(reply string) {
		for _, scope := range scopes {
			wantCalls(t, dir, scope, "a="+reply)
		}
	}
	recordEach("first", true)
	recordEach("second", true)
	recordEach("third", false)
	accept(t, dir)
	wantEach("third")
	undo(t, dir)
	wantEach("second")
	undo(t, dir)
	wantEach("first")
	accept(t, dir)
	accept(t, dir)
	wantEach("third")
}

func TestTwoRecordersNeverMix(t *testing.T) {
	t.Run("on an empty folder", func(t *testing.T) {
		dir := t.TempDir()
		first, second := take{calls: "a=first"}.begin(t, dir), take{calls: "b=second"}.begin(t, dir)
		add(t, first, "", "b=first")
		add(t, second, "", "a=second")
		end(t, first, true)
		end(t, second, false)
		wantCalls(t, dir, "", "a=first b=first")
	})
	t.Run("when one repeats what the other replaces", func(t *testing.T) {
		dir := t.TempDir()
		take{calls: "a=old b=old"}.record(t, dir)
		first, second := take{calls: "a=first b=first"}.begin(t, dir), take{calls: "a=old b=second"}.begin(t, dir)
		end(t, first, true)
		end(t, second, true)
		wantCalls(t, dir, "", "a=old b=second")
	})
	t.Run("when one repeats what the other has only shown", func(t *testing.T) {
		dir := t.TempDir()
		first := take{calls: "a=same"}.begin(t, dir)
		take{calls: "a=same b=second"}.record(t, dir)
		add(t, first, "", "b=first")
		end(t, first, false)
		wantCalls(t, dir, "", "a=same b=second")
	})
	t.Run("when one goes on after the other has replaced it", func(t *testing.T) {
		dir := t.TempDir()
		first := take{calls: "a=first"}.begin(t, dir)
		defer end(t, first, false)
		take{calls: "a=second"}.record(t, dir)
		add(t, first, "", "b=first")
		wantCalls(t, dir, "", "a=second")
	})
}

func TestAcceptAfterAKill(t *testing.T) {
	t.Run("replaces a file of another name", func(t *testing.T) {
		dir := t.TempDir()
		take{calls: "a=p a=q"}.record(t, dir)
		file, _ := testkit.Only(t, dir)
		testkit.Check(t, os.Rename(file, filepath.Join(dir, "older-0123456789ab.yaml")))
		take{calls: "a=new"}.begin(t, dir)
		kill(t, dir)
		accept(t, dir)
		wantCalls(t, dir, "", "a=new")
	})
	t.Run("refuses to replace a part of a file", func(t *testing.T) {
		dir := foreignFolder(t)
		take{calls: "a=new"}.begin(t, dir)
		kill(t, dir)
		if _, _, err := staging.Accept(dir, true); !errors.Is(err, staging.ErrIncomplete) {
			t.Errorf("Accept gives %v", err)
		}
	})
}

func TestAcceptRefusesATakeThatLostItsFirstExchange(t *testing.T) {
	dir := t.TempDir()
	take{calls: "a=old b=old"}.record(t, dir)
	recording := open(t, dir).NewTake()
	lost := recording.Lose("", post("a"), match.ErrTooLarge)
	add(t, recording, "", "b=new")
	recording.SetVerdict("", true)
	if _, err := recording.Publish(); !errors.Is(err, lost) {
		t.Errorf("Publish gives %v", err)
	}
	if _, _, err := staging.Accept(dir, true); !errors.Is(err, staging.ErrIncomplete) {
		t.Errorf("Accept gives %v", err)
	}
	wantCalls(t, dir, "", "a=old b=old")
}

func TestToppingUpInSeveralRoundsKeepsWhatWasReplayed(t *testing.T) {
	dir := t.TempDir()
	take{calls: "a=old"}.record(t, dir)
	folder := open(t, dir)
	entries, err := folder.Entries("")
	testkit.Check(t, err)
	recording := folder.NewTake()
	for _, round := range []string{"one", "two"} {
		recording.Keep("", entries[0])
		e := testkit.OK("a", round)
		e.At = time.Now()
		testkit.Check(t, recording.Add(exchange.Scope{Round: round}, e))
	}
	end(t, recording, true)
	wantCalls(t, dir, "", "a=old a=two")
}

func TestAFolderSeesItsOwnTake(t *testing.T) {
	folder := open(t, testkit.Recorded(t, testkit.OK("q", "old")))
	replies(t, folder, post("q"))
	testkit.Save(t, folder, testkit.OK("q", "new"), testkit.OK("more", "new"))
	if entries, err := folder.Entries(""); len(entries) != 2 || err != nil {
		t.Errorf("there are %d entries, with error %v", len(entries), err)
	}
	p, request := player.New(folder, player.Options{}), folder.Policy().Prepare(testkit.OK("q", ""))
	if hit, err := p.Peek(exchange.Scope{}, request); err != nil || string(hit.Response.Body) != "new" {
		t.Fatalf("Peek gives %v and %v", hit, err)
	}
	if unused, err := p.Unused(p.Scopes()); len(unused) != 2 || err != nil {
		t.Errorf("after Peek, %v are unused, with error %v", unused, err)
	}
}
