package cassettes

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/retake/retake/internal/take"
)

// A tape is what a take holds for one distinct request: one file's worth.
type tape struct {
	tapeID
	take  *Take
	whole bool // it replaces the old replies outright, whatever they were

	mu         sync.Mutex
	round      string
	exchanges  []Exchange // clean, in order of arrival
	generation int64      // of the scrubber, for the one cleaned earliest
	original   Key        // of a request before it was scrubbed
	merged     bool

	file    string  // empty until the folder has been looked at
	old     []Entry // what the folder held for this request
	state   state
	written []byte // the file's content, while it is this take's own
	staged  bool
	saves   pacer
	pending bool // a save has been put off
}

type tapeID struct {
	dir string
	key Key
}

// state is what a tape means for the folder.
type state int

const (
	added state = iota
	replaced
	unchanged
	failed // it would replace a success with failures alone
)

func (tp *tape) insert(round string, e Exchange, generation int64) {
	if round != tp.round {
		if len(tp.exchanges) > 0 && e.At.Before(tp.exchanges[0].At) {
			return // a straggler from a round that has been run again
		}
		tp.round, tp.exchanges = round, nil
	}
	if len(tp.exchanges) == 0 || generation < tp.generation {
		tp.generation = generation
	}
	at := len(tp.exchanges)
	for at > 0 && tp.exchanges[at-1].At.After(e.At) {
		at--
	}
	tp.exchanges = slices.Insert(tp.exchanges, at, e)
}

// noteOriginal finds out whether scrubbing has made different requests equal.
func (tp *tape) noteOriginal(sent, clean Request) {
	if sent.URL == clean.URL && bytes.Equal(sent.Body, clean.Body) || sent.Header.Get("Content-Encoding") != "" {
		return
	}
	key := tp.take.folder.policy.Key(sent)
	tp.merged = tp.merged || tp.original != Key{} && tp.original != key
	tp.original = key
}

// ambiguous reports whether the request succeeded in more than one way.
func (tp *tape) ambiguous() bool {
	first := slices.IndexFunc(tp.exchanges, func(e Exchange) bool { return e.Response.Succeeded() })
	return first >= 0 && slices.ContainsFunc(tp.exchanges, func(e Exchange) bool {
		return e.Response.Succeeded() && !bytes.Equal(e.Response.Body, tp.exchanges[first].Response.Body)
	})
}

// rescrub cleans the exchanges again, and reports whether any changed.
func (tp *tape) rescrub(generation int64) (changed bool) {
	for i, e := range tp.exchanges {
		clean, _ := tp.take.folder.policy.Clean(e) // only decoding can fail, and e is decoded
		changed = changed || !clean.Response.same(e.Response) || clean.Response.Error != e.Response.Error ||
			!clean.Request.same(e.Request)
		tp.exchanges[i] = clean
	}
	tp.generation = generation
	return changed
}

// saveSoon saves the tape now. Each save rewrites the file, so those of a request
// that is repeated very often are put off for a moment and done together.
func (tp *tape) saveSoon() error {
	const often = 16
	if len(tp.exchanges) <= often || tp.saves.due() {
		return tp.save()
	}
	if !tp.pending {
		tp.pending = true
		time.AfterFunc(time.Until(tp.saves.next), func() {
			tp.take.gate.RLock()
			defer tp.take.gate.RUnlock()
			tp.mu.Lock()
			defer tp.mu.Unlock()
			if tp.pending && !tp.take.ended {
				tp.take.fail(tp.save())
			}
		})
	}
	return nil
}

func (tp *tape) save() error {
	defer tp.saves.spent(time.Now())
	tp.pending = false
	if tp.file == "" {
		if err := tp.locate(); err != nil {
			return err
		}
	}
	files, name := tp.take.files, tp.take.folder.name(tp.file)
	tp.align()
	if tp.state = tp.judge(); tp.state == unchanged {
		tp.staged = false
		return files.Unstage(name)
	}
	content, err := marshalSealed(tp.merge(), tp.key)
	if err != nil {
		return err
	}
	if tp.state == added && !tp.staged && !tp.whole {
		swapped, err := files.Swap(name, tp.written, content)
		if err != nil {
			return err
		}
		if swapped {
			tp.written = content
			return nil
		}
		// Another recorder got there first, or the file there is damaged. From here
		// on this is a replacement like any other.
		tp.written = nil
		tp.old, _ = tp.take.folder.findStored(tp.dir, tp.exchanges[0].Request, tp.key)
		tp.staged = true
		return tp.save()
	}
	tp.staged = true
	return files.Stage(name, content)
}

