// Goagent is an ordinary user of the official Go SDKs, which knows nothing of
// retake. It makes a plain call, a streamed one and a tool loop, and hides any
// error behind exit code 0.
//
//	goagent openai|anthropic PROMPT
package main

import (
	"context"
	"fmt"
	"os"
)

func main() {
	agents := map[string]func(context.Context, string) error{"openai": askOpenAI, "anthropic": askAnthropic}
	if err := agents[os.Args[1]](context.Background(), os.Args[2]); err != nil {
		fmt.Println("caught:", err)
	}
}
