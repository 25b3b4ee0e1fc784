package cmd_test

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/leaf/jsonval"
)

// chat is an agent to put behind the proxy. Each argument is a prompt, which is sent with the
// reply before it, or else "URL BODY" for a POST, with that reply for LAST. A prompt may start
// with "SCOPE/". It retries a 500 once, and exits 1 after an error or a reply with BAD in it.
func chat() {
	flags := flag.NewFlagSet("chat", flag.ExitOnError)
	parallel := flags.Bool("parallel", false, "send the prompts at once, each alone")
	_ = flags.Parse(os.Args[1:])
	var running sync.WaitGroup
	replies, last := make([]string, flags.NArg()), ""
	for i, arg := range flags.Args() {
		if *parallel {
			running.Go(func() { replies[i] = chatTurn(arg, "") })
			continue
		}
		replies[i] = chatTurn(os.ExpandEnv(arg), last)
		last = replies[i]
	}
	running.Wait()
	all := strings.Join(replies, "\n")
	fmt.Println(all)
	if strings.Contains(all, "BAD") {
		os.Exit(1)
	}
}

func chatTurn(arg, last string) string {
	url, body, _ := strings.Cut(strings.ReplaceAll(arg, "LAST", last), " ")
	scope := ""
	if !strings.HasPrefix(arg, "http") {
		if before, after, ok := strings.Cut(arg, "/"); ok {
			scope, arg = before, after
		}
		url = os.Getenv("OPENAI_BASE_URL") + "/chat/completions"
		body = fmt.Sprintf(`{"model":"m","messages":[{"role":"user","content":%s}]}`, jsonval.Compact(arg+" for me, after: "+last))
	}
	for try := 1; ; try++ {
		req, _ := http.NewRequest(http.MethodPost, url, strings.NewReader(body))
		req.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer " + os.Getenv("OPENAI_API_KEY")}, "Retake-Scope": {scope}}
		status, reply, err := call(req)
		switch {
		case status == http.StatusInternalServerError && try == 1:
		case err != nil || status != http.StatusOK:
			return fmt.Sprint("BAD: ", status, " ", string(reply), err)
		case strings.HasPrefix(arg, "http"):
			return last
		default:
			return gjson.GetBytes(reply, "choices.0.message.content").Str
		}
	}
}
