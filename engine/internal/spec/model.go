package spec

import (
	"github.com/retake/retake/engine/internal/expr"
	"github.com/retake/retake/engine/internal/model"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/leaf/yamldoc"
)

// DecodeYAML implements [yamldoc.Decodable].
func (call *Infer) DecodeYAML(d *yamldoc.Decoder, n *yamldoc.Node) {
	d.DecodeFields(n, call)
	requireMessage(d, n)
}

// DecodeYAML implements [yamldoc.Decodable].
func (a *Agent) DecodeYAML(d *yamldoc.Decoder, n *yamldoc.Node) {
	d.DecodeFields(n, a)
	requireMessage(d, n)
}

// requireMessage reports a model call with nothing to send. A misspelt key has been
// reported already, and is not missing as well.
func requireMessage(d *yamldoc.Decoder, n *yamldoc.Node) {
	for key := range yamldoc.Pairs(n) {
		if meant := plain.Closest(key.Value, agentKeys); meant == "prompt" || meant == "messages" {
			return
		}
	}
	if yamldoc.IsMapping(n) || yamldoc.IsNull(n) {
		d.Errorf(yamldoc.At(n), `a model call needs "prompt" or "messages"`)
	}
}

// checkModelCall checks the call of an infer or agent task. If that names no model, it gets the workflow's.
func (c *checker) checkModelCall(t *Task, call *Infer) {
	switch {
	case call.Model == nil && c.workflow.Model == nil:
		c.Errorf(t.Pos, "no model is named; add one such as \"model: openai/gpt-4o-mini\" here or at the top of the file")
	case call.Model == nil:
		call.Model = expr.Literal(c.workflow.Model.Text)
	case call.Model.IsLiteral():
		c.checkModel(call.Model.Pos, call.Model.Source)
	}
	c.checkConversation(call)
	c.inRange(t.Pos, "max_tokens", call.MaxTokens, 10_000_000)
	if call.Temperature != nil && (*call.Temperature < 0 || *call.Temperature > 2) {
		c.Errorf(t.Pos, "temperature must be from 0 to 2, not %v", *call.Temperature)
	}
}

func (c *checker) checkModel(at yamldoc.Pos, name string) {
	if _, err := model.Parse(name); err != nil {
		c.Errorf(at, "%v", err)
	}
}

// checkConversation checks what a model call sends, as far as that is written out.
func (c *checker) checkConversation(call *Infer) {
	if call.Messages != nil {
		if _, err := model.ReadMessages(call.Messages.Tree, isTemplate); err != nil {
			c.Errorf(call.Messages.Pos, "%v", err)
		}
	}
	if call.Params != nil && !isTemplate(call.Params.Tree) {
		if _, err := model.ReadParams(call.Params.Tree); err != nil {
			c.Errorf(call.Params.Pos, "%v", err)
		}
	}
	if call.AllowTruncated && call.Schema != nil {
		c.Errorf(call.Pos, "allow_truncated keeps text, and JSON that is cut off fits no schema; remove one of the two")
	}
}

func isTemplate(v any) bool {
	_, is := v.(*expr.Template)
	return is
}
