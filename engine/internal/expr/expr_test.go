package expr_test

import (
	"strings"
	"testing"

	"github.com/retake/retake/engine/internal/expr"
	"github.com/retake/retake/internal/leaf/jsonval"
)

func scope(root string) any {
	v, _ := jsonval.Parse([]byte(`{"x": {"score": 90, "name": "a/b c", "none": null, "list": [{"n": 1}, {"n": 2}],
		"code": "${{ x.score }}", "big": 12345678901234567890123, "dots": ".."}}`))
	return v.(map[string]any)[root]
}

func eval(source string) (string, error) {
	template, err := expr.Parse(source)
	if err != nil {
		return "", err
	}
	v, err := template.Eval(scope)
	return string(jsonval.Compact(v)), err
}

func TestValues(t *testing.T) {
	for source, want := range map[string]string{
		`${{ x.score }}`:                       `90`,
		"${{ x.score }}\n":                     `90`,
		`${{ x.score }}%`:                      `"90%"`,
		`${{ x.list[0] }} ${{ x.none }}`:       `"{\"n\":1} null"`,
		`${{ x.code }}`:                        `"${{ x.score }}"`,
		`${{ x.big }}`:                         `12345678901234567890123`,
		`${{ x.score / 2 }}`:                   `45`,
		`${{ "${{" }} and ${{ "}}" }}`:         `"${{ and }}"`,
		`${{ {a: {b: x.score}} }}`:             `{"a":{"b":90}}`,
		`${{ x?.absent }}`:                     `null`,
		`${{ x.none?.a.b }}`:                   `null`,
		`${{ x.absent.deeper ?? x.no ?? 1 }}`:  `1`,
		`${{ x.none == null }}`:                `true`,
		`${{ [has(x.score), has(x.absent)] }}`: `[true,false]`,
		`${{ size(x.list) + x.name.size() }}`:  `7`,
		`${{ x.name.contains("/") && x.name.startsWith("a") && !x.name.endsWith("a") }}`: `true`,
		`${{ map(x.list, .n).contains(2) }}`:                                             `true`,
		`${{ [x.score == 90.0, x.score != null, x.none == 0, x.big == 1] }}`:             `[true,true,false,false]`,
		`${{ [90 in 1..99, 1 in ["a", 2], 1 not in [], "name" in x, null in [1]] }}`:     `[true,false,true,true,false]`,
		`${{ {a: split("b", ",")} == {a: ["b"]} }}`:                                      `true`,
		`${{ [80 < x.score <= 90, 1 < size(x.list) < 2, 0 < x.list[0].n + 1 < 3] }}`:     `[true,false,true]`,
		`${{ x.list[-1].n }}`:                         `2`,
		`${{ split(x.name, "/")[1] }}`:                `"b c"`,
		`${{ keys({b: 1, c: 2, a: 3}) }}`:             `["a","b","c"]`,
		`${{ let n = x.list[0]; n.n + 1 }}`:           `2`,
		`${{ date("2027-01-01") + duration("36h") }}`: `"2027-01-02T12:00:00Z"`,
	} {
		if got, err := eval(source); err != nil || got != want {
			t.Errorf("%s gave %s, %v; want %s", source, got, err, want)
		}
	}
}

func TestErrors(t *testing.T) {
	for source, want := range map[string]string{
		`${{ x.scroe != 90 }}`:                      `x has no field "scroe" (did you mean "score"?)`,
		`${{ x.none.a }}`:                           `x.none is null, so it has no field "a"`,
		`${{ x.list[2] }}`:                          `x.list has 2 items, and no [2]`,
		`${{ x.absent?.a }}`:                        `x has no field "absent"`,
		`${{ map(x.list, .m) }}`:                    `has no field "m"`,
		`${{ x.list[x.absent] ?? 1 }}`:              `x has no field "absent"`,
		`${{ x.name > 1 }}`:                         `invalid operation`,
		`${{ x.score == "90" }}`:                    `90 (number) cannot be compared with "90" (string)`,
		`${{ "true" != true }}`:                     `cannot be compared`,
		`${{ x.score not in ["90", null] }}`:        `cannot be compared`,
		`${{ map(x.list, .n).contains("2") }}`:      `cannot be compared`,
		`${{ date("2027-01-01") == "2027-01-01" }}`: `(date) cannot be compared`,
		`${{ 1 / 0 }}`:                              `not JSON`,
		`${{ now() }}`:                              `real clock`,
		`${{ lenn(x) }}`:                            `did you mean "len"?`,
		`${{ x.score`:                               `never closed`,
		`${{ map(1..10000, 1..10000) }}`:            `memory budget exceeded`,
	} {
		if _, err := eval(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave the error %v; want one with %s", source, err, want)
		}
	}
}

func TestURL(t *testing.T) {
	for source, want := range map[string]string{
		`https://h.test/${{ x.name }}?q=${{ x.name }}&r=1`: `https://h.test/a%2Fb%20c?q=a%2Fb+c&r=1`,
		`${{ "https://h.test/v1" }}/${{ x.name }}`:         `https://h.test/v1/a%2Fb%20c`,
		`https://h.test:${{ x.score }}/`:                   `https://h.test:90/`,
		`https://h.test/${{ x.dots }}/admin`:               ``,
	} {
		template, err := expr.Parse(source)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := template.URL(scope); got != want || (err != nil) != (want == "") {
			t.Errorf("%s gave %q, %v; want %q", source, got, err, want)
		}
	}
}

// FuzzTemplate demands that no template panics, and that each gives the same
// result twice.
func FuzzTemplate(f *testing.F) {
	for _, seed := range []string{"plain", `a ${{ x.list[0].n }} b`, `${{ x?.a ?? "}}" }}`, `${{ {a: [1]} }}`, `${{ x.name.size() }}`, `${{ toPairs(x) | map(#[0]) }}`, "${{ `"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		first, firstErr := eval(source)
		if second, secondErr := eval(source); first != second || (firstErr == nil) != (secondErr == nil) {
			t.Errorf("gave %s, %v and then %s, %v", first, firstErr, second, secondErr)
		}
		if !strings.Contains(source, expr.Open) && first != string(jsonval.Compact(source)) {
			t.Errorf("text became %s", first)
		}
	})
}
