package diff

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/memo"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/provider"
)

// A Filter takes the ids and timestamps out of one recording, which it must be
// shown in order: each question, then its answer.
//
// It errs towards keeping a value, since a hidden difference misleads more than a
// shown one. In a question it hides only what looks generated or what a service
// issued earlier. In a model's answer it keeps which of the question's values was
// chosen, and any time that the model came up with itself.
type Filter struct {
	uuid, dateTime, unixTime, prefixedID, idName, timeName *regexp.Regexp

	// off makes it keep everything, and a model's reasoning too.
	off bool

	issued   map[string]bool // the ids that services have given out
	found    []noise         // what it has hidden in the field that it is filtering
	question fields
	places   map[string]int // of that question's hidden values, from 1, once needed

	prompts  map[*provider.History]*prompt
	settings memo.Map[*provider.Setting, fields]
	targets  memo.Map[[2]string, fields]
}

// A noise is one hidden value.
type noise struct{ kind, text string }

const idNoise, timeNoise = "id", "time"

// ask says which question the next answer is to.
func (nf *Filter) ask(question fields) { nf.question, nf.places = question, nil }

// place returns which of the question's hidden values a text is, or 0.
func (nf *Filter) place(text string) int {
	if nf.places == nil {
		nf.places = map[string]int{}
		for _, f := range nf.question {
			for _, n := range f.hidden {
				nf.places[n.text] = cmp.Or(nf.places[n.text], len(nf.places)+1)
			}
		}
	}
	return nf.places[text]
}

// A voice says who wrote a value.
type voice int

const (
	asker voice = iota
	model
	service
)

// NewFilter returns a filter for one recording.
func NewFilter() *Filter {
	return &Filter{
		uuid: regexp.MustCompile(match.UUID), dateTime: regexp.MustCompile(match.DateTime),
		unixTime:   regexp.MustCompile("^" + match.UnixTime + "$"),
		prefixedID: regexp.MustCompile(`^(?:[a-z]+[_-]){1,2}[A-Za-z0-9]{16,}$`),
		idName:     regexp.MustCompile(`^(?:id|ID|uuid|etag)$|[_-]id$|[a-z]I[dD]$`),
		timeName:   regexp.MustCompile(`^(?:ts|now|iat|exp)$|(?i:created|updated|modified|expires|time|date)|_at$|[a-z]At$`),
		issued:     map[string]bool{}, prompts: map[*provider.History]*prompt{},
	}
}

// value returns a copy of v without its noise. Name is the member that holds it, if any.
func (nf *Filter) value(by voice, name string, v any) any {
	return jsonval.MapMembers(name, v, nil, func(name string, v any) any { return nf.scalar(by, name, v) })
}

func (nf *Filter) scalar(by voice, name string, v any) any {
	if nf.off || v == nil || v == true || v == false {
		return v
	}
	const shortestID = 6 // a shorter one turns up in other text by chance
	text := jsonval.Text(v)
	switch {
	case by == service && nf.idName.MatchString(name):
		if len(text) >= shortestID {
			nf.issued[text] = true
		}
		return "<id>"
	case name != "" && len(text) <= 20 && nf.unixTime.MatchString(text) && nf.timeName.MatchString(name):
		return nf.hide(by, timeNoise, text)
	}
	if filtered := nf.text(by, text); filtered != text {
		return filtered
	}
	return v
}

// text runs a regular expression only where one could match, since they are slow.
func (nf *Filter) text(by voice, text string) string {
	if nf.off {
		return text
	}
	var out strings.Builder
	for line := range strings.Lines(text) {
		if hasClock(line) {
			line = nf.dateTime.ReplaceAllStringFunc(line, func(found string) string { return nf.hide(by, timeNoise, found) })
		}
		for line != "" {
			end := 0
			for end < len(line) && isWordByte(line[end]) {
				end++
			}
			end = max(end, 1)
			out.WriteString(nf.word(by, line[:end]))
			line = line[end:]
		}
	}
	if out.String() == text {
		return text // and not a copy
	}
	return out.String()
}

func (nf *Filter) word(by voice, word string) string {
	const shortestGenerated = 18
	switch {
	case len(word) > 1 && nf.issued[word]:
		return nf.hide(by, idNoise, word)
	case len(word) < shortestGenerated || !strings.ContainsAny(word, "0123456789"):
		return word
	case nf.prefixedID.MatchString(word):
		return nf.hide(by, idNoise, word)
	}
	return nf.uuid.ReplaceAllStringFunc(word, func(found string) string { return nf.hide(by, idNoise, found) })
}

// hide returns what stands for an id or a time: "<id>" or, where a model repeats one from
// its question, "<id 2 of the request>".
func (nf *Filter) hide(by voice, kind, found string) string {
	switch {
	case by == asker:
		nf.found = append(nf.found, noise{kind, found})
	case by == model && nf.place(found) > 0:
		return "<" + kind + " " + strconv.Itoa(nf.place(found)) + " of the request>"
	case by == model && kind == timeNoise:
		return found
	}
	return "<" + kind + ">"
}

// hasClock reports whether a colon or a T stands between two digits.
func hasClock(line string) bool {
	for i := 1; i+1 < len(line); i++ {
		if (line[i] == ':' || line[i] == 'T') && isDigit(line[i-1]) && isDigit(line[i+1]) {
			return true
		}
	}
	return false
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isWordByte(c byte) bool {
	return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_' || c == '-'
}
