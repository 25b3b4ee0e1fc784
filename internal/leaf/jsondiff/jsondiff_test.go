package jsondiff_test

import (
	"strings"
	"testing"

	"github.com/retake/retake/internal/leaf/jsondiff"
)

type object = map[string]any

func TestReport(t *testing.T) {
	padding := strings.Repeat("x", 500)
	old := object{"a b": 1, "gone": nil, "list": []any{1}, "same": []any{object{}}, "text": padding + "red" + padding, "type": []any{}, "z": 1}
	updated := object{"a b": "1", "list": []any{1, 2}, "same": []any{object{}}, "text": padding + "tan" + padding, "type": object{}, "z": 2}
	want := `  $["a b"]
    recorded: 1
    now:      "1"
  $.gone
    recorded: null
    now:      (absent)
  $.list[1]
    recorded: (absent)
    now:      2
  $.text
    recorded: "…xxxxxxxxxxxxxxxxxxxxxxxxredxxxxxxxxxxxxxxxxxxxxxxxx…"
    now:      "…xxxxxxxxxxxxxxxxxxxxxxxxtanxxxxxxxxxxxxxxxxxxxxxxxx…"
  $.type
    recorded: []
    now:      {}
  and 1 more difference`
	if got := jsondiff.Report(jsondiff.Compare("$", old, updated)); got != want {
		t.Errorf("the report is:\n%s", got)
	}
}
