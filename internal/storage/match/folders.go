package match

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"
	"unicode/utf8"
)

// folderSpellings returns the ways in which text may name a folder: by its path, as it is
// or escaped for JSON or a URL, and by the folder that Gemini CLI keeps for it.
func folderSpellings(folder string) []string {
	if len(folder) < 2 {
		return nil // the root is in every path
	}
	name := folder[strings.LastIndexAny(folder, `/\`)+1:]
	slug := strings.Join(strings.FieldsFunc(strings.ToLower(name), func(c rune) bool { return c >= utf8.RuneSelf || !isAlnum(byte(c)) }), "-")
	return []string{
		folder,
		strings.ReplaceAll(folder, `\`, `\\`),
		strings.ReplaceAll(folder, `\`, `\\\\`),
		strings.ReplaceAll(folder, `/`, `\/`),
		url.QueryEscape(folder),
		(&url.URL{Path: folder}).EscapedPath(),
		".gemini/tmp/" + slug,
		fmt.Sprintf(".gemini/tmp/%x", sha256.Sum256([]byte(folder))),
	}
}

// folder explains each run's own project, working, home or temporary folder. If one lies
// in another, the longer wins.
func (c *comparison) folder(d *difference) (best swap, found bool) {
	for _, role := range slices.Sorted(maps.Keys(c.was.Folders)) {
		recorded, live := folderSpellings(c.was.Folders[role]), folderSpellings(c.now.Folders[role])
		for i := range min(len(recorded), len(live)) {
			s, ok := d.swapOf(recorded[i], live[i], moved)
			if ok && startsPath(d.was, s.start) && len(s.recorded)+len(s.live) > len(best.recorded)+len(best.live) {
				best, found = s, true
			}
		}
	}
	return best, found
}

// startsPath reports whether a path may start at text[at]. The "/app" in "src/app", "./app"
// or "example.com/app" is no folder of the run's.
func startsPath(text string, at int) bool {
	if at == 0 || text[at] != '/' || strings.HasSuffix(text[:at], "://") {
		return true
	}
	isEscape := at > 1 && text[at-2] == '\\'                                // the n of \n
	isFlag := at > 1 && text[at-2] == '-' && (at == 2 || text[at-3] == ' ') // -I/usr/include
	return isEscape || isFlag || !isAlnum(text[at-1]) && !strings.ContainsAny(text[at-1:at], "./~@_-")
}

var (
	tempRootPattern = pattern(`^` + tempRoot + `[/\\]`)
	tempName        = pattern(`^(?:` + pytestFolder + `|[\w.-]*\w)`)
)

// tempFolder explains a folder or file that each run made for itself, directly in its
// temporary folder.
func (c *comparison) tempFolder(d *difference) (swap, bool) {
	if s, ok := c.folder(d); ok && s.recorded != c.was.Folders["temp"] {
		return s, true // a project that lies in a temporary folder
	}
	const reach = 160
	for start := d.at; start >= max(d.floor, d.at-reach); start-- {
		if start == len(d.was) || d.was[start] != '/' && !strings.HasPrefix(d.was[start+1:], `:\`) {
			continue
		}
		recorded, wasName := c.was.tempPath(d.was[start:])
		live, nowName := c.now.tempPath(d.now[start+d.shift:])
		if s := (swap{start, recorded, live, moved}); recorded != "" && live != "" && d.covers(s) && areTempNames(wasName, nowName) {
			return s, true
		}
	}
	return swap{}, false
}

// tempPath returns the path that text starts with, up to a name in a temporary folder.
func (f facts) tempPath(text string) (path, name string) {
	root := tempRootPattern().FindString(text)
	if own := f.Folders["temp"]; own != "" && len(text) > len(own) && strings.HasPrefix(text, own) && os.IsPathSeparator(text[len(own)]) {
		root = text[:len(own)+1]
	}
	if name = tempName().FindString(text[len(root):]); root == "" || name == "" {
		return "", ""
	}
	return root + name, name
}

// areTempNames reports whether two names differ as those of mkdtemp do, and not as
// "report" does from "output", or "invoice-1041" from "invoice-1042".
func areTempNames(a, b string) bool {
	if strings.HasPrefix(a, "pytest-of-") && strings.HasPrefix(b, "pytest-of-") {
		return true
	}
	if uuidPattern().MatchString(a) {
		return uuidPattern().ReplaceAllString(a, "") == uuidPattern().ReplaceAllString(b, "") && differing(a, b) >= manyChanges
	}
	prefix, x, y := randomParts(a, b)
	switch {
	case differing(x, y) < someChanges || strings.ContainsAny(x+y, ".-"):
		return false
	case anyNumber().ReplaceAllString(x, "0") == anyNumber().ReplaceAllString(y, "0"): // Go and Java add a long random number
		return longNumber().MatchString(a) && longNumber().MatchString(b) && differing(x, y) >= manyChanges && (!holdsDate(a) || !holdsDate(b))
	case len(x) != len(y) || len(x) < shortestRandomPart:
		return false
	case slices.Contains([]string{"tmp", "tmp.", ".tmp"}, prefix):
		return !holdsWord(x) || !holdsWord(y)
	}
	areWords := readsAsWords(x) && readsAsWords(y) || holdsWord(x) && holdsWord(y) || evidence(x, y) < weakEvidence
	return !areWords || oddCase().MatchString(x+" "+y)
}

// shortestRandomPart is how many characters mkdtemp(3) draws. Python draws eight.
const shortestRandomPart = 6

// randomParts returns what is left of two names without the start and the end that they
// share. Random parts may share a character or two by chance, so short ones get those back.
func randomParts(a, b string) (prefix, x, y string) {
	start, end := commonPrefix(a, b), 0
	shortest := min(len(a), len(b))
	for start+end < shortest && a[len(a)-1-end] == b[len(b)-1-end] {
		end++
	}
	for end > 0 && shortest-start-end < shortestRandomPart && isAlnum(a[len(a)-end]) {
		end--
	}
	for start > 0 && shortest-start-end < shortestRandomPart && isAlnum(a[start-1]) {
		start--
	}
	return a[:start], a[start : len(a)-end], b[start : len(b)-end]
}

// oddCase matches capitals where no word or camel case has them.
var oddCase = pattern(`[a-z][A-Z](?:[^a-z]|$|[a-z][A-Z])|[A-Z]{2}[a-z]`)

var (
	anyNumber  = pattern(`\d+`)
	longNumber = pattern(`\d{7}`)
)

var compactDate = pattern(`(?:^|\D)20\d\d[01]\d[0-3]\d(?:\D|$)`)

// holdsDate reports whether text has a date such as 20300304.
func holdsDate(text string) bool { return compactDate().MatchString(text) }
