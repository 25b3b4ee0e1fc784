package spec

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/retake/retake/engine/internal/expr"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/leaf/yamldoc"
	"github.com/retake/retake/ledger"
)

// A checker finds the mistakes that decoding cannot, and completes the workflow.
type checker struct {
	*yamldoc.Decoder
	workflow *Workflow
	tools    map[string]*Declaration
}

func (c *checker) check() {
	w := c.workflow
	if version := cmp.Or(w.Retake, w.Nika); version == nil {
		c.Errorf(w.Pos, `the file must say "retake: v1"`)
	} else if version.Text != "v1" {
		c.Errorf(version.Pos, "this retake reads v1, not %q; upgrade retake or correct the version", version.Text)
	}
	if w.Model != nil {
		c.checkModel(w.Model.Pos, w.Model.Text)
	}
	c.index()
	for _, t := range w.Tasks {
		c.checkPolicy(t)
		c.checkVerb(t)
		c.link(t)
	}
	for _, template := range expr.Templates(w.Outputs) {
		c.checkRefs(template, nil)
	}
	c.sort()
}

// index checks the ids of the tasks, and makes it possible to look those up.
func (c *checker) index() {
	w := c.workflow
	w.byID = make(map[string]*Task, len(w.Tasks))
	folded := map[string]*Task{}
	for _, t := range w.Tasks {
		t.Dialect = w.Dialect
		id := t.ID.Text
		switch first := folded[strings.ToLower(id)]; {
		case t.ID.Line == 0: // its absence has been reported
		case !isID(id):
			c.Errorf(t.ID.Pos, "the id %q must start with a letter, hold only letters, digits, _ and -, and be at most %d long", id, longestID)
		case first != nil && first.ID.Text == id:
			c.Errorf(t.ID.Pos, "the id %q is taken by the task on line %d; rename one", id, first.ID.Line)
		case first != nil:
			c.Errorf(t.ID.Pos, "the id %q differs only in case from %q on line %d, and their fixtures would collide; rename one", id, first.ID.Text, first.ID.Line)
		}
		if w.byID[id] == nil {
			w.byID[id], folded[strings.ToLower(id)] = t, t
		}
	}
}

const longestID = 64

func isID(id string) bool {
	const letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_"
	return id != "" && len(id) <= longestID && strings.Contains(letters, id[:1]) && strings.Trim(id, letters+"0123456789-") == ""
}

// checkPolicy checks the keys that say how a task runs, whatever its verb.
func (c *checker) checkPolicy(t *Task) {
	switch {
	case t.ForEach == nil && (t.MaxParallel != nil || t.FailFast != nil):
		c.Errorf(t.Pos, "max_parallel and fail_fast belong to a for_each; add one, or remove them")
	case t.ForEach != nil && t.Loop != nil:
		c.Errorf(t.Loop.Pos, "a task has for_each or loop, not both; move the inner one into a child workflow")
	case t.ForEach != nil && t.ForEach.Items != nil:
		items := t.ForEach.Items
		template, isTemplate := items.Tree.(*expr.Template)
		if _, isList := items.Tree.([]any); !isList && (!isTemplate || !template.IsWhole()) {
			c.Errorf(items.Pos, "for_each takes a list, or one ${{ }} that gives a list")
		}
	}
	c.inRange(t.Pos, "max_parallel", t.MaxParallel, MaxParallel)
	if t.Loop != nil {
		c.inRange(t.Loop.Pos, "a loop's max", &t.Loop.Max, MaxLoopTurns)
	}
	if r := t.Retry; r != nil {
		c.inRange(r.Pos, "max_attempts", &r.MaxAttempts, MaxAttempts)
		c.oneOf(r.Strategy, "fixed", "exponential")
		if r.BackoffMs < 0 {
			c.Errorf(r.Pos, "backoff_ms must not be negative")
		}
		c.checkCodes(r)
	}
	c.oneOf(t.Tier, "job", "worker")
	c.oneOf(t.RunOn, "success", "failure", "always")
}

