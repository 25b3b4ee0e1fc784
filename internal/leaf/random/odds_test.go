package random

import (
	"flag"
	"fmt"
	"go/build"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var recount = flag.Bool("recount", false, "write trigrams.txt afresh from Go's standard library")

func TestTrigramsAreCounted(t *testing.T) {
	const size = len(alphabet)
	if *recount {
		trigrams = countTrigrams(wordsUnder(t, filepath.Join(build.Default.GOROOT, "src")))
		if err := os.WriteFile("trigrams.txt", []byte(trigrams), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if len(trigrams) != size*size*(size+1) {
		t.Fatalf("the table has %d bytes", len(trigrams))
	}
	if word, noise := bitsAsWord([]byte("Refund")), bitsAsWord([]byte("dnufeR")); word >= noise {
		t.Errorf("a word takes %.0f bits, and its letters backwards %.0f", word, noise)
	}
}

// wordsUnder counts the folders under dir in whose Go files each word stands.
func wordsUnder(t *testing.T, dir string) map[string]int {
	t.Helper()
	counts, seen := map[string]int{}, map[[2]string]bool{}
	err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" || strings.Contains(path, "test") {
			return err
		}
		text, _ := os.ReadFile(path) // a folder may be named like a file
		for len(text) > 0 {
			n := wordLength(text)
			if key := [2]string{filepath.Dir(path), strings.ToLower(string(text[:n]))}; n > 0 && !seen[key] {
				seen[key] = true
				counts[key[1]]++
			}
			text = text[max(1, n):]
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return counts
}

func countTrigrams(words map[string]int) string {
	const size = len(alphabet)
	var counts [size * size][size]float64
	for word, folders := range words {
		context := 0
		for _, c := range word + " " {
			next := strings.IndexRune(alphabet, c)
			counts[context][next] += math.Sqrt(float64(max(0, folders-2))) // a rarer word may be a scrap of data
			context = context%size*size + next
		}
	}
	var table strings.Builder
	for _, row := range counts {
		total := 0.0
		for _, count := range row {
			total += count + 1
		}
		for _, count := range row {
			fmt.Fprintf(&table, "%x", int(min(15, math.Round(math.Log2(total/(count+1))))))
		}
		table.WriteByte('\n')
	}
	return table.String()
}
