//go:build unix

package main

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/staging"
	"github.com/retake/retake/internal/testkit"
)

// TestMain lets the test binary stand in for retake, as a process that can be killed.
func TestMain(m *testing.M) {
	if os.Getenv("RUN_AS_RETAKE") != "" {
		main()
	}
	m.Run()
}

// requests is how many distinct requests a take makes.
const requests = 8

// A service answers with the name of the take that is being recorded.
type service struct {
	*httptest.Server
	take    atomic.Value
	reached chan bool // if anyone waits, told of each request
}

func newService(t *testing.T) *service {
	t.Helper()
	s := &service{reached: make(chan bool, 1)}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case s.reached <- true:
		default:
		}
		fmt.Fprint(w, s.take.Load(), r.URL.Path)
	}))
	t.Cleanup(s.Close)
	return s
}

// A recording is `retake record`, whose client is the test.
type recording struct {
	*exec.Cmd
	t      *testing.T
	url    string
	client *http.Transport
	stderr strings.Builder
	stdin  io.Closer // the wrapped program passes when this is closed
}

// record wraps a program that only waits.
func (s *service) record(t *testing.T, dir, take string) *recording {
	t.Helper()
	return s.start(t, dir, take, "--", "/bin/sh", "-c", `echo "export API_URL=$API_URL"; read -r _; true`)
}

func (s *service) start(t *testing.T, dir, take string, args ...string) *recording {
	t.Helper()
	s.take.Store(take)
	self, err := os.Executable()
	testkit.Check(t, err)
	r := &recording{t: t, client: &http.Transport{}}
	r.Cmd = exec.CommandContext(t.Context(), self, append([]string{"record", "--cassettes", dir, "--route", "API_URL=" + s.URL}, args...)...)
	r.stdin, err = r.StdinPipe()
	testkit.Check(t, err)
	r.Env, r.Stderr = []string{"RUN_AS_RETAKE=1", "TMPDIR=" + t.TempDir(), "GORACE=atexit_sleep_ms=0"}, &r.stderr
	stdout, err := r.StdoutPipe()
	testkit.Check(t, err)
	testkit.Check(t, r.Start())
	for lines := bufio.NewScanner(stdout); r.url == "" && lines.Scan(); {
		_, r.url, _ = strings.Cut(lines.Text(), "export API_URL=")
	}
	go func() { _, _ = io.Copy(io.Discard, stdout) }()
	return r
}

// ask makes the first n requests, on one connection.
func (r *recording) ask(n int) {
	r.t.Helper()
	for i := range n {
		if got := testkit.Send(r.t, r.client, testkit.Get(r.url+"/"+strconv.Itoa(i))); got.Status != http.StatusOK {
			r.t.Fatalf("the live client got %+v", got)
		}
	}
}

// finish makes every request, lets the take end, and returns its exit code.
func (r *recording) finish() int {
	r.t.Helper()
	r.ask(requests)
	testkit.Check(r.t, r.stdin.Close())
	_ = r.Wait() // the code says how it ended
	return r.ProcessState.ExitCode()
}

// replayed returns the take that answers each request, or "" for a miss. Every
// file of the folder must be readable.
func (s *service) replayed(t *testing.T, dir string) (takes [requests]string) {
	t.Helper()
	folder := testkit.Open(t, dir, match.Rules{})
	_, err := folder.Entries("")
	testkit.Check(t, err)
	_, err = folder.Manifest()
	testkit.Check(t, err)
	player := testkit.Player(t, dir)
	for i := range takes {
		path := "/" + strconv.Itoa(i)
		if got := testkit.Send(t, player, testkit.Get("http://api-url.route"+path)); got.Status == http.StatusOK {
			takes[i] = strings.TrimSuffix(got.Body, path)
		}
	}
	return takes
}

func all(take string) (takes [requests]string) {
	for i := range takes {
		takes[i] = take
	}
	return takes
}

