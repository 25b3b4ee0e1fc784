package hunt

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/retake/retake/fixtures"
	"github.com/retake/retake/internal/leaf/sheet"
	"github.com/retake/retake/internal/run/session"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/provider"
	"github.com/retake/retake/internal/storage/store"
)

// A call is one of a take's model calls.
type call struct {
	session.ModelCall
	number int
	// test is the scope that it was made in, and steps the steps in that, outermost first.
	test  string
	steps []fixtures.ID
}

// isOfWorkflow reports whether a take is a folder of fixtures.
func isOfWorkflow(take string) bool { return exists(filepath.Join(take, fixtures.RunFile)) }

// readCalls returns the model calls of a workflow's take or a command's.
func readCalls(take string, policy *match.Policy) ([]call, error) {
	folder, err := store.OpenFolder(take, policy)
	if err != nil {
		return nil, err
	}
	ofWorkflow := isOfWorkflow(take)
	if ofWorkflow {
		folder = folder.Sub(fixtures.CassettesDir)
	}
	recorded, err := session.ModelCalls(folder)
	calls := make([]call, len(recorded))
	for i, r := range recorded {
		c := call{ModelCall: r, number: i + 1}
		c.test, c.steps = splitScope(r.Folder)
		// A step outside any test has a folder like a test's, with a fixture beside it.
		if exchange.IsCall(c.test) && (ofWorkflow || exists(folder.Path(c.test+".json"))) {
			c.test, c.steps = "", slices.Insert(c.steps, 0, stepID(c.test))
		}
		if c.test != "" && r.Scope != "" {
			c.test = exchange.TopScope(r.Scope)
		}
		calls[i] = c
	}
	return calls, err
}

// splitScope splits "test_a » plan.1 » draft.2" into the test and the steps.
func splitScope(scope string) (test string, steps []fixtures.ID) {
	for {
		outer, step, isStep := exchange.CutStep(scope)
		if !isStep {
			return scope, steps
		}
		scope, steps = outer, slices.Insert(steps, 0, stepID(step))
	}
}

// stepID reads a name such as "draft.1".
func stepID(name string) fixtures.ID {
	dot := strings.LastIndexByte(name, '.')
	n, _ := strconv.Atoi(name[dot+1:]) // exchange.IsCall has seen the digits
	return fixtures.ID{Step: name[:dot], Attempt: n}
}

// step returns the name of the innermost step that made the call, or "".
func (c call) step() string {
	if len(c.steps) == 0 {
		return ""
	}
	return c.steps[len(c.steps)-1].Step
}

// reply returns what the model said, with a line for each tool that it called, and what went
// wrong, if anything did.
func (c call) reply() (said, problem string) {
	res := c.Response
	reply := provider.ReadReply(res.ContentType(), res.Body)
	lines := []string{reply.Text}
	for _, tool := range reply.Calls {
		lines = append(lines, fmt.Sprintf("%s(%s)", tool.Name, tool.Arguments))
	}
	switch {
	case res.Status >= http.StatusBadRequest:
		problem = fmt.Sprint(res.Status, " ", cmp.Or(provider.ErrorIn(res.Body), http.StatusText(res.Status)))
	case reply.Error != "":
		problem = reply.Error
	case res.Status == 0:
		problem = cmp.Or(res.Error, "no reply came")
	case res.End == exchange.Broken || res.End == exchange.Incomplete:
		problem = "the reply broke off"
	}
	return strings.TrimSpace(strings.Join(lines, "\n")), problem
}

// text returns both parts of the reply as one.
func (c call) text() string {
	said, problem := c.reply()
	return strings.TrimSpace(said + "\n" + problem)
}

// A Reply is how one model call was answered.
type Reply struct {
	// Call is the number that --at takes.
	Call int
	// Label gives that, and the call's test and step if it has them.
	Label string
	// Said is the model's text and tool calls, and Problem what went wrong, if anything did.
	Said, Problem string
}

func repliesOf(calls []call) (replies []Reply) {
	for _, c := range calls {
		reply := Reply{Call: c.number, Label: sheet.Dotted(fmt.Sprint("call ", c.number), c.test, sheet.When(c.step() != "", "step %s", c.step()))}
		reply.Said, reply.Problem = c.reply()
		replies = append(replies, reply)
	}
	return replies
}

// unanswered returns the calls for which the model was busy or out of reach, and which were not
// tried again.
func unanswered(calls []call) (lost []call) {
	const overloaded = 529 // Anthropic's
	for i, c := range calls {
		switch c.Response.Status {
		case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout, overloaded, 0:
			programHungUp := c.Response.End == exchange.Open
			if !programHungUp && !slices.ContainsFunc(calls[i+1:], c.asksAlike) {
				lost = append(lost, c)
			}
		}
	}
	return lost
}

// asksAlike reports whether two calls have the same request, in the same scope.
func (c call) asksAlike(other call) bool {
	return c.Folder == other.Folder && bytes.Equal(c.Request.Body, other.Request.Body)
}
