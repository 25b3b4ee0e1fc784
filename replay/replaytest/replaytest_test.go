package replaytest_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/retake/retake/internal/testkit/testserver"
	"github.com/retake/retake/replay/replaytest"
)

// A fakeTest is a test that may fail without failing the real one.
type fakeTest struct {
	testing.TB
	name     string
	failed   bool
	log      string
	cleanups []func()
}

func (*fakeTest) Helper()            {}
func (*fakeTest) Skipped() bool      { return false }
func (f *fakeTest) Name() string     { return f.name }
func (f *fakeTest) Failed() bool     { return f.failed }
func (f *fakeTest) Cleanup(c func()) { f.cleanups = append(f.cleanups, c) }

func (f *fakeTest) Logf(format string, args ...any) { f.log += fmt.Sprintf(format, args...) }

func (f *fakeTest) Errorf(format string, args ...any) {
	f.failed = true
	f.Logf(format, args...)
}

func (f *fakeTest) end() {
	for _, cleanup := range slices.Backward(f.cleanups) {
		cleanup()
	}
}

// A project is an empty working folder and a server to record from.
type project struct {
	t      *testing.T
	server *testserver.Server
}

func newProject(t *testing.T) project {
	t.Helper()
	t.Chdir(t.TempDir())
	server := testserver.Start()
	t.Cleanup(server.Close)
	return project{t, server}
}

// record runs test live, with one request for each of the server's replies.
func (p project) record(test *fakeTest, path string, replies ...string) {
	p.t.Helper()
	p.t.Setenv("RETAKE_RECORD", "1")
	for _, reply := range replies {
		p.server.Queue("", testserver.Reply{Text: reply})
	}
	p.run(test, path, replies...)
}

// replay runs test offline, and demands the replies.
func (p project) replay(test *fakeTest, path string, replies ...string) {
	p.t.Helper()
	p.t.Setenv("RETAKE_RECORD", "")
	p.server.Reset()
	p.run(test, path, replies...)
	if calls := p.server.Requests(); len(calls) > 0 {
		p.t.Errorf("replay called the server: %v", calls)
	}
}

// run asks for a new client for each request, as a test's helper might.
func (p project) run(test *fakeTest, path string, replies ...string) {
	p.t.Helper()
	defer test.end()
	for _, want := range replies {
		if got := get(replaytest.Client(test), p.server.URL+path); !strings.Contains(got, want) {
			p.t.Errorf("%s got %q, want %q", test.name, got, want)
		}
	}
}

func get(client *http.Client, url string) string {
	res, err := client.Get(url)
	if err != nil {
		return err.Error()
	}
	defer res.Body.Close()
	body, _ := io.ReadAll(res.Body) // a part shows as a wrong reply
	return string(body)
}

func TestEachTestHasItsOwnRepliesInOrder(t *testing.T) {
	p := newProject(t)
	p.record(&fakeTest{name: "TestA"}, "/", "a1", "a2")
	p.record(&fakeTest{name: "TestA/sub"}, "/", "b1")
	p.replay(&fakeTest{name: "TestA/sub"}, "/", "b1")
	again := &fakeTest{name: "TestA"}
	if p.replay(again, "/", "a1", "a2"); again.failed {
		t.Error(again.log)
	}
}

func TestMissFailsTheTest(t *testing.T) {
	p := newProject(t)
	test := &fakeTest{name: "TestA/it's_(1)"}
	p.replay(test, "/", "no recording for GET")
	if want := `RETAKE_RECORD=1 go test -run '^TestA$/^it'"'"'s_\(1\)$'`; !test.failed || !strings.Contains(test.log, want) {
		t.Errorf("failed is %v, and the log lacks %s:\n%s", test.failed, want, test.log)
	}
}

func TestOnlyAPassingTestReplacesItsRecordings(t *testing.T) {
	p := newProject(t)
	p.record(&fakeTest{name: "TestA"}, "/", "old")
	failing := &fakeTest{name: "TestA", failed: true}
	if p.record(failing, "/", "bad"); !strings.Contains(failing.log, "retake accept") {
		t.Errorf("the log does not say how to use the new take: %s", failing.log)
	}
	p.replay(&fakeTest{name: "TestA"}, "/", "old")
	p.record(&fakeTest{name: "TestA"}, "/", "new")
	p.replay(&fakeTest{name: "TestA"}, "/", "new")
}

func TestSettingsApply(t *testing.T) {
	p := newProject(t)
	if err := os.WriteFile("retake.yaml", []byte("match: {ignore: [nonce]}"), 0o666); err != nil {
		t.Fatal(err)
	}
	p.record(&fakeTest{name: "TestA"}, "/?nonce=1", "same")
	p.replay(&fakeTest{name: "TestA"}, "/?nonce=2", "same")
}
