package store_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/retake/retake/internal/run/player"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/testkit"
)

func TestAHugeScopeIsSearchedInFull(t *testing.T) {
	// All are of one family. A long text is stored as a shared piece.
	request := func(order int, text string) string {
		return fmt.Sprintf(`{"messages":[{"role":"user","content":"order %d, again order %[1]d: %s"}]}`, 1000000+order, text)
	}
	long := strings.Repeat("please hurry\\n", 100)
	var exchanges []exchange.Exchange
	for i := range 1100 {
		text := "where is it"
		if i%100 == 1 {
			text = long
		}
		exchanges = append(exchanges, testkit.OK(request(i, text), fmt.Sprintf("reply %d.", i)))
	}
	dir := testkit.Recorded(t, exchanges...)
	fileOf := map[string]string{}
	for name, content := range testkit.Files(t, dir, "*.yaml") {
		_, reply, _ := strings.Cut(content, "reply ")
		reply, _, _ = strings.Cut(reply, ".")
		fileOf[reply] = filepath.Base(name)
	}

	folder := open(t, dir)
	for order, body := range map[string]string{"700": request(700, "where was it"), "801": request(801, long+"thanks")} {
		_, err := player.New(folder, player.Options{}).Next(exchange.Scope{}, folder.Policy().Prepare(exchange.Exchange{Request: post(body)}))
		miss, ok := errors.AsType[*player.Miss](err)
		if !ok {
			t.Fatalf("order %s gives %v, want a miss", order, err)
		}
		miss.Explain()
		testkit.Holds(t, miss.Explanation, "nearest: "+filepath.Join(dir, fileOf[order]))
	}

	path := filepath.Join(dir, fileOf["900"])
	content, err := os.ReadFile(path)
	testkit.Check(t, err)
	testkit.Check(t, os.WriteFile(path, []byte(strings.Replace(string(content), "where is it", "cancel it", 1)), 0o600))
	wantReplies(t, dir, request(900, "cancel it"), "reply 900.")
}
