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
