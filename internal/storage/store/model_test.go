package store_test

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/retake/retake/internal/run/player"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/staging"
	"github.com/retake/retake/internal/storage/store"
	"github.com/retake/retake/internal/testkit"
)

var modelSeeds = flag.Uint64("model.seeds", 4, "how many random histories TestAnyHistory tries")

var modelScopes = []string{"", "test_a"}

// A recorder is one run. In each scope it makes the same program's requests, and each
// reply but the first names it.
type recorder struct {
	name    string
	take    *store.Take
	home    string // its folder among the takes
	todo    []call
	done    []call
	partial bool // the folder may rightly hold only a part of it
}

type call struct {
	scope string
	exchange.Exchange
}

// A world is a folder, and the runs that have used it.
type world struct {
	*testing.T
	dir     string
	random  *rand.Rand
	all     map[string]*recorder
	running []*recorder
	clock   int
}

// TestAnyHistory checks that whatever happens to a folder, each scope replays as one take,
// and undo brings back all that was removed.
func TestAnyHistory(t *testing.T) {
	for seed := range *modelSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			w := &world{T: t, dir: t.TempDir(), random: rand.New(rand.NewPCG(seed, 0)), all: map[string]*recorder{}}
			actions := []func(){w.start, w.start, w.record, w.record, w.record, w.record, w.finish, w.finish, w.fail, w.kill, w.fillDisk, w.topUp, w.accept, w.prune, w.undo}
			for range 60 {
				actions[w.random.IntN(len(actions))]()
				for _, scope := range modelScopes {
					w.checkOneTake(scope)
				}
			}
			for _, r := range w.running {
				_, _ = r.take.Close() // it may have met a full disk
			}
		})
	}
}

// conversation returns a request whose system prompt and earlier turns become shared pieces.
func conversation(turns ...string) exchange.Request {
	messages := []string{`{"role":"system","content":"` + strings.Repeat("Be brief. ", 120) + `"}`}
	for _, turn := range turns {
		messages = append(messages, `{"role":"user","content":"`+turn+strings.Repeat(" and so on", 110)+`"}`)
	}
	return post(`{"model":"m","messages":[` + strings.Join(messages, ",") + "]}")
}

var opening = conversation("hello")

func (w *world) start() {
	if len(w.running) == 2 {
		return
	}
	r := &recorder{name: fmt.Sprint("take ", len(w.all)), take: open(w.T, w.dir).NewTake()}
	w.Log("start", r.name)
	testkit.Check(w, r.take.Begin())
	homes, err := filepath.Glob(filepath.Join(w.dir, staging.WorkDir, "take-*"))
	testkit.Check(w, err)
	r.home = homes[len(homes)-1]
	for _, scope := range modelScopes {
		ask := func(request exchange.Request, reply string) {
			r.todo = append(r.todo, call{scope, testkit.Answer(request, 200, reply)})
		}
		ask(conversation("ping"), "the same in every take")
		ask(opening, r.name)
		ask(conversation("hello", r.name), r.name)
		for range 1 + w.random.IntN(3) {
			ask(conversation("hello", "is it done?"), r.name)
		}
	}
	w.all[r.name], w.running = r, append(w.running, r)
}

// withRecorder calls f with one of the running recorders, if there is any.
func (w *world) withRecorder(what string, f func(*recorder)) {
	if len(w.running) > 0 {
		r := w.running[w.random.IntN(len(w.running))]
		w.Log(what, r.name, "after", len(r.done))
		f(r)
	}
}

func (w *world) add(r *recorder) error {
	c := r.todo[0]
	r.todo, r.done = r.todo[1:], append(r.done, c)
	w.clock++
	return r.take.Add(exchange.Scope{Name: c.scope}, at(w.clock, c.Exchange))
}

func (w *world) addSome(r *recorder, n int) {
	for range min(n, len(r.todo)) {
		testkit.Check(w, w.add(r))
	}
}

func (w *world) record() {
	w.withRecorder("record", func(r *recorder) { w.addSome(r, 1+w.random.IntN(3)) })
}

func (w *world) stop(r *recorder) {
	w.running = slices.DeleteFunc(w.running, func(other *recorder) bool { return other == r })
}

// end ends a run, in which a runner may have judged some of the tests that got to their end.
func (w *world) end(r *recorder, end func() (store.Summary, error)) {
	if len(r.todo) == 0 && w.random.IntN(2) == 0 {
		r.take.SetVerdict("test_a", w.random.IntN(3) > 0)
	}
	w.stop(r)
	w.checkUndoable(r.name, func() {
		if _, err := end(); !r.partial {
			testkit.Check(w, err)
		}
	})
}

func (w *world) finish() {
	w.withRecorder("finish", func(r *recorder) {
		w.addSome(r, len(r.todo))
		w.end(r, r.take.Publish)
	})
}

func (w *world) fail() { w.withRecorder("fail", func(r *recorder) { w.end(r, r.take.Close) }) }

// kill leaves a take as a killed process would: as it is, and with its lock free.
func (w *world) kill() {
	w.withRecorder("kill", func(r *recorder) {
		w.stop(r)
		testkit.Check(w, os.Remove(filepath.Join(r.home, "alive")))
	})
}