func (c *checker) checkCodes(r *Retry) {
	if r.OnCodes != nil && len(r.OnCodes) == 0 {
		c.Errorf(r.Pos, "on_codes is empty, so nothing would be retried; list a code, or remove it")
	}
	var codes []string
	for _, code := range ledger.StepFailure.Codes() {
		codes = append(codes, string(code))
	}
	for i, code := range r.OnCodes {
		status, _ := strconv.Atoi(code.Text) // what is no number is no status
		switch {
		case code.Text == nikaCommandFailed:
			r.OnCodes[i].Text = string(ledger.CommandFailed)
		case !slices.Contains(codes, code.Text) && (status < 400 || status > 599):
			c.Errorf(code.Pos, "%q is neither a code that can be retried nor an HTTP status from 400 to 599; %s", code.Text, plain.Suggest(code.Text, codes))
		}
	}
}

func (c *checker) checkVerb(t *Task) {
	if call := t.ModelCall(); call != nil {
		c.checkModelCall(t, call)
	}
	switch {
	case t.Agent != nil:
		c.inRange(t.Pos, "max_turns", t.Agent.MaxTurns, MaxAgentTurns)
		for _, tool := range t.Agent.Tools {
			c.checkTool(t, tool)
		}
	case t.Invoke != nil:
		c.checkTool(t, t.Invoke.Tool)
	case t.Approval != nil:
		c.oneOf(t.Approval.OnDeny, "continue", "fail")
	case t.HTTP != nil:
		c.checkHTTP(t.HTTP)
	case t.Sleep != nil:
		c.checkSleep(t.Sleep)
	}
}

func (c *checker) checkHTTP(h *HTTP) {
	startsURL := func(start string) bool { return strings.HasPrefix(h.URL.Source, start) }
	if h.URL != nil && !slices.ContainsFunc([]string{"http://", "https://", expr.Open}, startsURL) {
		c.Errorf(h.URL.Pos, "the URL must start with https://, http:// or a ${{ }} that gives its base")
	}
	if m := h.Method; m != nil && m.IsLiteral() {
		c.oneOf(&yamldoc.Name{Pos: m.Pos, Text: strings.ToUpper(m.Source)}, "GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS", "QUERY")
	}
}

func (c *checker) checkTool(t *Task, name yamldoc.Name) {
	switch tool := c.tools[name.Text]; {
	case tool != nil:
		t.Hash = Hash(t.Hash, tool.Hash)
	case name.Line == 0: // its absence has been reported
	case len(c.tools) == 0:
		c.Errorf(name.Pos, "there is no tool %q; declare it under tools in retake.yaml", name.Text)
	default:
		c.Errorf(name.Pos, "retake.yaml declares no tool %q; %s", name.Text, plain.Suggest(name.Text, slices.Sorted(maps.Keys(c.tools))))
	}
}

func (c *checker) inRange(at yamldoc.Pos, what string, n *int, most int) {
	if n != nil && (*n < 1 || *n > most) {
		c.Errorf(at, "%s must be from 1 to %d, not %d", what, most, *n)
	}
}

func (c *checker) oneOf(name *yamldoc.Name, choices ...string) {
	if name != nil && !slices.Contains(choices, name.Text) {
		c.Errorf(name.Pos, "%q is not allowed here; %s", name.Text, plain.Suggest(name.Text, choices))
	}
}

// sort puts each task after those it needs, and otherwise keeps the file's order.
func (c *checker) sort() {
	w := c.workflow
	sorted := make([]*Task, 0, len(w.Tasks))
	done, open := map[*Task]bool{}, map[*Task]bool{}
	var path []string // the ids of the open tasks, each of which needs the next
	var visit func(t *Task)
	visit = func(t *Task) {
		if open[t] {
			cycle := append(slices.Clone(path[slices.Index(path, t.ID.Text):]), t.ID.Text)
			c.Errorf(t.ID.Pos, "these tasks wait for each other: %s; remove one dependency, or use loop", strings.Join(cycle, " → "))
		}
		if done[t] {
			return
		}
		done[t], open[t] = true, true
		path = append(path, t.ID.Text)
		for _, id := range t.Needs {
			visit(w.byID[id])
		}
		open[t] = false
		path = path[:len(path)-1]
		sorted = append(sorted, t)
	}
	for _, t := range w.Tasks {
		visit(t)
	}
	w.Tasks = sorted
}
