package cmd_test

import (
	"bytes"
	"fmt"
	"log"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/retake/retake/internal/run/protocol"
)

// agent is a program with tests, steps and tools. It follows the lines of the files that it is
// given, after expanding variables:
//
//	test NAME, file NAME       start a scope; a file's is partial, and holds the tests
//	passed, failed, skipped    end the latest scope, and print its problems; so does xfailed
//	set NAME VALUE             tell retake of a variable
//	lane NAME                  make the calls that follow in a lane
//	step NAME ARGS             start a call; tool is alike
//	return JSON, raise TEXT    end the latest call
//	post URL BODY              make a request; untagged is alike, but does not say whose it is
//	exit CODE, kill            end the program, or kill its parent
//
// It prints how each call ends, and skips the lines of one that is not to run.
func agent() {
	log.SetFlags(0)
	a := &agentRun{client: protocol.Client(os.Getenv(protocol.Variable)), ids: []string{""}}
	for _, name := range os.Args[1:] {
		script, err := os.ReadFile(name)
		if err != nil {
			log.Fatal(err)
		}
		for line := range strings.Lines(os.ExpandEnv(string(script))) {
			verb, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
			if err := a.do(verb, rest); err != nil {
				fmt.Println("error:", err)
			}
		}
	}
	os.Exit(a.code)
}

type agentRun struct {
	client   protocol.Client
	ids      []string // of the open scopes and calls
	file     string   // the id of the latest file's scope
	skipping int      // the depth inside a call that does not run
	lane     string
	code     int
}

func (a *agentRun) pop() (id string) {
	id, a.ids = a.ids[len(a.ids)-1], a.ids[:len(a.ids)-1]
	return id
}

func (a *agentRun) do(verb, rest string) error {
	if a.skipping > 0 {
		a.skipping += map[string]int{"step": 1, "tool": 1, "return": -1, "raise": -1}[verb]
		return nil
	}
	first, second, _ := strings.Cut(rest, " ")
	switch verb {
	case "test", "file":
		start := protocol.ScopeStart{Name: rest, Partial: verb == "file"}
		if slices.Contains(a.ids, a.file) {
			start.Within = a.file
		}
		var scope protocol.Scope
		err := a.client.Call("/scopes/start", start, &scope)
		a.ids = append(a.ids, scope.ID)
		if start.Partial {
			a.file = scope.ID
		}
		return err
	case "passed", "failed", "xfailed", "skipped":
		return a.endScope(protocol.Outcome(verb))
	case "step", "tool":
		return a.startCall(protocol.Kind(verb), first, second)
	case "return":
		fmt.Println("ran:", rest)
		return a.client.EndCall(protocol.CallEnd{ID: a.pop(), Result: protocol.Result{Output: []byte(rest)}})
	case "raise":
		fmt.Println("ran and raised:", rest)
		return a.client.EndCall(protocol.CallEnd{ID: a.pop(), Result: protocol.Result{Error: &protocol.Error{Message: rest, Detail: []byte(`{"type":"KeyError"}`)}}})
	case "unstorable":
		return a.client.EndCall(protocol.CallEnd{ID: a.pop(), Unstorable: rest})
	case "post", "untagged":
		return a.post(first, second, verb == "post")
	case "set":
		return a.client.Call("/environment", protocol.Environment{Variables: map[string]string{first: second}}, &struct{}{})
	case "lane":
		a.lane = rest
	case "exit":
		a.code, _ = strconv.Atoi(rest)
	case "kill":
		parent, _ := os.FindProcess(os.Getppid())
		return parent.Kill()
	}
	return nil
}

func (a *agentRun) endScope(outcome protocol.Outcome) error {
	var report protocol.Report
	err := a.client.Call("/scopes/end", protocol.ScopeEnd{Scope: protocol.Scope{ID: a.pop()}, Outcome: outcome}, &report)
	for _, problem := range report.Problems {
		fmt.Println("problem:", problem)
	}
	if outcome == protocol.Failed || len(report.Problems) > 0 {
		a.code = 1
	}
	return err
}

func (a *agentRun) startCall(kind protocol.Kind, name, args string) error {
	d, err := a.client.StartCall(protocol.CallStart{Place: protocol.Place{Within: a.ids[len(a.ids)-1]}, Kind: kind, Name: name, Args: []byte(args), Lane: a.lane})
	if d.Action == protocol.Run {
		a.ids = append(a.ids, d.ID)
		return nil
	}
	a.skipping = 1
	if d.Error != nil {
		fmt.Printf("%s %s: %s %s\n", d.Action, name, d.Error.Message, d.Error.Detail)
	} else {
		fmt.Printf("%s %s: %s\n", d.Action, name, d.Output)
	}
	return err
}

func (a *agentRun) post(url, body string, tagged bool) error {
	req, err := http.NewRequest(http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return err
	}
	if id := a.ids[len(a.ids)-1]; tagged && id != "" {
		req.Header.Set(protocol.Header, id)
	}
	status, reply, err := call(req)
	fmt.Printf("%d %s\n", status, bytes.TrimSpace(reply))
	return err
}
