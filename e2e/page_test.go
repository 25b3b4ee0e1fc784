package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// TestPageInBrowsers records a suite of 50 tests and 2,000 exchanges, edits one word of its
// prompt, records it again, and drives both pages. Set RETAKE_E2E_SCREENSHOTS to a folder to
// keep pictures of them.
func TestPageInBrowsers(t *testing.T) {
	t.Parallel()
	node, drive := tool(t, "node"), npmFile(t, "browser", "drive.mjs")
	suite := npmFile(t, "browser", "suite.mjs")
	browsers := map[string]string{"chrome": tool(t, "chromium"), "firefox": tool(t, "firefox")}
	isolated(t, func() {
		p, u := newProject(t), serve(t, http.HandlerFunc(answerAboutOrders))
		p.record(u, "--cassettes", "before", node, suite, "Never")
		p.record(u, "--cassettes", "after", node, suite, "Always")
		p.retake(1, nil, "diff", "before", "after", "--markdown").prints(`(?s)the same in 50 places.*\{\+Always\+\}.*test_refund_17 #39.*\+ refund.*and 39 more`)
		p.retake(0, nil, "view", "before", "--out", "one.html")
		p.retake(0, nil, "view", "before", "after", "--out", "two.html")
		for name, path := range browsers {
			cmd := exec.CommandContext(t.Context(), node, drive, name, path, filepath.Join(p.dir, "one.html"), filepath.Join(p.dir, "two.html"))
			// A browser's children may write to its home after it has closed, which would fail a t.TempDir.
			cmd.Env = append(os.Environ(), "HOME="+filepath.Join(binDir, name+"-home"))
			out, err := cmd.CombinedOutput()
			if err != nil {
				t.Errorf("%s: %v", name, err)
			}
			t.Logf("%s", out)
		}
	})
}

// answerAboutOrders is a model that looks an order up whenever the user speaks. Once, it
// follows the prompt that says "Always".
func answerAboutOrders(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // the reply to a cut request is never read
	messages := gjson.GetBytes(body, "messages").Array()
	said := messages[len(messages)-1]
	message, finish := object{"content": "That order is on its way."}, "stop"
	if text := said.Get("content").Str; said.Get("role").Str == "user" {
		name := "look_up"
		if strings.Contains(text, "17-19") && strings.Contains(messages[0].Raw, "Always") {
			name = "refund"
		}
		call := object{"id": fmt.Sprint("c", len(messages)), "type": "function", "function": object{"name": name, "arguments": marshal(object{"question": text})}}
		message, finish = object{"tool_calls": []object{call}}, "tool_calls"
	}
	message["role"] = "assistant"
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprint(w, marshal(object{"choices": []object{{"message": message, "finish_reason": finish}}, "usage": object{"prompt_tokens": len(body) / 4, "completion_tokens": 12}}))
}
