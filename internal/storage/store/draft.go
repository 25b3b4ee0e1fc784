package store

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"hash/maphash"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/provider"
	"github.com/retake/retake/internal/storage/scrub"
	"github.com/retake/retake/internal/storage/staging"
	"github.com/retake/retake/internal/storage/transcript"
)

// A draft is what a take holds for one distinct request: one file's worth. Its text is in
// the staging area, and not in memory.
type draft struct {
	address match.Address
	file    string
	head    []byte // the file's first lines
	round   round
	said    uint64 // the [clientsPart] of its first exchange
	items   []item // in order of arrival
	// old is what the folder held for the request, in order.
	old []oldEntry
	// generation is the scrubber's, for the item that was cleaned earliest.
	generation int64

	saveCount int
	saves     pacer
	pending   bool // a save has been put off
}

// An outcome is what judging a take needs to know of an exchange.
type outcome struct {
	at time.Time
	// reply is equal for exchanges that would replay alike, to the same variables' credentials.
	reply     match.Key
	succeeded bool
	lane      exchange.Lane
}

func outcomeOf(e exchange.Exchange) outcome {
	var variables []string
	for _, values := range e.Request.Header {
		for _, s := range scrub.FindStandIns(strings.Join(values, " ")) {
			variables = append(variables, s.Variable())
		}
	}
	slices.Sort(variables)
	key := match.ReplyKey(e.Response)
	return outcome{e.At, sha256.Sum256(append(key[:], strings.Join(variables, "")...)), e.Response.Succeeded(), e.Request.Lane}
}

// An item is one exchange of a draft.
type item struct {
	outcome
	// text is its lines until they are saved. Then they are size bytes at offset in the file.
	text         []byte
	offset, size int64

	request, body uint64 // hashes, to tell whether equal requests got different replies
	usage         provider.Usage
	checksum      bool     // alone in a file, it may have one
	altered       []string // why its reply was scrubbed
	copied        bool     // from the folder, to stand before the replies that are added
}

var hashSeed = maphash.MakeSeed()

// encode returns the item for a clean exchange with its prepared request, and the pieces that it names.
func (f *Folder) encode(e exchange.Exchange, request *match.Request) (item, []piece, error) {
	outline, pieces := f.pieces.split(request)
	text, err := marshalInteraction(e, outline)
	it := item{
		outcome: outcomeOf(e), text: text, size: int64(len(text)), checksum: addressDecides(e.Request),
		request: maphash.String(hashSeed, fmt.Sprint(e.Request.URL, e.Request.Header)) ^ maphash.Bytes(hashSeed, e.Request.Body),
		body:    maphash.Bytes(hashSeed, e.Response.Body),
		usage:   provider.UsageOf(e.Response.ContentType(), e.Response.Body),
	}
	if transcript.Is(e.Response.ContentType()) { // the client's messages are as much a part of its request
		said := clientsPart(e.Response)
		it.request, it.body, it.checksum = it.request^said, maphash.Bytes(hashSeed, it.reply[:]), it.checksum && said == 0
	}
	return it, pieces, err
}

// An oldEntry is an exchange that the folder holds.
type oldEntry struct {
	outcome
	place
	count   int         // of the exchanges in its file
	info    fs.FileInfo // of its file, when that was read
	command string
	exact   bool // it has the draft's content, and does not merely match it
	lenient bool // it lacks headers that the draft has
	// cleanAt is a generation of the scrubber that finds no secret in it, or -1.
	cleanAt int64
}

type place struct {
	file  string
	index int
}

// A round is one run of a scope. Several may overlap, as when each of a runner's workers sets
// up the same fixture.
type round struct {
	name  string
	began time.Time
}

// insert adds an item in its place. One of a later round replaces those that earlier rounds
// recorded, but not those copied from the folder, which each round is served again.
func (d *draft) insert(r round, it item, generation int64) (replacedRound bool) {
	isRecorded := func(it item) bool { return !it.copied }
	if r.name != d.round.name && slices.ContainsFunc(d.items, isRecorded) {
		if r.began.Before(d.round.began) {
			return true // a later round has the request
		}
		d.items, replacedRound = slices.DeleteFunc(d.items, isRecorded), true
	}
	d.round = r
	if len(d.items) == 0 || generation < d.generation {
		d.generation = generation
	}
	at := len(d.items)
	for at > 0 && d.items[at-1].at.After(it.at) {
		at--
	}
	d.items = slices.Insert(d.items, at, it)
	return replacedRound
}

// save stages the draft's file. It copies the items that were saved before from the old one.
func (d *draft) save(files *staging.Area, name string) error {
	defer d.saves.spent(time.Now())
	d.pending = false
	d.saveCount++
	var saved *os.File
	if slices.ContainsFunc(d.items, func(it item) bool { return it.text == nil }) {
		var err error
		saved, err = os.Open(files.Path(name))
		if err != nil {
			return err
		}
		defer saved.Close()
	}
	content := []io.Reader{bytes.NewReader(d.head)}
	for rest := d.items; len(rest) > 0; {
		if rest[0].text != nil {
			content, rest = append(content, bytes.NewReader(rest[0].text)), rest[1:]
			continue
		}
		// Neighbours in the old file are copied in one go.
		start, end := rest[0].offset, rest[0].offset
		for len(rest) > 0 && rest[0].text == nil && rest[0].offset == end {
			end, rest = end+rest[0].size, rest[1:]
		}
		content = append(content, io.NewSectionReader(saved, start, end-start))
	}
	if only := d.items[0]; len(d.items) == 1 && only.checksum && only.text != nil {
		request, _, _ := bytes.Cut(only.text, []byte(responseLine))
		content = append(content, bytes.NewReader(checksumFor(d.address, d.head, request)))
	}
	if err := files.StageFrom(name, io.MultiReader(content...)); err != nil {
		return err
	}
	offset := int64(len(d.head))
	for i := range d.items {
		it := &d.items[i]
		it.text, it.offset, offset = nil, offset, offset+it.size
	}
	return nil
}

func (d *draft) unsavedSize() (size int) {
	for _, it := range d.items {
		size += len(it.text)
	}
	return size
}

// conflicts reports whether the draft is sure to replace something, however it goes on.
func (d *draft) conflicts() bool {
	for i, it := range d.items[:min(len(d.items), len(d.old))] {
		isSame := func(old oldEntry) bool { return old.reply == it.reply }
		if d.old[i].exact && !isSame(d.old[i]) || !slices.ContainsFunc(d.old, isSame) {
			return true
		}
	}
	return false
}

// isAmbiguous reports whether one request, credentials and all, succeeded in several ways.
func (d *draft) isAmbiguous() bool {
	bodies := map[uint64]uint64{}
	for _, it := range d.items {
		if !it.succeeded {
			continue
		}
		if body, seen := bodies[it.request]; seen && body != it.body {
			return true
		}
		bodies[it.request] = it.body
	}
	return false
}

// A pacer spaces out work that grows with the take, so that it takes a bounded
// share of the run however often it is called for.
type pacer struct{ next time.Time }

func (p *pacer) due() bool { return !time.Now().Before(p.next) }

func (p *pacer) spent(start time.Time) { p.next = time.Now().Add(10 * time.Since(start)) }
