package store

import (
	"bytes"
	"hash/maphash"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/retake/retake/internal/leaf/parallel"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/staging"
)

// To index a file is to parse, scrub and take apart its request, which is too slow for a miss
// among many thousands. So such a scope's files are only skimmed for their words, and the few
// that are most like the request are indexed.

const (
	// hugeScope is the number of files from which a scope is skimmed.
	hugeScope = 1024
	// shortlist is how many of its files are indexed for one request.
	shortlist = 32
)

// A sketch sums up the words of a text, in any order. Each word adds to two of its counters,
// so two sketches differ in about two counters for each word that their texts do not share.
type sketch [512]uint8

func (s *sketch) addWords(text []byte) {
	for at := 0; at < len(text); at++ {
		if text[at] == '\\' { // the n of \n belongs to no word
			at++
			continue
		}
		start := at
		for at < len(text) && (isAlnum(rune(text[at])) || text[at] >= 0x80) {
			at++
		}
		if at > start {
			hash := maphash.Bytes(hashSeed, text[start:at])
			s[hash%uint64(len(s))] += uint8(hash>>16) | 1
			s[hash>>32%uint64(len(s))] += uint8(hash>>48) | 1
			at--
		}
	}
}

func (s *sketch) add(other *sketch) {
	for i, n := range other {
		s[i] += n
	}
}

func (s *sketch) distance(other *sketch) (n int) {
	for i := range s {
		n += int(min(s[i]^other[i], 1))
	}
	return n
}

// A skim holds a sketch of the request in each file of a scope.
type skim struct {
	build    sync.Once
	sketches []sketch
	uses     atomic.Int64
}

// indexFor returns an index that has whatever may match a request, or be nearest to it, among
// the files that retake has named.
func (f *Folder) indexFor(dir string, live *match.Request) *index {
	l := f.listing(dir)
	// Under rules, a request may match one with quite other words. And after many requests,
	// one index of all is the cheaper way.
	if len(l.files) < hugeScope || live.HasRules() || l.skim.uses.Add(1) > int64(len(l.files)/(4*shortlist)) {
		return l.full.of(f, l.files)
	}
	l.skim.build.Do(func() { l.skim.sketches = f.sketches(dir, l.files) })

	var own sketch
	own.addWords([]byte(live.Method + " " + live.URL))
	own.addWords(live.Body)
	byDistance := make([][]string, len(own)+1)
	for i, file := range l.files {
		distance := own.distance(&l.skim.sketches[i])
		if len(byDistance[distance]) < shortlist {
			byDistance[distance] = append(byDistance[distance], file)
		}
	}
	return new(index).of(f, slices.Concat(byDistance...)[:shortlist])
}

// sketches skims some files of a scope. What cannot be read has no words.
func (f *Folder) sketches(dir string, files []string) []sketch {
	pieces := pieceSketches{dir: f.Path(dir)}
	sketches := make([]sketch, len(files))
	parallel.Each(len(files), runtime.GOMAXPROCS(0), func(i int) {
		_ = withContent(f.Path(files[i]), func(_ *os.File, text []byte) {
			_, text, _ = bytes.Cut(text, []byte("request:"))
			text, _, _ = bytes.Cut(text, []byte("\n  response:"))
			pieces.addText(&sketches[i], text)
		})
	})
	return sketches
}

// pieceSketches skims the shared pieces of a scope, each once.
type pieceSketches struct {
	dir   string
	known sync.Map // of *sketch, by name
}

// addText adds the words of text to s, with those of each piece in place of its name.
func (p *pieceSketches) addText(s *sketch, text []byte) {
	for _, name := range staging.SharedNames(text) {
		before, after, _ := bytes.Cut(text, []byte(name))
		s.addWords(before)
		s.add(p.of(name))
		text = after
	}
	s.addWords(text)
}

func (p *pieceSketches) of(name string) *sketch {
	if s, ok := p.known.Load(name); ok {
		return s.(*sketch)
	}
	s := new(sketch)
	_ = withContent(p.dir+"/"+name, func(_ *os.File, content []byte) {
		// Only an edited piece could name itself.
		if len(staging.SharedNames(content)) == 0 || pieceName(bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))) == name {
			p.addText(s, content)
		}
	})
	p.known.Store(name, s)
	return s
}
