package compose_test

import (
	"net/url"
	"testing"

	"github.com/retake/retake/internal/storage/provider/compose"
	"github.com/retake/retake/internal/testkit"
)

func TestArgumentsThatRepeatANameAreRefused(t *testing.T) {
	request := testkit.Post("https://llm.test/v1/messages", `{"model":"m","messages":[{"role":"user","content":"Hi"}]}`)
	_, err := compose.Reply(request, `{"tool_calls":[{"name":"lookup","arguments":{"id":1,"id":2}}]}`)
	if err == nil {
		t.Fatal("the reply was written")
	}
	testkit.Holds(t, err.Error(), "the arguments of lookup", "duplicate")
}

func TestWithModelChangesThePath(t *testing.T) {
	for path, want := range map[string]string{
		"/v1beta/models/old:generateContent":       "/v1beta/models/a%2Fb:generateContent",
		"/model/arn%3Aaws%2Fold/converse":          "/model/a%2Fb/converse",
		"/openai/deployments/old/chat/completions": "/openai/deployments/a%2Fb/chat/completions",
	} {
		u, err := url.Parse("https://llm.test" + path)
		testkit.Check(t, err)
		u, _, err = compose.WithModel(*u, []byte("{}"), "a/b")
		testkit.Check(t, err)
		if u.EscapedPath() != want {
			t.Errorf("%s became %s, want %s", path, u.EscapedPath(), want)
		}
	}
}