// spin waits more finely than a sleep can.
func spin(d time.Duration) {
	for start := time.Now(); time.Since(start) < d; {
		continue
	}
}

func (r *recording) kill(after time.Duration) {
	spin(after)
	_ = r.Process.Kill() // it may have ended by now
	_ = r.Wait()
}

// killDuring kills the recording shortly after request n has reached the service.
func (s *service) killDuring(r *recording, n int, after time.Duration) {
	r.ask(n)
	select {
	case <-s.reached:
	default:
	}
	req, done := testkit.HTTP(r.t, testkit.Get(r.url+"/"+strconv.Itoa(n))), make(chan testkit.Reply)
	go func() { done <- testkit.Do(r.client, req) }()
	<-s.reached
	r.kill(after)
	<-done
}

func TestAKillWhileRecordingKeepsWhatHadFinished(t *testing.T) {
	s, random := newService(t), rand.New(rand.NewPCG(1, 1))
	for moment := range 50 {
		dir, n := t.TempDir(), random.IntN(requests)
		s.killDuring(s.record(t, dir, "new"), n, time.Duration(random.IntN(1000))*time.Microsecond)
		for i, take := range s.replayed(t, dir) {
			if take != "new" && (i < n || take != "") {
				t.Fatalf("moment %d, in request %d: request %d replays as %q", moment, n, i, take)
			}
		}
	}
}

func TestAKillWhileRecordingAgainLeavesTheOldTake(t *testing.T) {
	s, random, dir := newService(t), rand.New(rand.NewPCG(2, 2)), t.TempDir()
	s.record(t, dir, "old").finish()
	for moment := range 50 {
		s.killDuring(s.record(t, dir, "new"), random.IntN(requests), time.Duration(random.IntN(1000))*time.Microsecond)
		if takes := s.replayed(t, dir); takes != all("old") {
			t.Fatalf("moment %d: the folder replays as %q", moment, takes)
		}
	}
}

func TestListeningNeverReplacesATake(t *testing.T) {
	s, dir := newService(t), t.TempDir()
	s.record(t, dir, "old").finish()
	r := s.start(t, dir, "new", "--listen", "127.0.0.1:0")
	r.ask(requests)
	testkit.Check(t, r.Process.Signal(syscall.SIGTERM))
	_ = r.Wait() // what it said and left behind is checked
	testkit.Holds(t, r.stderr.String(), "kept aside")
	if takes := s.replayed(t, dir); takes != all("old") {
		t.Errorf("the folder replays as %q", takes)
	}
	_, _, err := staging.Accept(dir, false)
	testkit.Check(t, err)
	if takes := s.replayed(t, dir); takes != all("new") {
		t.Errorf("once accepted, the folder replays as %q", takes)
	}
}

func TestAKillWhilePublishingLeavesOneTakeOrTheOther(t *testing.T) {
	s, random, dir := newService(t), rand.New(rand.NewPCG(3, 3)), t.TempDir()
	standing, cutShort := "first", 0
	s.record(t, dir, standing).finish()
	exists := func(name string) bool {
		_, err := os.Lstat(filepath.Join(dir, name))
		return err == nil
	}
	for moment := range 100 {
		take := fmt.Sprint("take ", moment)
		r := s.record(t, dir, take)
		r.ask(requests)
		testkit.Check(t, r.stdin.Close())
		// Half of the kills are aimed at the short time after the commit.
		limit := time.Now().Add(50 * time.Millisecond)
		for moment%2 == 0 && !exists(".retake/publishing") && time.Now().Before(limit) {
			continue
		}
		r.kill(time.Duration(random.IntN(200+moment%2*3000)) * time.Microsecond)
		committed := exists(".retake/publishing")
		if committed {
			cutShort++
		}
		takes := s.replayed(t, dir)
		if takes != all(take) && (committed || takes != all(standing)) {
			t.Fatalf("moment %d: the folder replays as %q", moment, takes)
		}
		standing = takes[0]
	}
	t.Logf("%d kills fell between the commit and the last move", cutShort)
}
