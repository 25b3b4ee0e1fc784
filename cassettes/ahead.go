package cassettes

import (
	"bytes"
	"context"
	"os"
	"sync"
	"sync/atomic"
)

// aheadLimit bounds the bytes of files and replies that reading ahead holds.
const aheadLimit = 8 << 20

// parsedAhead holds replies that were parsed before they were asked for. Each is
// given out once, and only for the very text that it came from, so it is never stale.
type parsedAhead struct {
	asked   atomic.Bool
	replies sync.Map // of parsedReply, by path
}

type parsedReply struct {
	text []byte
	res  Response
}

// ReadAhead puts the wait for a program's first request to use, by parsing up to
// 8 MiB of the folder. It returns early at the first [Folder.Find], or when ctx ends.
// It changes no answer, since Find still reads and checks each file.
func (f *Folder) ReadAhead(ctx context.Context) {
	left := int64(aheadLimit)
	// What cannot be read now is reported if it is asked for.
	scopes, _ := f.Scopes()
	for _, scope := range scopes {
		files, _ := f.Files(scope)
		for _, name := range files {
			if left <= 0 || f.ahead.asked.Load() || ctx.Err() != nil {
				return
			}
			left -= f.ahead.add(f.Path(name), left)
		}
	}
}

// add parses the reply in a sealed file of at most limit bytes. It returns the size
// of what it read and decoded.
func (p *parsedAhead) add(path string, limit int64) (size int64) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > limit {
		return 0
	}
	file, _ := os.ReadFile(path) // a part has no seal
	var res Response
	s, ok := divide(file)
	if ok {
		res, ok = parseReply(s.reply, limit)
	}
	if ok {
		p.replies.Store(path, parsedReply{s.reply, res})
	}
	return int64(len(file) + len(res.Body))
}

// parse is [parseReply] for the text of the reply in the file at path.
func (p *parsedAhead) parse(path string, text []byte) (Response, bool) {
	if stored, ok := p.replies.LoadAndDelete(path); ok {
		if parsed := stored.(parsedReply); bytes.Equal(parsed.text, text) {
			return parsed.res, true
		}
	}
	return parseReply(text, DefaultMaxBody)
}
