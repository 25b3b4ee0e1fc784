package store

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/scrub"
)

// PortableName returns name if every file system takes it as one path element,
// and otherwise a slug of it with a hash. Applying it twice changes nothing.
func PortableName(name string) string {
	const longest = 100
	if name == "" || len(name) <= longest && isPortable(name) {
		return name
	}
	return slug(name, 72) + "-" + scopeDigest(name)
}

func isPortable(name string) bool {
	stem, _, _ := strings.Cut(strings.ToUpper(name), ".")
	device := slices.Contains([]string{"CON", "PRN", "AUX", "NUL"}, stem) ||
		len(stem) == 4 && (strings.HasPrefix(stem, "COM") || strings.HasPrefix(stem, "LPT")) && stem[3] <= '9'
	odd := func(r rune) bool { return !isAlnum(r) && !strings.ContainsRune("_-.[]#", r) }
	return !device && !strings.ContainsFunc(name, odd) && name[0] != '.' && name[0] != '-' &&
		!strings.HasSuffix(name, ".") && !isCassette(name) && name != manifestFile
}

// slug returns the letters and digits of text, with dashes between the words, in
// at most n bytes. A long text keeps its end, which says the most.
func slug(text string, n int) string {
	s := strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !isAlnum(r) && r != '_' }), "-")
	if len(s) > n {
		s = s[:n/3] + "-" + s[len(s)-(n-n/3-1):]
	}
	return cmp.Or(s, "x")
}

func isAlnum(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}

func isCassette(name string) bool {
	return (strings.HasSuffix(name, ".yaml") || strings.HasSuffix(name, ".yml")) && name[0] != '.' && name != "retake.yaml"
}

// A cassette is named "<host and path>-<family><headers>-<content>.yaml", by digests of
// its request. The name says where to look; what the file holds decides.
const familyDigits, headerDigits, contentDigits = 8, 4, 12

func digestsOf(address match.Address) (content, headers string) {
	return hex.EncodeToString(address.Content[:contentDigits/2]), hex.EncodeToString(address.Headers[:headerDigits/2])
}

func familyOf(r *match.Request) string { return familyName(r.Family()) }

func familyName(family uint32) string { return fmt.Sprintf("%0*x", familyDigits, family) }

func fileName(dir string, r *match.Request, address match.Address) string {
	content, headers := digestsOf(address)
	return path.Join(dir, endpointSlug(r.Endpoint())+"-"+familyOf(r)+headers+"-"+content+".yaml")
}

// nextName returns the name for a cassette to try if another has taken the given one.
func nextName(file string) string { return strings.TrimSuffix(file, ".yaml") + "-2.yaml" }

// parseName returns the digests in a file's name. An older retake wrote only the content's,
// and another tool neither.
func parseName(file string) (family, content string) {
	parts := strings.Split(strings.TrimSuffix(path.Base(file), ".yaml"), "-")
	for len(parts) > 1 && parts[len(parts)-1] == "2" { // see nextName
		parts = parts[:len(parts)-1]
	}
	isDigest := func(i int) bool {
		return i > 0 && len(parts[i]) == contentDigits && strings.Trim(parts[i], "0123456789abcdef") == ""
	}
	last := len(parts) - 1
	if !isDigest(last) {
		return "", ""
	}
	if isDigest(last - 1) {
		family = parts[last-1][:familyDigits]
	}
	return family, parts[last]
}

// hasDigest reports whether any release of retake named a file.
func hasDigest(file string) bool {
	_, content := parseName(file)
	return content != ""
}

const scopeDigits = 10

func scopeDigest(name string) string {
	sum := sha256.Sum256([]byte(name))
	return hex.EncodeToString(sum[:scopeDigits/2])
}

// newScopeDir returns the name for a scope's folder, which holds none of its secrets.
// Two scopes that differ only in a secret still get two folders.
func (f *Folder) newScopeDir(scope string) string {
	clean := f.policy.Scrubber().Text(scope)
	if clean == scope {
		return PortableName(scope)
	}
	// A variable's stand-in is the same in each run, and its value need not be.
	if !slices.ContainsFunc(scrub.FindStandIns(clean), func(s scrub.Span) bool { return s.Variable() == "" }) {
		scope = clean
	}
	return slug(scrub.Bare(clean), 72) + "-" + scopeDigest(scope)
}

// oldKey matches what an older retake took for a key, in a scope's name too.
var oldKey = regexp.MustCompile(`\bsk-[\w-]{16,}`)

// ScopeDir returns the sub-folder that holds a scope.
func (f *Folder) ScopeDir(scope string) string {
	if scope == "" {
		return ""
	}
	if outer, call, isStep := exchange.CutStep(scope); isStep {
		return path.Join(f.ScopeDir(outer), PortableName(call))
	}
	dir, top := f.newScopeDir(scope), f.listing("")
	if top.dirs[dir] {
		return dir
	}
	// It may have been recorded by a run that knew other secrets, or by an older retake.
	bare := scrub.Bare(f.policy.Scrubber().Text(scope))
	for _, other := range []string{top.dirsByDigest[scopeDigest(scope)], PortableName(scope), PortableName(bare), PortableName(oldKey.ReplaceAllString(bare, scrub.Marker))} {
		if top.dirs[other] {
			return other
		}
	}
	return dir
}

func endpointSlug(endpoint string) string {
	_, place, _ := strings.Cut(scrub.Bare(endpoint), "://")
	return strings.ToLower(slug(place, 48))
}
