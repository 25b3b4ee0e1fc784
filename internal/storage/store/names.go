package store

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
)

// PortableName returns name if every file system takes it as one path element,
// and otherwise a slug of it with a hash. Applying it twice changes nothing.
func PortableName(name string) string {
	const longest = 100
	if name == "" || len(name) <= longest && isPortable(name) {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return slug(name, 72) + "-" + hex.EncodeToString(sum[:5])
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
