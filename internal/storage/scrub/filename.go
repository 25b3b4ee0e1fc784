package scrub

import (
	"strings"
	"sync"

	"github.com/retake/retake/internal/leaf/random"
	"github.com/retake/retake/internal/leaf/splice"
)

// fragmentLength is how many characters of a secret are too many to stand in a name by chance.
const fragmentLength = 12

// fragments holds each random-looking stretch of the secrets' letters and digits, in lower case.
// It is filled when it is first asked, since most runs never check a name.
type fragments struct {
	mu      sync.Mutex
	indexed int // how many of the searched secrets it holds
	set     map[string]bool
}

// FileName returns the name or path of a file without its secrets. A name may hold one in
// lower case, with dashes for its other characters, and cut short.
func (s *Scrubber) FileName(name string) string {
	if clean := s.Text(name); clean != name {
		name = Bare(clean)
	}
	s.fragments.mu.Lock()
	defer s.fragments.mu.Unlock()
	s.indexFragments()
	var edits []splice.Edit
	plain, offsets := lettersOf(name)
	for i := 0; i+fragmentLength <= len(plain); i++ {
		if s.fragments.set[plain[i:i+fragmentLength]] {
			start, end := offsets[i], offsets[i+fragmentLength-1]+1
			start -= countTrailing([]byte(name[:start]), alnum)
			end += countLeading([]byte(name[end:]), alnum)
			edits = append(edits, splice.Edit{Start: start, End: end, With: Marker})
		}
	}
	return string(splice.Apply([]byte(name), disjoint(outsideStandIns(edits, []byte(name)))))
}

// HeaderName returns the name of a header without its secrets, whatever has become of their case.
func (s *Scrubber) HeaderName(name string) string {
	if len(name) < minKnown {
		return name
	}
	for _, spelling := range []string{name, strings.ToLower(name), strings.ToUpper(name)} {
		if clean := s.Text(spelling); clean != spelling {
			return ReplaceStandIns(clean, func(string) string { return Marker })
		}
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	lower := strings.ToLower(name)
	for at := 0; at+minKnown <= len(lower); at++ {
		for _, value := range s.lowerCase[lower[at:at+minKnown]] {
			if strings.HasPrefix(lower[at:], value) {
				return lower[:at] + Marker + lower[at+len(value):]
			}
		}
	}
	return name
}

func (k *knowledge) indexFragments() {
	k.mu.RLock()
	defer k.mu.RUnlock()
	for _, known := range k.searched[k.fragments.indexed:] {
		plain, _ := lettersOf(known.value)
		for i := 0; i+fragmentLength <= len(plain); i++ {
			part := []byte(plain[i : i+fragmentLength])
			if random.InWords(part) < fragmentLength/2 && random.Evidence(part) >= someEvidence && !consistsOf(part, digits) {
				k.fragments.set[plain[i:i+fragmentLength]] = true
			}
		}
	}
	k.fragments.indexed = len(k.searched)
}

// lettersOf returns the letters and digits of text in lower case, and the offset of each.
func lettersOf(text string) (plain string, offsets []int) {
	var kept []byte
	for i := range len(text) {
		if isAlnum(text[i]) {
			kept, offsets = append(kept, text[i]), append(offsets, i)
		}
	}
	return strings.ToLower(string(kept)), offsets
}
