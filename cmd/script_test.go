package cmd_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/retake/retake/cmd"
	"github.com/retake/retake/internal/run/confine"
	"github.com/retake/retake/internal/testkit/testserver"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"retake": func() { os.Exit(cmd.Main(os.Args[1:], os.Environ(), os.Stdin, os.Stdout, os.Stderr)) },
		"fetch":  fetch,
		"chat":   chat,
		"agent":  agent,
		"talk":   talk,
	})
}

// TestScripts runs the transcripts in testdata/script. Besides testscript's own
// commands they have:
//
//	exits CODE PROGRAM ARG...   run it, and demand that exit code
//	serve                       start a [testserver.Server]; set $SERVER, $SERVER_ADDRESS, and each provider's base URL and key
//	unserve                     stop it, and unset the providers' variables
//	reply [flags] WHEN [TEXT]   queue a reply: -status N, -tool NAME, -raw, -hang, -always
//	calls [-wait] N             demand N requests since the last `calls`; print them, and forget queued replies
//	sockets                     start a WebSocket server for the program [talk], and set $SOCKET_URL
//	nowhere TEXT                demand that no file holds TEXT, other than the script's own
//	files PATTERN [N]           demand that N files match, or at least one; print them, and set $FILE to the first
//
// The programs [fetch] and [agent] are clients to put behind the proxy. The condition [confine] holds where
// a command can be confined.
func TestScripts(t *testing.T) { testscript.Run(t, scriptParams(t, "testdata/script")) }

func scriptParams(t *testing.T, dir string) testscript.Params {
	t.Helper()
	root, err := filepath.Abs("..")
	if err != nil {
		t.Fatal(err)
	}
	return testscript.Params{
		Dir: dir, RequireExplicitExec: true, RequireUniqueNames: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("REPO", root)
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			env.Values[scriptKey{}] = &script{given: filesUnder(env.WorkDir)}
			return nil
		},
		Condition: func(name string) (bool, error) {
			if name != "confine" {
				return false, fmt.Errorf("unknown condition %q", name)
			}
			return confine.Available(), nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "serve": serve, "unserve": unserve, "reply": reply, "calls": calls, "nowhere": nowhere, "files": files,
			"sockets": sockets,
		},
	}
}

type scriptKey struct{}

type script struct {
	server *testserver.Server
	given  map[string]bool
}

func state(ts *testscript.TestScript) *script { return ts.Value(scriptKey{}).(*script) }

func exits(ts *testscript.TestScript, _ bool, args []string) {
	code, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

func providerVariables(url string) map[string]string {
	return map[string]string{
		"OPENAI_BASE_URL": url + "/v1", "ANTHROPIC_BASE_URL": url, "GOOGLE_GEMINI_BASE_URL": url,
		"OPENAI_API_KEY": "PLANTED-openai-0123456789", "ANTHROPIC_API_KEY": "PLANTED-anthropic-0123456789", "GEMINI_API_KEY": "PLANTED-gemini-0123456789",
	}
}

func serve(ts *testscript.TestScript, _ bool, _ []string) {
	server := testserver.Start()
	ts.Defer(server.Close)
	state(ts).server = server
	ts.Setenv("SERVER", server.URL)
	ts.Setenv("SERVER_ADDRESS", server.Listener.Addr().String())
	for name, value := range providerVariables(server.URL) {
		ts.Setenv(name, value)
	}
}

func unserve(ts *testscript.TestScript, _ bool, _ []string) {
	state(ts).server.Close()
	for name := range providerVariables("") {
		ts.Setenv(name, "")
	}
}

func reply(ts *testscript.TestScript, _ bool, args []string) {
	var r testserver.Reply
	flags := flag.NewFlagSet("reply", flag.ContinueOnError)
	flags.IntVar(&r.Status, "status", 0, "")
	flags.StringVar(&r.Tool, "tool", "", "")
	flags.BoolVar(&r.Raw, "raw", false, "")
	flags.BoolVar(&r.Hang, "hang", false, "")
	flags.BoolVar(&r.Always, "always", false, "")
	ts.Check(flags.Parse(args))
	r.Text = flags.Arg(1)
	state(ts).server.Queue(flags.Arg(0), r)
}

func calls(ts *testscript.TestScript, _ bool, args []string) {
	server, want := state(ts).server, args[len(args)-1]
	for end := time.Now().Add(time.Minute); args[0] == "-wait" && strconv.Itoa(len(server.Requests())) != want && time.Now().Before(end); {
		time.Sleep(5 * time.Millisecond)
	}
	requests := server.Requests()
	server.Reset()
	for _, r := range requests {
		fmt.Fprintln(ts.Stdout(), r.Method, r.URL, r.Header, r.Body)
	}
	if strconv.Itoa(len(requests)) != want {
		ts.Fatalf("the server had %d requests, want %s", len(requests), want)
	}
}

func filesUnder(dir string) map[string]bool {
	paths := map[string]bool{}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			paths[path] = true
		}
		return err
	})
	return paths
}

func nowhere(ts *testscript.TestScript, _ bool, args []string) {
	for path := range filesUnder(ts.Getenv("WORK")) {
		if !state(ts).given[path] && strings.Contains(path+ts.ReadFile(path), args[0]) {
			ts.Fatalf("%s holds %q", path, args[0])
		}
	}
}

func files(ts *testscript.TestScript, _ bool, args []string) {
	// Step ids hold brackets, so only * is special.
	matches, err := filepath.Glob(regexp.MustCompile(`[\[?]`).ReplaceAllString(ts.MkAbs(args[0]), "[$0]"))
	ts.Check(err)
	if len(args) == 1 && len(matches) == 0 || len(args) == 2 && strconv.Itoa(len(matches)) != args[1] {
		ts.Fatalf("%d files match: %q", len(matches), matches)
	}
	for i, path := range matches {
		fmt.Fprint(ts.Stdout(), ts.ReadFile(path))
		if i == 0 {
			ts.Setenv("FILE", path)
		}
	}
}

// fetch makes a request for each argument, written "URL" or "URL BODY", and
// prints each reply's status and body. It expands variables in all of them.
func fetch() {
	flags := flag.NewFlagSet("fetch", flag.ExitOnError)
	header := http.Header{"Content-Type": {"application/json"}}
	flags.Func("H", "a header", func(line string) error {
		name, value, _ := strings.Cut(os.ExpandEnv(line), ": ")
		header.Set(name, value)
		return nil
	})
	strict := flags.Bool("f", false, "exit 1 after an error status")
	code := flags.Int("exit", 0, "the exit code otherwise")
	bare := flags.Bool("body", false, "print no status")
	_ = flags.Parse(os.Args[1:])
	for _, arg := range flags.Args() {
		url, body, isPost := strings.Cut(os.ExpandEnv(arg), " ")
		req, err := http.NewRequest(map[bool]string{false: "GET", true: "POST"}[isPost], url, strings.NewReader(body))
		if err != nil {
			fmt.Fprintln(os.Stderr, "fetch:", err)
			os.Exit(2)
		}
		req.Header = header
		status, reply, err := call(req)
		if !*bare {
			fmt.Print(status, " ")
		}
		fmt.Printf("%s\n", bytes.TrimSpace(reply))
		if err != nil {
			fmt.Println("error:", err)
		}
		if *strict && (err != nil || status >= 400) {
			*code = 1
		}
	}
	os.Exit(*code)
}

func call(req *http.Request) (int, []byte, error) {
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, nil, err
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	return res.StatusCode, body, err
}
