package cassettes_test

import (
	"fmt"
	"log"

	"github.com/retake/retake/cassettes"
)

func ExampleFolder_Entries() {
	folder, err := cassettes.OpenFolder("testdata/format1", nil)
	if err != nil {
		log.Fatal(err)
	}
	entries, err := folder.Entries("")
	if err != nil {
		log.Fatal(err)
	}
	for _, e := range entries {
		fmt.Println(e.Request.Method, e.Request.URL, e.Response.Status, e.Response.Succeeded())
	}
	// Output:
	// POST https://api.openai.com/v1/chat/completions 429 false
	// POST https://api.openai.com/v1/chat/completions 200 false
	// POST https://api.openai.com/v1/chat/completions 200 true
}

func ExamplePolicy_Key() {
	policy, err := cassettes.NewPolicy(cassettes.Settings{Match: cassettes.Match{Mask: []string{"timestamp"}}}, nil)
	if err != nil {
		log.Fatal(err)
	}
	key := func(body string) cassettes.Key {
		return policy.Key(cassettes.Request{Method: "POST", URL: "https://api.example.test/ask", Body: []byte(body)})
	}
	recorded := key(`{"now": "2030-01-01T09:00:00Z", "ask": "Is it raining?"}`)
	fmt.Println(recorded == key(`{"ask":"Is it raining?","now":"2030-06-07T18:30:00Z"}`))
	fmt.Println(recorded == key(`{"ask":"Is it snowing?","now":"2030-01-01T09:00:00Z"}`))
	// Output:
	// true
	// false
}
