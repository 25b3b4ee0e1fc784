package scrub

import (
	"bytes"
	"slices"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/memo"
)

// An inspection is one look at a part of a request, with what was known then.
type inspection struct {
	part       memo.Digest
	generation int64
}

// Conversation is like [Scrubber.Body] for a request to a model. It looks for secrets once
// in each message, however many requests repeat it.
//
// It does so by scrubbing the request's outline: the body with {} or "" in place of each part
// that is known to be clean. Those parts are put back afterwards.
func (s *Scrubber) Conversation(contentType string, body []byte) []byte {
	parts, generation := jsonval.Parts(body), s.Generation()
	if parts == nil {
		return s.Body(contentType, body)
	}
	isClean := make([]bool, len(parts))
	outline := jsonval.ReplaceParts(body, parts, func(i int, p jsonval.Part) []byte {
		isClean[i] = isJudgedAlone(p) && s.isCleanPart(p, generation)
		if isClean[i] {
			return []byte{p.Text[0], p.Text[len(p.Text)-1]}
		}
		return p.Text
	})
	cleanOutline, changed := s.cleanOutline(contentType, outline, generation)
	if generation != s.Generation() { // a new secret may be in any part
		return s.Body(contentType, body)
	}
	if !changed {
		return body
	}
	cleanParts := jsonval.Parts(cleanOutline)
	if len(cleanParts) != len(parts) {
		return s.Body(contentType, body)
	}
	return jsonval.ReplaceParts(cleanOutline, cleanParts, func(i int, p jsonval.Part) []byte {
		if isClean[i] {
			return parts[i].Text
		}
		return p.Text
	})
}

// cleanOutline scrubs an outline, unless it is known to be clean.
func (s *Scrubber) cleanOutline(contentType string, outline []byte, generation int64) (clean []byte, changed bool) {
	isClean := s.inspected.Get(inspection{memo.DigestOf([]byte(contentType), outline), generation}, func() (bool, int) {
		clean = s.Body(contentType, outline)
		return bytes.Equal(clean, outline), 0
	})
	if isClean {
		return outline, false
	}
	if clean == nil { // the cache keeps only the verdict
		clean = s.Body(contentType, outline)
	}
	return clean, true
}

// isJudgedAlone reports whether a part's neighbours have no say in what it holds, nor it in
// theirs. That is not so in {"name": "API_KEY", "value": "…"}.
func isJudgedAlone(p jsonval.Part) bool {
	isPrompt := slices.Contains([]string{`"system"`, `"instructions"`, `"prompt"`, `"input"`}, string(p.Name))
	return p.Text[0] == '{' || p.Text[0] == '"' && isPrompt
}

func (s *Scrubber) isCleanPart(p jsonval.Part, generation int64) bool {
	return s.inspected.Get(inspection{memo.DigestOf(p.Name, p.Text), generation}, func() (bool, int) {
		alone := slices.Concat([]byte("{"), p.Name, []byte(":"), p.Text, []byte("}"))
		return jsonval.Valid(p.Text) && bytes.Equal(s.Bytes(alone), alone), 0
	})
}
