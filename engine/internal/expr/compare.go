package expr

import (
	"fmt"
	"reflect"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/vm/runtime"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/plain"
)

// A Domain is what is known of a value before the run, unless the value is null.
// The zero Domain may be anything.
type Domain struct {
	// Kind is a type as [jsonval.Kind] names it, or "".
	Kind string
	// Values, if not nil, lists all that the value can be.
	Values []any
	// Hints says, for a text that is not among Values, what to write instead.
	Hints map[string]string
	// RuledOut says, for a text among Values, why it cannot be that at this place. To
	// test for it is a mistake, while to test that it is not so is only needless.
	RuledOut map[string]string
}

// OneOf returns the domain of a value that is one of texts.
func OneOf[S ~string](texts ...S) Domain {
	d := Domain{Kind: "string"}
	for _, text := range texts {
		d.Values = append(d.Values, string(text))
	}
	return d
}

// An operand is one side of a comparison: a chain, or a value that is written out.
type operand struct {
	ref     *Ref
	literal any
}

func (o operand) String() string {
	if o.ref != nil {
		return o.ref.Path(o.ref.Keys)
	}
	return plain.Brief(string(jsonval.Compact(o.literal)), 40)
}

// A comparison is a test for equality whose two sides can be judged before the run.
type comparison struct {
	left, right operand
	negated     bool
}

// operand returns what n stands for, if that is a literal or a chain with no computed key.
func (r *rewriter) operand(n ast.Node) (operand, bool) {
	switch n := n.(type) {
	case *ast.StringNode:
		return operand{literal: n.Value}, true
	case *ast.IntegerNode:
		return operand{literal: n.Value}, true
	case *ast.FloatNode:
		return operand{literal: n.Value}, true
	case *ast.BoolNode:
		return operand{literal: n.Value}, true
	}
	ref := r.chains[n]
	return operand{ref: ref}, ref != nil && ref.Root != "" && len(ref.Keys) == ref.length
}

// noteComparison keeps a comparison for [Template.CheckComparisons].
func (r *rewriter) noteComparison(left, right ast.Node, negated bool) {
	a, aKnown := r.operand(left)
	b, bKnown := r.operand(right)
	if aKnown && bKnown {
		r.program.comparisons = append(r.program.comparisons, comparison{a, b, negated})
	}
}

// noteMembership notes a comparison with each item of a list that is written out.
func (r *rewriter) noteMembership(item, list ast.Node, negated bool) {
	if written, ok := list.(*ast.ArrayNode); ok {
		for _, candidate := range written.Nodes {
			r.noteComparison(item, candidate, negated)
		}
	}
}

// CheckComparisons returns an error for each comparison in the template whose sides can
// never be equal, given the domain of each chain.
func (t *Template) CheckComparisons(domainOf func(*Ref) Domain) (errs []error) {
	for _, p := range t.programs {
		for _, c := range p.comparisons {
			if err := c.check(domainOf); err != nil {
				errs = append(errs, err)
			}
		}
	}
	return errs
}

func (c comparison) check(domainOf func(*Ref) Domain) error {
	domain := func(o operand) Domain {
		if o.ref == nil {
			return Domain{Kind: kindOf(o.literal)}
		}
		return domainOf(o.ref)
	}
	subject, other := c.left, c.right
	if subject.ref == nil {
		subject, other = other, subject
	}
	known, otherKind := domain(subject), domain(other).Kind
	if known.Kind != "" && otherKind != "" && known.Kind != otherKind {
		return mismatch(c.left.String(), domain(c.left).Kind, c.right.String(), domain(c.right).Kind)
	}
	wanted := jsonval.Text(other.literal)
	if why, ruledOut := known.RuledOut[wanted]; ruledOut && !c.negated {
		return fmt.Errorf("%v is never %v; %s", subject, other, why)
	}
	if other.ref != nil || known.Values == nil || slices.ContainsFunc(known.Values, func(v any) bool { return same(v, other.literal) }) {
		return nil
	}
	hint, hinted := known.Hints[wanted]
	if !hinted {
		var choices []string
		for _, v := range known.Values {
			choices = append(choices, jsonval.Text(v))
		}
		hint = plain.Suggest(wanted, choices)
	}
	return fmt.Errorf("%v is never %v; %s", subject, other, hint)
}

func mismatch(left, leftKind, right, rightKind string) error {
	return fmt.Errorf("%s (%s) cannot be compared with %s (%s); convert one side, as with int(x), float(x) or string(x)", left, leftKind, right, rightKind)
}

// kindOf is like [jsonval.Kind], and also knows what expr-lang's functions return.
func kindOf(v any) string {
	switch v.(type) {
	case time.Time:
		return "date"
	case time.Duration:
		return "duration"
	}
	switch reflect.ValueOf(v).Kind() {
	case reflect.Slice:
		return "array"
	case reflect.Map:
		return "object"
	default:
		return jsonval.Kind(v)
	}
}

// same reports whether two values are equal, whichever Go types hold them.
func same(a, b any) bool {
	if runtime.Equal(a, b) {
		return true
	}
	if kind := kindOf(a); kind != kindOf(b) || kind != "array" && kind != "object" {
		return false
	}
	a, aErr := jsonval.From(a)
	b, bErr := jsonval.From(b)
	return aErr == nil && bErr == nil && reflect.DeepEqual(a, b)
}

// equal is ==. Values of two types are an error rather than unequal, so that "0" == 0
// cannot send a run down the wrong branch. Anything may be compared with null.
func equal(a, b any) (bool, error) {
	if a != nil && b != nil && kindOf(a) != kindOf(b) {
		return false, mismatch(quoted(a), kindOf(a), quoted(b), kindOf(b))
	}
	return same(a, b), nil
}

// quoted returns a value for a message. One that is too long is left out rather than cut,
// since the scrubber would not recognize the start of a secret.
func quoted(v any) string {
	const longest = 40
	value, err := jsonval.From(v)
	if err != nil {
		value = fmt.Sprint(v)
	}
	if text := jsonval.Compact(value); utf8.RuneCount(text) <= longest {
		return string(text)
	}
	return "a long " + kindOf(v)
}

// isIn is the operator in. As with [equal], it is an error to look for a value among
// items that are all of another type.
func isIn(item, whole any) (bool, error) {
	if kindOf(whole) != "array" {
		return runtime.In(item, whole), nil
	}
	var misfit error
	fits := false
	for _, candidate := range reflect.ValueOf(whole).Seq2() {
		switch found, err := equal(item, candidate.Interface()); {
		case found:
			return true, nil
		case err != nil:
			misfit = err
		case candidate.Interface() != nil:
			fits = true
		}
	}
	if fits {
		return false, nil
	}
	return false, misfit
}
