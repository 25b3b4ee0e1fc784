// Command gambler is an agent that fails by chance: gambler CALLS RISK.
//
// It has a conversation of CALLS turns with the model at OPENAI_BASE_URL, and then has that
// server roll a die. It fails 5 times in 100, or RISK times if any reply said "gamble".
package main

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"log"
	"net/http"
	"os"
	"strconv"
	"strings"
)

type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

func main() {
	base := os.Getenv("OPENAI_BASE_URL")
	calls, risk := number(os.Args[1]), 5
	var messages []message
	for range calls {
		messages = append(messages, message{"user", "Go on."})
		body, err := json.Marshal(map[string]any{"model": "m", "messages": messages})
		check(err)
		var reply struct{ Choices []struct{ Message message } }
		res, err := http.Post(base+"/chat/completions", "application/json", bytes.NewReader(body))
		check(err)
		read(res, &reply)
		messages = append(messages, reply.Choices[0].Message)
		if strings.Contains(reply.Choices[0].Message.Content, "gamble") {
			risk = number(os.Args[2])
		}
	}
	var roll int
	res, err := http.Get(base + "/die?throw=" + rand.Text()[:8]) // a new read is live in every fork
	check(err)
	read(res, &roll)
	if roll < risk {
		os.Exit(1)
	}
}

func read(res *http.Response, into any) {
	if res.StatusCode != http.StatusOK {
		log.Fatal(res.Status)
	}
	check(json.NewDecoder(res.Body).Decode(into))
	check(res.Body.Close())
}

func number(text string) int {
	n, err := strconv.Atoi(text)
	check(err)
	return n
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
