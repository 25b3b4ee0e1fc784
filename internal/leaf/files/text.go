// Package files reads, lists and replaces the files that users name.
package files

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxText is the size past which a file is refused.
const MaxText = 256 << 20

// ReadText returns a file's text as UTF-8, whatever byte-order mark it starts with.
func ReadText(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return readText(f, path)
}

func readText(r io.Reader, path string) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(r, MaxText+1))
	if len(text) > MaxText {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", path, MaxText>>20)
	}
	if err == nil && len(text) > 0 && text[0] >= 0xef { // as every mark does
		text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	}
	return text, err
}