// fillDisk has one exchange meet a staging area that cannot be written.
func (w *world) fillDisk() {
	w.withRecorder("fill the disk of", func(r *recorder) {
		staged := filepath.Join(r.home, "files")
		if len(r.todo) == 0 || os.Rename(staged, staged+".away") != nil {
			return
		}
		write(w.T, staged, "")
		if w.add(r) == nil {
			w.Fatal("the exchange was saved")
		}
		r.partial = true
		testkit.Check(w, errors.Join(os.Remove(staged), os.Rename(staged+".away", staged)))
	})
}

func (w *world) topUp() {
	w.Log("top up")
	take := open(w.T, w.dir).NewTake()
	for _, e := range w.entries("test_a") {
		take.Keep("test_a", e)
	}
	w.clock++
	testkit.Check(w, take.Add(exchange.Scope{Name: "test_a"}, at(w.clock, testkit.Answer(conversation("hello", fmt.Sprint("more ", w.clock)), 200, "added"))))
	_, err := take.Publish()
	testkit.Check(w, err)
}

func (w *world) accept() {
	w.checkUndoable("", func() {
		_, _, err := staging.Accept(w.dir, false)
		w.Log("accept:", err)
		switch {
		case errors.Is(err, staging.ErrIncomplete), errors.Is(err, staging.ErrOutdated):
			_, err = staging.Discard(w.dir)
		case errors.Is(err, staging.ErrNone):
			return
		}
		testkit.Check(w, err)
	})
}

// prune removes a scope's last exchange, as after a run that stopped short of it.
func (w *world) prune() {
	entries := w.entries(modelScopes[w.random.IntN(len(modelScopes))])
	if len(entries) < 3 {
		return
	}
	last := entries[len(entries)-1]
	w.Log("prune", last.File, last.Index)
	if r := w.all[string(last.Response.Body)]; r != nil {
		r.partial = true
	}
	w.checkUndoable("", func() { testkit.Check(w, open(w.T, w.dir).Prune(store.Places{last.File: {last.Index}})) })
}

func (w *world) undo() {
	_, err := staging.Undo(w.dir)
	w.Log("undo:", err)
	if !errors.Is(err, staging.ErrNothingToUndo) {
		testkit.Check(w, err)
	}
}

// entries fails the test if any file or piece of the scope is damaged.
func (w *world) entries(scope string) []store.Entry {
	entries, err := open(w.T, w.dir).Entries(scope)
	testkit.Check(w, err)
	return entries
}

// contents returns a line for each exchange in the folder, other than those of one take.
func (w *world) contents(except string) map[string]bool {
	lines := map[string]bool{}
	for _, scope := range modelScopes {
		for _, e := range w.entries(scope) {
			if reply := string(e.Response.Body); reply != except && w.all[reply] != nil {
				lines[fmt.Sprint(e.File, " ", e.Index, " ", reply)] = true
			}
		}
	}
	return lines
}

// checkUndoable makes a change. If that removes anything, other than what the take own had
// shown early, undo must bring it back, and accept what undo removed.
func (w *world) checkUndoable(own string, change func()) {
	before := w.contents(own)
	for _, r := range w.running { // undo brings back no more of them than they have shown so far
		r.partial = true
	}
	change()
	after := w.contents("")
	if len(missing(before, after)) == 0 {
		return
	}
	w.undo()
	undone := w.contents("")
	if lost := missing(before, undone); len(lost) > 0 {
		w.Fatalf("undo does not bring back %q", lost)
	}
	if len(missing(after, undone)) == 0 {
		return
	}
	_, _, err := staging.Accept(w.dir, true)
	testkit.Check(w, err)
	if again := w.contents(""); !maps.Equal(again, after) {
		w.Fatalf("after undo and accept the folder holds %v, want %v", again, after)
	}
}

// missing returns the lines that one state had and a later one lacks.
func missing(was, now map[string]bool) []string {
	return slices.DeleteFunc(slices.Collect(maps.Keys(was)), func(line string) bool { return now[line] })
}

// checkOneTake replays the requests of the take whose opening a scope has.
func (w *world) checkOneTake(scope string) {
	folder := open(w.T, w.dir)
	ask := func(p *player.Player, request exchange.Request) string {
		clean, err := folder.Policy().CleanRequest(request)
		testkit.Check(w, err)
		hit, err := p.Next(exchange.Scope{Name: scope}, folder.Policy().Prepare(exchange.Exchange{Request: clean}))
		if miss, ok := errors.AsType[*player.Miss](err); ok {
			testkit.Check(w, miss.Cause)
			return ""
		}
		return string(hit.Response.Body)
	}
	r := w.all[ask(player.New(folder, player.Options{}), opening)]
	if r == nil {
		return
	}
	calls := slices.DeleteFunc(slices.Clone(r.done), func(c call) bool { return c.scope != scope })
	replay := player.New(folder, player.Options{})
	for i, c := range calls {
		if got := ask(replay, c.Request); got != string(c.Response.Body) && (got != "" || !r.partial) {
			w.Fatalf("in scope %q, request %d of %s gets %q", scope, i, r.name, got)
		}
	}
	if got := ask(replay, calls[len(calls)-1].Request); got != "" && got != r.name {
		w.Fatalf("in scope %q, the replies of %s are followed by %q", scope, r.name, got)
	}
}
