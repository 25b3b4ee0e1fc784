package store

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"

	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/staging"
)

// Each request of a conversation repeats the ones before it. So the long parts of a request
// to a model are stored once in each scope, as pieces: JSON files named by their content.
// In the request, and in other pieces, a string stands for each:
//
//	"@shared/0123456789abcdef.json"       the value in that file
//	"...@shared/0123456789abcdef.json"    the items of the array in that file
//
// The second kind holds the earlier messages, so that a request does not grow with them.
type piece struct {
	name    string
	content []byte
}

const (
	// longValue is the size from which a value is a piece.
	longValue = 512
	// longHistory is the size of the messages that make a piece, with their own pieces left out.
	longHistory = 512
	// longNewest is longValue for the last message. No other request may ever repeat that,
	// and it is what a reader wants to see beside the reply.
	longNewest = 1024
	spread     = "..."
)

// split returns a request's body with its long parts left out, and those parts. It
// returns no pieces for a body that is better stored whole.
func split(r exchange.Request) ([]byte, []piece) {
	const deepest = 64
	if len(r.Body) < longValue || !match.IsConversation(r.URL, r.Body) || !jsonval.IsDocument(r.Body) || !utf8.Valid(r.Body) ||
		bytes.Contains(r.Body, []byte(staging.SharedDir+"/")) || !jsonval.Valid(r.Body) || jsonval.DeeperThan(r.Body, deepest) {
		return nil, nil
	}
	var s splitter
	body := s.container(gjson.Parse(strings.TrimSpace(string(r.Body))), 0, false)
	return []byte(body), s.pieces
}

type splitter struct{ pieces []piece }

// share makes text a piece, and returns the piece's name.
func (s *splitter) share(text string) string {
	content := []byte(text + "\n")
	s.pieces = append(s.pieces, piece{pieceName(content), content})
	return s.pieces[len(s.pieces)-1].name
}

func pieceName(content []byte) string {
	sum := sha256.Sum256(content)
	return staging.SharedDir + "/" + hex.EncodeToString(sum[:8]) + ".json"
}

func (s *splitter) value(name string, v gjson.Result, depth int) string {
	text := v.Raw
	isHistory := depth <= 2 && v.IsArray() && slices.Contains([]string{"messages", "input", "contents", "chat_history"}, name) && v.Get("0").IsObject()
	switch {
	case v.Type == gjson.JSON && len(text) >= longValue:
		text = s.container(v, depth, isHistory)
	case v.Type == gjson.JSON:
		return string(pretty.Ugly([]byte(text)))
	}
	if len(text) < longValue || isHistory {
		return text
	}
	return `"` + s.share(text) + `"`
}

// container writes an object or an array. Only the members of the request's own lists,
// such as its messages and tools, have a line each, which keeps a commit short.
func (s *splitter) container(v gjson.Result, depth int, isHistory bool) string {
	var members []string
	size := 0
	lastEnd := v.Index + len(strings.TrimSpace(v.Raw[:len(v.Raw)-1])) // where the last member ends
	v.ForEach(func(name, member gjson.Result) bool {
		// The cut depends only on what came before, so later requests make the same pieces.
		if isHistory && size >= longHistory {
			earlier := s.share("[\n  " + strings.Join(members, ",\n  ") + "\n]")
			members, size = []string{`"` + spread + earlier + `"`}, 0
		}
		var text string
		isNewest := isHistory && member.Index+len(member.Raw) == lastEnd
		if isNewest && len(member.Raw) < longNewest {
			text = string(pretty.Ugly([]byte(member.Raw)))
		} else {
			text = s.value(name.Str, member, depth+1)
		}
		if v.IsObject() {
			text = name.Raw + ": " + text
		}
		members, size = append(members, text), size+len(text)
		return true
	})
	open, closing := v.Raw[:1], v.Raw[len(v.Raw)-1:]
	if depth != 1 || len(members) == 0 {
		return open + strings.Join(members, ", ") + closing
	}
	return open + "\n  " + strings.Join(members, ",\n  ") + "\n" + closing
}

// A pieceCache reads pieces, and keeps some. Its zero value is ready to use.
type pieceCache struct {
	contents cache[[]byte]
	sound    sync.Map // of the paths of pieces that were found whole, with all that they name
}

// read returns the content of a piece, which must be what its name says.
func (c *pieceCache) read(dir, name string) ([]byte, error) {
	path := filepath.Join(dir, filepath.FromSlash(name))
	return c.contents.get(path, func() ([]byte, int, error) {
		content, err := files.ReadText(path)
		content = append(bytes.TrimSpace(bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))), '\n')
		switch {
		case errors.Is(err, fs.ErrNotExist):
			err = errors.New("a request shares this piece, and it is missing")
		case err == nil && pieceName(content) != name:
			err = cmp.Or(conflictIn(content), errors.New("this shared piece has been edited"))
		}
		if err != nil {
			return nil, 0, &DamagedError{path, err}
		}
		return content, len(content), nil
	})
}

// expand appends text to dst, with each piece that it names put in.
func (c *pieceCache) expand(dst []byte, dir string, text []byte) ([]byte, error) {
	for _, name := range staging.SharedNames(text) {
		before, after, _ := bytes.Cut(text, []byte(name))
		content, err := c.read(dir, name)
		if err != nil {
			return nil, err
		}
		before, isSpread := bytes.CutSuffix(before, []byte(spread))
		if content = bytes.TrimSpace(content); isSpread {
			content = bytes.TrimSuffix(bytes.TrimPrefix(content, []byte("[")), []byte("]"))
		}
		if dst, err = c.expand(append(dst, bytes.TrimSuffix(before, []byte(`"`))...), dir, content); err != nil {
			return nil, err
		}
		if len(dst) > 4*match.DefaultMaxBody {
			return nil, errors.New("its shared pieces add up to more than any request can be")
		}
		text = bytes.TrimPrefix(after, []byte(`"`))
	}
	return append(dst, text...), nil
}

// areSound reports whether the pieces that text names are there and unchanged.
func (c *pieceCache) areSound(dir string, text []byte) bool {
	for _, name := range staging.SharedNames(text) {
		if _, known := c.sound.Load(dir + name); known {
			continue
		}
		if content, err := c.read(dir, name); err != nil || !c.areSound(dir, content) {
			return false
		}
		c.sound.Store(dir+name, true)
	}
	return true
}
