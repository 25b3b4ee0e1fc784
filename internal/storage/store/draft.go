package store

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/staging"
)

// A draft is what a take holds for one distinct request: one file's worth.
type draft struct {
	draftID
	take  *Take
	whole bool // it replaces the old replies outright, whatever they were

	mu         sync.Mutex
	round      string
	exchanges  []exchange.Exchange // clean, in order of arrival
	generation int64               // of the scrubber, for the one cleaned earliest
	original   match.Key           // of a request before it was scrubbed
	merged     bool

	file    string  // empty until the folder has been looked at
	old     []Entry // what the folder held for this request
	state   state
	written []byte // the file's content, while it is this take's own
	staged  bool
	saves   pacer
	pending bool // a save has been put off
}

type draftID struct {
	dir string
	key match.Key
}

// state is what a draft means for the folder.
type state int

const (
	added state = iota
	replaced
	unchanged
	failed // it would replace a success with failures alone
)

func (d *draft) insert(round string, e exchange.Exchange, generation int64) {
	if round != d.round {
		if len(d.exchanges) > 0 && e.At.Before(d.exchanges[0].At) {
			return // a straggler from a round that has been run again
		}
		d.round, d.exchanges = round, nil
	}
	if len(d.exchanges) == 0 || generation < d.generation {
		d.generation = generation
	}
	at := len(d.exchanges)
	for at > 0 && d.exchanges[at-1].At.After(e.At) {
		at--
	}
	d.exchanges = slices.Insert(d.exchanges, at, e)
}

// noteOriginal finds out whether scrubbing has made different requests equal.
func (d *draft) noteOriginal(sent, clean exchange.Request) {
	if sent.URL == clean.URL && bytes.Equal(sent.Body, clean.Body) || sent.Header.Get("Content-Encoding") != "" {
		return
	}
	key := d.take.folder.policy.Key(sent)
	d.merged = d.merged || d.original != match.Key{} && d.original != key
	d.original = key
}

// ambiguous reports whether the request succeeded in more than one way.
func (d *draft) ambiguous() bool {
	first := slices.IndexFunc(d.exchanges, func(e exchange.Exchange) bool { return e.Response.Succeeded() })
	return first >= 0 && slices.ContainsFunc(d.exchanges, func(e exchange.Exchange) bool {
		return e.Response.Succeeded() && !bytes.Equal(e.Response.Body, d.exchanges[first].Response.Body)
	})
}

// rescrub cleans the exchanges again, and reports whether any changed.
func (d *draft) rescrub(generation int64) (changed bool) {
	for i, e := range d.exchanges {
		clean, _ := d.take.folder.policy.Clean(e) // only decoding can fail, and e is decoded
		changed = changed || !clean.Response.Equal(e.Response) || clean.Response.Error != e.Response.Error ||
			!clean.Request.Equal(e.Request)
		d.exchanges[i] = clean
	}
	d.generation = generation
	return changed
}

// saveSoon saves the draft now. Each save rewrites the file, so those of a request
// that is repeated very often are put off for a moment and done together.
func (d *draft) saveSoon() error {
	const often = 16
	if len(d.exchanges) <= often || d.saves.due() {
		return d.save()
	}
	if !d.pending {
		d.pending = true
		time.AfterFunc(time.Until(d.saves.next), func() {
			d.take.gate.RLock()
			defer d.take.gate.RUnlock()
			d.mu.Lock()
			defer d.mu.Unlock()
			if d.pending && !d.take.ended {
				d.take.fail(d.save())
			}
		})
	}
	return nil
}

func (d *draft) save() error {
	defer d.saves.spent(time.Now())
	d.pending = false
	if d.file == "" {
		if err := d.locate(); err != nil {
			return err
		}
	}
	files, name := d.take.files, d.take.folder.name(d.file)
	d.align()
	if d.state = d.judge(); d.state == unchanged {
		d.staged = false
		return files.Unstage(name)
	}
	content, err := marshalChecked(d.merge(), d.key)
	if err != nil {
		return err
	}
	if d.state == added && !d.staged && !d.whole {
		swapped, err := files.Swap(name, d.written, content)
		if err != nil {
			return err
		}
		if swapped {
			d.written = content
			return nil
		}
		// Another recorder got there first, or the file there is damaged. From here
		// on this is a replacement like any other.
		d.written = nil
		d.old, _ = d.take.folder.findStored(d.dir, d.exchanges[0].Request, d.key)
		d.staged = true
		return d.save()
	}
	d.staged = true
	return files.Stage(name, content)
}

