package match

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/retake/retake/internal/storage/scrub"
)

// drawConversation returns a long request, which may hold secrets, odd numbers or mistakes.
func drawConversation(random *rand.Rand) []byte {
	values := []string{
		`"plain words"`, `1.50`, `1e2`, `0.12345678901234567890`, `"id 3e512"`, `{"b":1.0,"a":[2,{"d":"\u00e9","c":null}]}`, `[]`, `{"a":1,"a":2}`,
		`"use sk-proj-Zq8Lw2Xv7Rt4Nb6Ym1Kc9Hd3Jf5Gs0Ap"`, `{"api_key":"Vb7Kq2Zx9Lm4Rt8Wc3Ny6Hd1"}`, `"again Vb7Kq2Zx9Lm4Rt8Wc3Ny6Hd1"`, `"API_KEY"`,
		`"Pz4Wn8Tq1Xk6Bv3Mj7Lc2Rs9"`, `"` + strings.Repeat("a long text ", 30) + `"`,
	}
	value := func() string { return values[random.IntN(len(values))] }
	members := []string{`"padding": "` + strings.Repeat("x ", worthDividing) + `"`}
	for _, name := range []string{"system", "name", "value", "temperature", "1e300", "\\u0061"} {
		if random.IntN(2) == 0 {
			members = append(members, fmt.Sprintf(`"%s":%s`, name, value()))
		}
	}
	members = append(members, fmt.Sprintf(`"messages": [{"role":"user", "content":%s}, %s,{"content":%s}]`, value(), value(), value()))
	random.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	text := "{" + strings.Join(members, ",\n") + "}"
	if random.IntN(8) == 0 {
		text = strings.Replace(text, string(`:,]"`[random.IntN(4)]), "", 1)
	}
	return []byte(text)
}

func TestWorkByPartsEqualsWorkOnTheWhole(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		var parts partMemo
		byParts, whole := scrub.New(scrub.Options{}, nil), scrub.New(scrub.Options{}, nil)
		for range 8 {
			body := drawConversation(random)
			spelt, _ := parts.canonicalJSON(body)
			got := spelt.Join()
			want, _ := canonicalJSON(body)
			if !bytes.Equal(got, want) {
				t.Fatalf("%s\nis spelt %s\nwant %s", body, got, want)
			}
			if parts.sumOfWords(want) != sumOfWords(want) {
				t.Fatalf("%s has another sum of words by parts", want)
			}
			got, want = byParts.Conversation("application/json", body), whole.Body("application/json", body)
			if !bytes.Equal(scrub.BareBytes(got), scrub.BareBytes(want)) {
				t.Fatalf("%s\nis scrubbed to %s\nwant %s", body, got, want)
			}
		}
	}
}

func TestAHugePartIsSpeltAsAnyOther(t *testing.T) {
	huge := strings.Repeat("é<", 400_000)
	for _, content := range []string{`"§"`, `[{"z":1.0, "a":{"url":"§"}}, 2]`, `{"b":"§\u0041","a":1e400}`, `{"a":"§","a":1}`, "\"§\xff\"", "\"§\n\"", `{"a":"§","b":}`} {
		body := []byte(`{"messages":[{"role":"user","content":` + strings.ReplaceAll(content, "§", huge) + `}]}`)
		got, gotOK := new(partMemo).canonicalJSON(body)
		if want, wantOK := canonicalJSON(body); !bytes.Equal(got.Join(), want) || gotOK != wantOK {
			t.Errorf("%q is spelt otherwise by parts", content)
		}
	}
}

// Conversations grow, branch and repeat each other's messages, in one memo.
func TestAKeyByPartsEqualsThatOfTheWhole(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var parts partMemo
	var messages []string
	for range 300 {
		text := strings.Repeat([]string{"one ", "two ", scrub.Marker + "_API_KEY "}[random.IntN(3)], 1+60*random.IntN(3))
		if len(messages) > 0 && random.IntN(4) == 0 {
			messages = messages[:len(messages)-1]
		}
		messages = append(messages, fmt.Sprintf(`{"content":%q}`, text))
		segments, _ := parts.canonicalJSON([]byte(`{"model":"m","messages":[` + strings.Join(messages, ",") + `]}`))
		label := []string{"POST", "PUT"}[random.IntN(2)]
		if parts.keyOf(segments, label) != keyOf(scrub.BareBytes(segments.Join()), label) {
			t.Fatalf("a request of %d messages has another key by parts", len(messages))
		}
	}
}
