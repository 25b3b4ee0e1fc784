package store_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/store"
	"github.com/retake/retake/internal/testkit"
)

func write(t *testing.T, path, content string) {
	t.Helper()
	testkit.Check(t, os.WriteFile(path, []byte(content), 0o666))
}

func TestAnyBytesSurviveSaveAndLoad(t *testing.T) {
	awkward := rapid.SampledFrom([]string{
		"\n", "\n\n", "\r", "\r\n", "\t", " ", "\x00", "\x7f", "\xff", "\u0085", "\u00a0", "\u2028", "\u2029", "\ufeff", "\ufffe", "😀",
		"a", "1", "0x", "~", "null", "no", "---", "...", "- ", ": ", "#", "|", ">", "'", `"`, `\`, "!!binary ", "&a", "*a", "<<", "%", "{", "[",
	})
	texts := rapid.OneOf(
		rapid.Map(rapid.SliceOf(awkward), func(pieces []string) string { return strings.Join(pieces, "") }),
		rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }),
	)
	testkit.Property(t, func(rt *rapid.T) {
		bodies := rapid.SliceOfN(texts, 10, 10).Draw(rt, "bodies")
		r := post(texts.Draw(rt, "request"))
		var exchanges []exchange.Exchange
		for _, body := range bodies {
			exchanges = append(exchanges, testkit.Answer(r, 200, body, "Content-Type: text/plain"))
		}
		dir := testkit.Recorded(t, exchanges...)
		path, saved := testkit.Only(t, dir)
		// As saved, then as git and editors leave it.
		for _, content := range []string{saved, strings.ReplaceAll(saved, "\n", "\r\n"), "\ufeff\n" + saved + "\n\n"} {
			write(t, path, content)
			if got := replies(t, open(t, dir), r); !slices.Equal(got, bodies) {
				rt.Fatalf("the replies are %q, from:\n%s", got, content)
			}
		}
	})
}

func TestWhatTheFileShows(t *testing.T) {
	const reply = `{"z": 1,   "a": "the answer"}`
	_, content := testkit.Only(t, testkit.Recorded(t,
		testkit.Answer(post(`{"z":1,"a":[2]}`), 200, testkit.Compress(t, "gzip", reply), "Content-Encoding: gzip"),
		testkit.Answer(post(`{"z":1,"a":[2]}`), 200, "\x89PNG\xff", "Content-Type: text/plain"),
	))
	testkit.Holds(t, content, "version: 2\n", "{\n        \"z\": 1,\n        \"a\": [\n", reply, "body: !!binary iVBOR/8=")
}

// The sample is a folder as the first release wrote it. It is never regenerated,
// since every later release must open it.
func TestTheFirstFormatStillOpens(t *testing.T) {
	folder := open(t, filepath.Join("..", "..", "..", "cassettes", "testdata", "format1"))
	manifest, err := folder.Manifest()
	testkit.Check(t, err)
	if want := (store.Manifest{Version: 1, Routes: map[string]string{"CRM_URL": "http://127.0.0.1:4000/v2"}, Variables: []string{"OPENAI_API_KEY"}}); !reflect.DeepEqual(manifest, want) {
		t.Errorf("the manifest is %+v", manifest)
	}
	chat := testkit.Post("https://api.openai.com/v1/chat/completions", `{"stream":true,"model":"m"}`)
	if got, want := replies(t, folder, chat), []string{"slow down", testkit.Delta("cut"), testkit.Delta("hi") + testkit.Done}; !slices.Equal(got, want) {
		t.Errorf("the replies are %q", got)
	}
	entries, err := folder.Entries("")
	testkit.Check(t, err)
	if r := entries[0].Response; r.Status != 429 || r.Header.Get("Retry-After") != "30" {
		t.Errorf("the first reply is %+v", r)
	}
	if r := entries[1].Response; r.End != exchange.Broken || r.Error != "unexpected EOF" {
		t.Errorf("the second reply is %+v", r)
	}
	if r := entries[2].Response; r.FirstByte() != 120*time.Millisecond || r.Duration != 300*time.Millisecond {
		t.Errorf("the third reply is %+v", r)
	}
	scoped, err := folder.Entries("tests/test_crm.py::test_logo")
	if err != nil || len(scoped) != 1 || !bytes.Equal(scoped[0].Response.Body, []byte("\x89PNG\xff")) {
		t.Errorf("the scope holds %+v, with error %v", scoped, err)
	}
}

func TestTheNameIsOnlyAShortcut(t *testing.T) {
	dir := testkit.Recorded(t, testkit.OK("first", "reply"))
	path, content := testkit.Only(t, dir)
	write(t, path, strings.Replace(content, "first", "edited", 1))
	wantReplies(t, dir, "first")
	wantReplies(t, dir, "edited", "reply")

	testkit.Save(t, open(t, dir), testkit.OK("first", "again"))
	wantReplies(t, dir, "edited", "reply")
	wantReplies(t, dir, "first", "again")

	testkit.Check(t, os.Rename(path, filepath.Join(dir, "renamed.yml")))
	testkit.Save(t, open(t, dir), testkit.OK("edited", "newer"))
	testkit.Holds(t, testkit.Files(t, dir, "*.yml")["renamed.yml"], "newer")
}

func TestOnlyTheFileInUseIsRead(t *testing.T) {
	big := strings.Repeat("a line of a long reply\n", 15<<20/23)
	dir := testkit.Recorded(t, testkit.OK("q", big))
	write(t, filepath.Join(dir, "broken.yaml"), "{")
	if got := replies(t, open(t, dir), post("q")); len(got) != 1 || got[0] != big {
		t.Error("the reply did not come back")
	}
}

func TestAFileCutShortNeverGivesAnotherReply(t *testing.T) {
	_, content := testkit.Only(t, testkit.Recorded(t, testkit.OK("q", "line one\nline two\n")))
	for n := range len(content) {
		exchanges, err := store.Unmarshal("", []byte(content[:n]))
		if err == nil && (len(exchanges) != 1 || exchanges[0].Response.Status != 200 || string(exchanges[0].Response.Body) != "line one\nline two\n") {
			t.Errorf("%q reads as %+v", content[:n], exchanges)
		}
	}
}

func TestDamagedFiles(t *testing.T) {
	const request = "interactions:\n- request: {method: GET, url: x}\n"
	for name, c := range map[string]struct{ content, want string }{
		"empty":          {"", "is damaged"},
		"merge conflict": {"<<<<<<< HEAD\n" + foreign + "=======\n", "is damaged"},
		"only a version": {"version: 2\n", "no interactions"},
		"newer":          {"version: 3\n", "format version 3"},
		"vcrpy":          {"interactions:\n- request: {method: GET, uri: x}\n  response: {body: {string: a}}\n", "retake import"},
		"no status":      {request + "  response: {body: a}\n", "interaction 1: the response has no valid status"},
		"ending":         {request + "  response: {code: 200, end: soon}\n", `end is "soon"`},
		"chunks":         {request + "  response: {code: 200, chunks: 1:-2}\n", "milliseconds:bytes"},
		"nesting":        {"interactions: " + strings.Repeat("[", 1<<20), "depth"},
		"aliases":        {testkit.AliasBomb() + "interactions: [{request: {headers: {a: *a12}}}]\n", "is damaged"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			write(t, filepath.Join(dir, "x.yaml"), c.content)
			_, err := open(t, dir).Entries("")
			if _, ok := errors.AsType[*store.DamagedError](err); !ok {
				t.Fatalf("the error is %v", err)
			}
			testkit.Holds(t, err.Error(), "x.yaml", c.want)
		})
	}
}

func TestScopesGetPortableNames(t *testing.T) {
	for _, name := range []string{"review[0].1", "body#1.1", "test_login"} {
		if got := store.PortableName(name); got != name {
			t.Errorf("%q became %q", name, got)
		}
	}
	seen := map[string]bool{}
	long := strings.Repeat("long", 100)
	for _, name := range []string{"a.py::test[x:y]", "a.py::test[x/y]", "..", "../up", `C:\x`, "NUL", "com1.txt", "end.", ".retake", "a.yaml", "retake.json", "é", "è", long + "1" + long, long + "2" + long} {
		got := store.PortableName(name)
		if got == name || len(got) > 100 || strings.ContainsAny(got, `./\:`) || seen[got] || store.PortableName(got) != got {
			t.Errorf("%q became %q", name, got)
		}
		seen[got] = true
	}
}
