package match

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/memo"
	"github.com/retake/retake/internal/storage/scrub"
)

// Each request of a conversation repeats the messages of the one before. So a partMemo works
// on a body a part at a time, and remembers what it made of each part.
type partMemo struct {
	spellings memo.Cache[spellingKey, spelling]
	starts    memo.Cache[continuation, *hashedStart]
	words     memo.Cache[memo.Digest, uint32]
	mentions  memo.Cache[memo.Digest, []string]
	folders   memo.Cache[string, []string] // the spellings of each
}

// worthDividing is the size from which a body is worked on by parts.
const worthDividing = 1 << 10

type spellingKey struct {
	part        memo.Digest
	keepsFloats bool
}

// A spelling is the canonical form of a part. Its text is nil if it has none.
type spelling struct {
	text    []byte
	isLossy bool // see [jsonval.Lossy]
}

// canonicalJSON returns what the function of that name does.
func (m *partMemo) canonicalJSON(body []byte) (jsonval.Segments, bool) {
	parts := jsonval.Parts(body)
	if parts == nil || len(body) < worthDividing {
		text, ok := canonicalJSON(body)
		return jsonval.Segments{text}, ok
	}
	spelt := m.spell(parts, false)
	if slices.ContainsFunc(spelt, func(s spelling) bool { return s.isLossy }) || slices.ContainsFunc(parts, func(p jsonval.Part) bool { return jsonval.Lossy(p.Name) }) {
		spelt = m.spell(parts, true)
	}
	text := m.assemble(body, parts, jsonval.Parts, func(i int) []byte { return spelt[i].text })
	return text, text != nil
}

// assemble returns the canonical form of a text, given that of each part that divide found in
// it. It returns nil if a part has none, or the text around them.
func (m *partMemo) assemble(text []byte, parts []jsonval.Part, divide func([]byte) []jsonval.Part, spell func(i int) []byte) jsonval.Segments {
	// In the outline each part is {"":N}, which follows it when the members are sorted.
	const before, after = `{"":`, "}"
	numbered := jsonval.ReplaceParts(text, parts, func(i int, _ jsonval.Part) []byte { return []byte(before + strconv.Itoa(i) + after) })
	outline := m.spellings.Get(spellingKey{memo.DigestOf([]byte("outline"), numbered), true}, func() (spelling, int) {
		text, _ := canonicalValue(numbered, true)
		return spelling{text: text}, cap(text)
	}).text
	ok := outline != nil
	whole := jsonval.SpliceParts(outline, divide(outline), func(_ int, p jsonval.Part) []byte {
		i, _ := strconv.Atoi(string(p.Text[len(before) : len(p.Text)-len(after)])) // it was written above
		spelt := spell(i)
		ok = ok && spelt != nil
		return spelt
	})
	if !ok {
		return nil
	}
	return whole
}

// canonicalPart is like [canonicalValue], with nil for a part that has no canonical form. That
// function holds five copies of its input, so a huge part, such as a message with a video in
// it, is taken apart down to depth levels.
func (m *partMemo) canonicalPart(text []byte, keepsFloats bool, depth int) []byte {
	const huge, fewMembers = 1 << 20, 64
	if len(text) >= huge && depth > 0 {
		if text[0] == '"' && bytes.IndexByte(text, '\\') < 0 && jsonval.Valid(text) && utf8.Valid(text) {
			return text
		}
		if members := jsonval.Members(text); members != nil && len(members) <= fewMembers {
			spelt := m.assemble(text, members, jsonval.Members, func(i int) []byte { return m.canonicalPart(members[i].Text, keepsFloats, depth-1) })
			if spelt == nil {
				return nil
			}
			return spelt.Join()
		}
	}
	spelt, _ := canonicalValue(text, keepsFloats)
	return spelt
}

func (m *partMemo) spell(parts []jsonval.Part, keepsFloats bool) []spelling {
	spelt := make([]spelling, len(parts))
	for i, p := range parts {
		spelt[i] = m.spellings.Get(spellingKey{memo.DigestOf(nil, p.Text), keepsFloats}, func() (spelling, int) {
			const depth = 8
			text := m.canonicalPart(p.Text, keepsFloats, depth)
			return spelling{text, jsonval.Lossy(p.Text)}, cap(text)
		})
	}
	return spelt
}

// sumOfWords is like the function of that name, for a canonical body.
func (m *partMemo) sumOfWords(body []byte) (sum uint32) {
	rest := jsonval.ReplaceParts(body, jsonval.Parts(body), func(_ int, p jsonval.Part) []byte {
		isOrdinaryText := p.Text[0] == '"' && !scrub.IsCredentialParameter(string(p.Name[1:len(p.Name)-1]))
		if p.Text[0] != '{' && !isOrdinaryText {
			return p.Text // the words around it say whether it counts
		}
		sum += m.words.Get(memo.DigestOf(nil, p.Text), func() (uint32, int) { return sumOfWords(p.Text), 0 })
		return nil
	})
	return sum + sumOfWords(rest)
}

// foldersIn returns the roles of the folders that texts mention, some of them more than once.
func (m *partMemo) foldersIn(folders map[string]string, texts [][]byte) (roles []string) {
	all := fmt.Append(nil, folders)
	for _, text := range texts {
		if len(text) >= worthDividing {
			text = jsonval.ReplaceParts(text, jsonval.Parts(text), func(_ int, p jsonval.Part) []byte {
				roles = append(roles, m.mentions.Get(memo.DigestOf(all, p.Text), func() ([]string, int) { return m.rolesIn(folders, p.Text), 0 })...)
				return nil
			})
		}
		roles = append(roles, m.rolesIn(folders, text)...)
	}
	return roles
}

func (m *partMemo) rolesIn(folders map[string]string, text []byte) (roles []string) {
	for role, folder := range folders {
		spellings := m.folders.Get(folder, func() ([]string, int) {
			return slices.Compact(slices.Sorted(slices.Values(folderSpellings(folder)))), 0
		})
		if slices.ContainsFunc(spellings, func(spelt string) bool { return bytes.Contains(text, []byte(spelt)) }) {
			roles = append(roles, role)
		}
	}
	return roles
}

// withoutEqualParts returns two canonical bodies as values, with null for each part that is
// the same in both. It reports false if they are short, or their parts do not line up.
func withoutEqualParts(a, b []byte) (restA, restB any, ok bool) {
	partsA, partsB := jsonval.Parts(a), jsonval.Parts(b)
	if len(a) < worthDividing || partsA == nil || len(partsA) != len(partsB) {
		return nil, nil, false
	}
	unlessEqual := func(i int, p jsonval.Part) []byte {
		if bytes.Equal(partsA[i].Name, partsB[i].Name) && bytes.Equal(partsA[i].Text, partsB[i].Text) {
			return []byte("null")
		}
		return p.Text
	}
	restA, errA := jsonval.Parse(jsonval.ReplaceParts(a, partsA, unlessEqual))
	restB, errB := jsonval.Parse(jsonval.ReplaceParts(b, partsB, unlessEqual))
	return restA, restB, errA == nil && errB == nil
}
