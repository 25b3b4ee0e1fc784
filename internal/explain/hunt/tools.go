package hunt

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/retake/retake/fixtures"
	"github.com/retake/retake/internal/storage/exchange"
)

// replayedTool returns the name of a tool that made a call and that forks replay, or "". No
// fork can change the reply to such a call.
func (o *Original) replayedTool(c call) string {
	command, isCommand := o.subject.(*Command)
	if !isCommand { // the commands of a workflow's agents always run
		return ""
	}
	for dir := path.Dir(c.File); exchange.IsCall(path.Base(dir)); dir = path.Dir(dir) {
		text, _ := os.ReadFile(filepath.Join(o.dir, dir+".json")) // the fork reports one that is missing or damaged
		fixture, err := fixtures.Parse(text)
		if err != nil {
			continue
		}
		if name, isTool := fixture.Input["tool"].(string); isTool && !slices.Contains(command.Live, name) {
			return name
		}
	}
	return ""
}

// checkReach refuses to fork at a call that is inside a replayed tool.
func (o *Original) checkReach(at int) error {
	if tool := o.replayedTool(o.calls[at-1]); tool != "" {
		return fmt.Errorf("call %d is inside the tool %s, which is replayed whole; if it is safe to run again, pass --live %[2]s", at, tool)
	}
	return nil
}

// Unreachable returns, for each tool that hides model calls from a fork, the reason.
func (o *Original) Unreachable() (reasons []error) {
	seen := map[string]bool{"": true}
	for _, c := range o.calls {
		if tool := o.replayedTool(c); !seen[tool] {
			seen[tool] = true
			reasons = append(reasons, o.checkReach(c.number))
		}
	}
	return reasons
}