// locate finds what the folder holds for the request, and picks the tape's file:
// the one that holds just that, or else the usual name.
func (tp *tape) locate() error {
	folder, request := tp.take.folder, tp.exchanges[0].Request
	old, err := folder.findStored(tp.dir, request, tp.key)
	if _, damaged := errors.AsType[*DamagedError](err); err != nil && !damaged {
		return err
	}
	tp.old, tp.file = old, fileName(tp.dir, request, tp.key)
	inFile := map[string]int{}
	for _, entry := range old {
		if inFile[entry.File]++; inFile[entry.File] == entry.Count {
			tp.file = entry.File
			return nil
		}
	}
	for { // an edit may have put another request under the usual name
		_, keys, err := folder.load(tp.file)
		if err != nil || !slices.ContainsFunc(keys, func(key Key) bool { return key != tp.key }) {
			return nil //nolint:nilerr // no file is there, or a damaged one to replace
		}
		tp.file = strings.TrimSuffix(tp.file, ".yaml") + "-2.yaml"
	}
}

// align orders the old entries so that each stands at the index of the exchange
// that replaces it. Masks make different requests share a tape, and a run that
// asks for /items/B alone must replace the old B, not the old A.
func (tp *tape) align() {
	policy := tp.take.folder.policy
	if !policy.Masks() || len(tp.old) < 2 {
		return
	}
	places := map[Key][]int{}
	for i, e := range tp.exchanges[:min(len(tp.exchanges), len(tp.old))] {
		key := policy.UnmaskedKey(e.Request)
		places[key] = append(places[key], i)
	}
	aligned, rest := make([]Entry, len(tp.old)), []Entry(nil)
	for _, old := range tp.old {
		if key := policy.UnmaskedKey(old.Request); len(places[key]) > 0 {
			aligned[places[key][0]], places[key] = old, places[key][1:]
		} else {
			rest = append(rest, old)
		}
	}
	for i := range aligned {
		if aligned[i].File == "" {
			aligned[i], rest = rest[0], rest[1:]
		}
	}
	tp.old = aligned
}

func (tp *tape) judge() state {
	if len(tp.old) == 0 {
		return added
	}
	elsewhere := func(e Entry) bool { return e.File != tp.file }
	differs := len(tp.exchanges) > len(tp.old) || tp.whole && (len(tp.exchanges) < len(tp.old) || slices.ContainsFunc(tp.old, elsewhere))
	succeeds := false
	for i, e := range tp.exchanges {
		differs = differs || !e.Response.same(tp.old[i].Response)
		succeeds = succeeds || e.Response.Succeeded()
	}
	switch {
	case !differs:
		return unchanged
	case !succeeds && !tp.whole && slices.ContainsFunc(tp.old, func(e Entry) bool { return e.Response.Succeeded() }):
		return failed
	}
	return replaced
}

// merge returns the exchanges that the tape's file is to hold. A reply that came
// again keeps its old timing, and so its old lines.
func (tp *tape) merge() []Exchange {
	merged := slices.Clone(tp.exchanges)
	// The retries of a call that never got through are no recording to keep.
	keepSurplus := !tp.whole && slices.ContainsFunc(tp.old, func(e Entry) bool { return !e.Response.Transient() })
	for i, old := range tp.old {
		e, _ := tp.take.folder.policy.Clean(old.Exchange) // another tool may have left secrets in it
		if i >= len(tp.exchanges) && keepSurplus {
			merged = append(merged, e)
		} else if i < len(merged) && e.Response.same(merged[i].Response) {
			merged[i] = e
		}
	}
	return merged
}

// withdraw takes back whatever the tape has written or staged.
func (tp *tape) withdraw() (err error) {
	tp.pending = false
	if tp.written != nil {
		_, err = tp.take.files.Swap(tp.take.folder.name(tp.file), tp.written, nil)
	}
	return errors.Join(err, tp.take.files.Unstage(tp.take.folder.name(tp.file)))
}

// moveTo stages the tape in another take instead.
func (tp *tape) moveTo(other *take.Take) error {
	content, err := marshalSealed(tp.merge(), tp.key)
	if err != nil {
		return err
	}
	name := tp.take.folder.name(tp.file)
	return errors.Join(other.Stage(name, content), tp.take.files.Unstage(name))
}
