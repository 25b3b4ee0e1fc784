package match

import (
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/retake/retake/internal/leaf/random"
)

// folderSpellings returns a folder's path as text may hold it: as it is, and escaped once
// and twice for JSON.
func folderSpellings(folder string) []string {
	if len(folder) < 2 {
		return nil // the root is in every path
	}
	return []string{folder, strings.ReplaceAll(folder, `\`, `\\`), strings.ReplaceAll(folder, `\`, `\\\\`), strings.ReplaceAll(folder, `/`, `\/`)}
}

// folder explains each run's own project, working, home or temporary folder. If one lies
// in another, the longer wins.
func (c *comparison) folder(d *difference) (best swap, found bool) {
	for _, role := range slices.Sorted(maps.Keys(c.was.Folders)) {
		recorded, live := folderSpellings(c.was.Folders[role]), folderSpellings(c.now.Folders[role])
		for i := range min(len(recorded), len(live)) {
			if s, ok := d.swapOf(recorded[i], live[i], moved); ok && len(s.recorded)+len(s.live) > len(best.recorded)+len(best.live) {
				best, found = s, true
			}
		}
	}
	return best, found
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
	if ext := path.Ext(a); ext == path.Ext(b) && len(ext) <= 6 {
		a, b = strings.TrimSuffix(a, ext), strings.TrimSuffix(b, ext)
	}
	shared := commonPrefix(a, b)
	x, y := a[shared:], b[shared:]
	if isNumber(x) && isNumber(y) { // as Go makes them
		return min(len(x), len(y)) >= 6 && (len(x) != len(y) || differing(x, y) >= 4)
	}
	isDrawn := strings.HasPrefix(a[:shared], "tmp") || !isWord(x) || !isWord(y)
	return len(x) == len(y) && differing(x, y) >= 4 && isDrawn && (shared > 0 || random.Looks([]byte(a+b))) && !strings.Contains(x+y, ".")
}

func isNumber(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

var wordPattern = pattern(`^(?:[A-Z]?[a-z]+|[A-Z]+)?(?:[_-][a-z]{2,})*[_-]?\d*$`)

// isWord reports whether text could be typed words, perhaps with a number at the end.
func isWord(text string) bool { return wordPattern().MatchString(text) }

// differing counts the places at which two texts differ, as far as both go.
func differing(a, b string) (n int) {
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] {
			n++
		}
	}
	return n
}
