package spec

import (
	"strings"

	"github.com/retake/retake/engine/internal/expr"
	"github.com/retake/retake/internal/leaf/yamldoc"
	"github.com/retake/retake/ledger"
)

// A Dialect is the set of rules that a file asks for. The two share their keys, and
// differ in what some of them mean.
type Dialect int

// The dialects.
const (
	Retake Dialect = iota // "retake: v1"
	Nika                  // "nika: v1"
)

func dialectOf(root *yamldoc.Node) Dialect {
	if yamldoc.Member(root, "nika") != nil && yamldoc.Member(root, "retake") == nil {
		return Nika
	}
	return Retake
}

// Status returns how a step ended, in the word that expressions read.
func (d Dialect) Status(s *ledger.Step) string {
	switch {
	case d == Retake:
	case s.Reason == ledger.Upstream:
		return "cancelled"
	case s.Status == ledger.Completed:
		return "success"
	case s.Status == ledger.Failed:
		return "failure"
	}
	return string(s.Status)
}

// Statuses returns all that [Dialect.Status] gives.
func (d Dialect) Statuses() expr.Domain {
	if d == Nika {
		statuses := expr.OneOf("success", "failure", "skipped", "cancelled")
		statuses.Hints = map[string]string{"completed": `in a nika file, write "success"`, "failed": `in a nika file, write "failure"`}
		return statuses
	}
	statuses := expr.OneOf(ledger.Completed, ledger.Failed, ledger.Skipped, ledger.Cancelled)
	statuses.Hints = map[string]string{"success": `write "completed"`, "failure": `write "failed"`}
	return statuses
}

// nikaCommandFailed is nika's name for [ledger.CommandFailed].
const nikaCommandFailed = "NIKA-EXEC-001"

// translateEscapes rewrites nika's \${{ as an expression that gives those characters.
// It leaves schemas alone, since they hold no templates.
func translateEscapes(n *yamldoc.Node) {
	if n == nil {
		return
	}
	n.Value = strings.ReplaceAll(n.Value, `\`+expr.Open, expr.Open+` "`+expr.Open+`" }}`)
	for key, value := range yamldoc.Pairs(n) {
		if key.Value != "schema" {
			translateEscapes(value)
		}
	}
	if yamldoc.IsList(n) {
		for _, item := range n.Content {
			translateEscapes(item)
		}
	}
}
