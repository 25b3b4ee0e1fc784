package engine

import (
	"slices"
	"strings"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/schema"
	"github.com/retake/retake/ledger"
)

// readAnswer returns a reply's text or, with a schema, its JSON.
func (s *step) readAnswer(text string) (any, error) {
	text = strings.ToValidUTF8(text, "\ufffd")
	if s.task.ModelCall().Schema == nil {
		return text, nil
	}
	v, err := jsonval.Parse([]byte(unfence(text)))
	if err == nil {
		return v, nil
	}
	return text, ledger.Errorf(ledger.SchemaMismatch, "the reply is not JSON (%v): %s", err, s.quoteStart(text))
}

// unfence strips one Markdown code fence from around text.
func unfence(text string) string {
	inner, opened := strings.CutPrefix(strings.TrimSpace(text), "```")
	inner, closed := strings.CutSuffix(inner, "```")
	if !opened || !closed {
		return text
	}
	if len(inner) >= len("json") && strings.EqualFold(inner[:len("json")], "json") {
		return inner[len("json"):]
	}
	return inner
}

// adoptReply reads the output in a fixture of another tool: the reply's text, or
// an object that holds it as text or object.
func (s *step) adoptReply(output any) (any, error) {
	wrapper, _ := output.(map[string]any)
	text, isText := output.(string)
	if !isText {
		text, isText = wrapper["text"].(string)
	}
	switch declared := s.task.ModelCall().Schema; {
	case isValueItself(output, declared):
		return output, nil
	case declared != nil && wrapper["object"] != nil:
		return wrapper["object"], nil
	case isText:
		return s.readAnswer(text)
	}
	return output, nil
}

// isValueItself reports whether a fixture's output is the value that a schema describes, and
// neither the text of that value's JSON nor an object around it.
func isValueItself(output any, declared *schema.Schema) bool {
	if declared == nil || declared.Validate(output) != nil {
		return false
	}
	switch output := output.(type) {
	case string:
		return !jsonval.IsDocument([]byte(unfence(output)))
	case map[string]any:
		return slices.ContainsFunc(sortedKeys(output), func(name string) bool { return declared.Compiled.Properties[name] != nil })
	}
	return true
}
