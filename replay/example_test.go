package replay_test

import (
	"fmt"
	"log"
	"net/http"
	"strings"

	"github.com/retake/retake/replay"
)

func Example() {
	player, err := replay.New("../cassettes/testdata/format1", replay.Options{})
	if err != nil {
		log.Fatal(err)
	}
	client := &http.Client{Transport: player}
	for _, body := range []string{`{"model":"m","stream":true}`, `{"model":"other","stream":true}`} {
		res, err := client.Post("https://api.openai.com/v1/chat/completions", "application/json", strings.NewReader(body))
		if err != nil {
			log.Fatal(err)
		}
		_ = res.Body.Close()
		fmt.Println(res.Status, "missed:", player.Err() != nil)
	}
	// Output:
	// 429 Too Many Requests missed: false
	// 400 Bad Request missed: true
}
