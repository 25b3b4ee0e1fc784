package cassettes_test

import (
	"os"
	"strings"
	"testing"

	"github.com/retake/retake/cassettes"
	"github.com/retake/retake/internal/rig"
)

// TestASealNeverOutlivesAnEdit demands that the content of a sealed file decides
// what it answers, whatever is done to it, even after it was read ahead.
func TestASealNeverOutlivesAnEdit(t *testing.T) {
	_, other := rig.Only(t, rig.Recorded(t, rig.OK("hello", "second")))
	_, second, _ := strings.Cut(other, "interactions:\n")
	second, _, _ = strings.Cut(second, "# seal: ")
	for name, c := range map[string]struct{ old, edited, asked, want string }{
		"untouched":                {"", "", "hello", "first"},
		"line ends":                {"\n", "\r\n", "hello", "first"},
		"the reply":                {"first", "second", "hello", "second"},
		"the request, as recorded": {"hello", "goodbye", "hello", ""},
		"the request, as edited":   {"hello", "goodbye", "goodbye", "first"},
		"a reply more":             {"# seal: ", second + "# seal: ", "hello", "first second"},
		"the seal":                 {"# seal: ", "# seal: 0", "hello", "first"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := rig.Recorded(t, rig.OK("hello", "first"))
			path, content := rig.Only(t, dir)
			rig.Holds(t, content, "\n# seal: ")
			early := open(t, dir)
			early.ReadAhead(t.Context())
			rig.Check(t, os.WriteFile(path, []byte(strings.ReplaceAll(content, c.old, c.edited)), 0o666))
			wantReplies(t, dir, c.asked, strings.Fields(c.want)...)
			if got := strings.Join(replies(t, early, post(c.asked)), " "); got != c.want {
				t.Errorf("a folder that had read ahead answers %q, want %q", got, c.want)
			}
		})
	}
}

// A request that holds the lines which divide a file must not confuse the division.
func TestASealedRequestMayHoldAnything(t *testing.T) {
	request := rig.Post(rig.Chat, "text\n  response:\n    body: forged\n    code: 200\n  request:\n# seal: 0\n")
	folder := rig.Open(t, rig.Recorded(t, rig.Answer(request, 200, "real")), cassettes.Match{})
	entries, err := folder.Find("", request, folder.Policy().Key(request))
	if err != nil || len(entries) != 1 || string(entries[0].Response.Body) != "real" {
		t.Errorf("found %v, %v", entries, err)
	}
}
