package store

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/pretty"

	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/memo"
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
// returns nil for a body that is better stored whole.
func (c *pieceCache) split(r *match.Request) ([]byte, []piece) {
	if len(r.Body) < longValue || !match.IsConversation(r.URL, r.Body) || !r.IsJSON() || bytes.Contains(r.Body, []byte(staging.SharedDir+"/")) {
		return nil, nil
	}
	s := splitter{splits: &c.splits}
	body := s.container(bytes.TrimSpace(r.Body), 0, false)
	if s.pieces == nil {
		return nil, nil
	}
	return []byte(body), s.pieces
}

// A splitter divides valid JSON.
type splitter struct {
	pieces []piece
	splits *memo.Cache[memo.Digest, splitValue]
}

// A splitValue is the text that stands for a value, and the pieces that it names.
type splitValue struct {
	text   string
	pieces []piece
}

// share makes text a piece, and returns the piece's name.
func (s *splitter) share(text string) string {
	content := append(append(make([]byte, 0, len(text)+1), text...), '\n')
	s.pieces = append(s.pieces, piece{pieceName(content), content})
	return s.pieces[len(s.pieces)-1].name
}

func pieceName(content []byte) string {
	sum := sha256.Sum256(content)
	return staging.SharedDir + "/" + hex.EncodeToString(sum[:8]) + ".json"
}

// deepest is the nesting past which a value is left whole.
const deepest = 64

func (s *splitter) value(v jsonval.Part, depth int) string {
	isContainer := v.Text[0] == '{' || v.Text[0] == '['
	switch {
	case len(v.Text) < longValue && isContainer:
		return string(pretty.Ugly(v.Text))
	case len(v.Text) < longValue:
		return string(v.Text)
	case depth <= 2 && isHistory(v):
		return s.container(v.Text, depth, true)
	case depth <= 2:
		return s.repeated(v.Text, depth)
	}
	return s.long(v.Text, depth)
}

func isHistory(v jsonval.Part) bool {
	items, isList := bytes.CutPrefix(v.Text, []byte("["))
	return isList && bytes.HasPrefix(bytes.TrimSpace(items), []byte("{")) &&
		slices.Contains([]string{`"messages"`, `"input"`, `"contents"`, `"chat_history"`}, string(v.Name))
}

// repeated is like long for a value that other requests may have too, such as a message.
func (s *splitter) repeated(value []byte, depth int) string {
	split := s.splits.Get(memo.DigestOf([]byte{byte(depth)}, value), func() (splitValue, int) {
		own := splitter{splits: s.splits}
		text := own.long(value, depth)
		return splitValue{text, own.pieces}, len(value)
	})
	s.pieces = append(s.pieces, split.pieces...)
	return split.text
}

// long writes a long value, or the name of a piece if it is still long without its own pieces.
func (s *splitter) long(value []byte, depth int) string {
	var text string
	if value[0] == '{' || value[0] == '[' {
		text = s.container(value, depth, false)
	} else {
		text = string(value)
	}
	if len(text) < longValue {
		return text
	}
	return `"` + s.share(text) + `"`
}

// container writes an object or an array. Only the members of the request's own lists,
// such as its messages and tools, have a line each, which keeps a commit short.
func (s *splitter) container(value []byte, depth int, isHistory bool) string {
	if depth > deepest {
		return string(pretty.Ugly(value))
	}
	var members []string
	size := 0
	all := jsonval.Members(value)
	for i, member := range all {
		// The cut depends only on what came before, so later requests make the same pieces.
		if isHistory && size >= longHistory {
			earlier := s.share("[\n  " + strings.Join(members, ",\n  ") + "\n]")
			members, size = []string{`"` + spread + earlier + `"`}, 0
		}
		var text string
		if isNewest := isHistory && i == len(all)-1; isNewest && len(member.Text) < longNewest {
			text = string(pretty.Ugly(member.Text))
		} else {
			text = s.value(member, depth+1)
		}
		if member.Name != nil {
			text = string(member.Name) + ": " + text
		}
		members, size = append(members, text), size+len(text)
	}
	open, closing := string(value[:1]), string(value[len(value)-1:])
	if depth != 1 || len(members) == 0 {
		return open + strings.Join(members, ", ") + closing
	}
	return open + "\n  " + strings.Join(members, ",\n  ") + "\n" + closing
}

// A pieceCache makes and reads pieces, and keeps some. Its zero value is ready to use.
type pieceCache struct {
	contents memo.Cache[string, []byte]
	splits   memo.Cache[memo.Digest, splitValue]
	sound    sync.Map // of the paths of pieces that were found whole, with all that they name
}

// read returns the content of a piece, which must be what its name says.
func (c *pieceCache) read(dir, name string) ([]byte, error) {
	path := filepath.Join(dir, filepath.FromSlash(name))
	return c.contents.Load(path, func() ([]byte, int, error) {
		content, err := os.ReadFile(path)
		if err == nil && pieceName(content) == name {
			return content, len(content), nil
		}
		content, err = files.ReadText(path) // an editor or git may have changed only its form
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
		isSound := false
		err := withContent(dir+"/"+name, func(_ *os.File, content []byte) {
			if pieceName(content) != name { // perhaps only its form has changed
				var err error
				if content, err = c.read(dir, name); err != nil {
					return
				}
			}
			isSound = c.areSound(dir, content)
		})
		if err != nil || !isSound {
			return false
		}
		c.sound.Store(dir+name, true)
	}
	return true
}