// locate finds what the folder holds for the request, and picks the draft's file:
// the one that holds just that, or else the usual name.
func (d *draft) locate() error {
	folder, request := d.take.folder, d.exchanges[0].Request
	old, err := folder.findStored(d.dir, request, d.key)
	if _, damaged := errors.AsType[*DamagedError](err); err != nil && !damaged {
		return err
	}
	d.old, d.file = old, fileName(d.dir, request, d.key)
	inFile := map[string]int{}
	for _, entry := range old {
		if inFile[entry.File]++; inFile[entry.File] == entry.Count {
			d.file = entry.File
			return nil
		}
	}
	for { // an edit may have put another request under the usual name
		_, keys, err := folder.load(d.file)
		if err != nil || !slices.ContainsFunc(keys, func(key match.Key) bool { return key != d.key }) {
			return nil //nolint:nilerr // no file is there, or a damaged one to replace
		}
		d.file = strings.TrimSuffix(d.file, ".yaml") + "-2.yaml"
	}
}

// align orders the old entries so that each stands at the index of the exchange
// that replaces it. Masks make different requests share a draft, and a run that
// asks for /items/B alone must replace the old B, not the old A.
func (d *draft) align() {
	policy := d.take.folder.policy
	if !policy.Masks() || len(d.old) < 2 {
		return
	}
	places := map[match.Key][]int{}
	for i, e := range d.exchanges[:min(len(d.exchanges), len(d.old))] {
		key := policy.UnmaskedKey(e.Request)
		places[key] = append(places[key], i)
	}
	aligned, rest := make([]Entry, len(d.old)), []Entry(nil)
	for _, old := range d.old {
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
	d.old = aligned
}

func (d *draft) judge() state {
	if len(d.old) == 0 {
		return added
	}
	elsewhere := func(e Entry) bool { return e.File != d.file }
	differs := len(d.exchanges) > len(d.old) || d.whole && (len(d.exchanges) < len(d.old) || slices.ContainsFunc(d.old, elsewhere))
	succeeds := false
	for i, e := range d.exchanges {
		differs = differs || !e.Response.Equal(d.old[i].Response)
		succeeds = succeeds || e.Response.Succeeded()
	}
	switch {
	case !differs:
		return unchanged
	case !succeeds && !d.whole && slices.ContainsFunc(d.old, func(e Entry) bool { return e.Response.Succeeded() }):
		return failed
	}
	return replaced
}

// merge returns the exchanges that the draft's file is to hold. A reply that came
// again keeps its old timing, and so its old lines.
func (d *draft) merge() []exchange.Exchange {
	merged := slices.Clone(d.exchanges)
	// The retries of a call that never got through are no recording to keep.
	keepSurplus := !d.whole && slices.ContainsFunc(d.old, func(e Entry) bool { return !e.Response.Transient() })
	for i, old := range d.old {
		e, _ := d.take.folder.policy.Clean(old.Exchange) // another tool may have left secrets in it
		if i >= len(d.exchanges) && keepSurplus {
			merged = append(merged, e)
		} else if i < len(merged) && e.Response.Equal(merged[i].Response) {
			merged[i] = e
		}
	}
	return merged
}

// withdraw takes back whatever the draft has written or staged.
func (d *draft) withdraw() (err error) {
	d.pending = false
	if d.written != nil {
		_, err = d.take.files.Swap(d.take.folder.name(d.file), d.written, nil)
	}
	return errors.Join(err, d.take.files.Unstage(d.take.folder.name(d.file)))
}

// moveTo stages the draft in another take instead.
func (d *draft) moveTo(other *staging.Area) error {
	content, err := marshalChecked(d.merge(), d.key)
	if err != nil {
		return err
	}
	name := d.take.folder.name(d.file)
	return errors.Join(other.Stage(name, content), d.take.files.Unstage(name))
}
