package scrub_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"go/build"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/retake/retake/internal/storage/scrub"
)

func BenchmarkScrub(b *testing.B) {
	prompt := func(content string) string {
		quoted, _ := json.Marshal(content)
		return `{"model":"m","messages":[{"role":"user","content":` + string(quoted) + `}]}`
	}
	code, err := os.ReadFile(filepath.Join(build.Default.GOROOT, "src/net/http/server.go"))
	if err != nil {
		b.Fatal(err)
	}
	image := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(image)
	const sentence = "Please summarise the following customer conversation, and say which order it is about. "
	var stream strings.Builder
	for word := range strings.FieldsSeq(strings.Repeat(sentence, 40)) {
		fmt.Fprintf(&stream, `data: {"id":"chatcmpl-C5YBuzgDBkyemahVCox4pY4NXekMb","object":"chat.completion.chunk","created":1755441234,"choices":[{"index":0,"delta":{"content":" %s"}}]}`+"\n\n", word)
	}
	chat := "[" + strings.Repeat(prompt(sentence)+",", 200) + "{}]"
	s := scrub.New(scrub.Options{}, []string{"OPENAI_API_KEY=9fKq2LmZx81Vb0RtAa7Hh3Jd", "DB_PASSWORD=correct-horse-7"})
	for _, c := range [][2]string{
		{"prose", prompt(strings.Repeat(sentence, 1000))},
		{"code", prompt(string(code))},
		{"image", prompt("data:image/png;base64," + base64.StdEncoding.EncodeToString(image))},
		{"chat", chat},
		{"stream", stream.String()},
	} {
		b.Run(c[0], func(b *testing.B) {
			body := []byte(c[1])
			b.SetBytes(int64(len(body)))
			for b.Loop() {
				s.Body("", body)
			}
		})
	}
	b.Run("value", func(b *testing.B) {
		var value any
		if err := json.Unmarshal([]byte(chat), &value); err != nil {
			b.Fatal(err)
		}
		b.SetBytes(int64(len(chat)))
		for b.Loop() {
			s.Value(value)
		}
	})
}
