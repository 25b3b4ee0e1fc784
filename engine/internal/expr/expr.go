// Package expr evaluates the ${{ }} expressions of a workflow.
//
// The language is expr-lang's, made strict and deterministic: reading a field
// that is not there is an error unless ?. or ?? says it may be absent, so is
// comparing values of two types, and nothing reads the real clock or depends on
// the order of a map.
package expr

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/expr-lang/expr/compiler"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"

	"github.com/retake/retake/internal/leaf/jsondiff"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/plain"
)

// A Scope gives the value of a name that an expression starts from, such as
// "vars". The value may be a [Table].
type Scope func(root string) any

// A Table is an object whose members are looked up one at a time.
type Table func(key string) (value any, found bool)

// A Ref is a chain of member accesses, such as tasks.draft.output.subject.
type Ref struct {
	// Root is the name that the chain starts from, if it starts from one.
	Root string
	// Keys are the chain's names and indexes, as far as they are written out.
	Keys []any
	// Guarded says that the expression may not get as far as reading the chain.
	Guarded bool
	// optional is the number of keys before the first that may be absent, or -1.
	optional int
	length   int // of the chain, with its computed keys
}

// Optional reports whether the chain allows its nth key to be absent.
func (r *Ref) Optional(n int) bool { return r.optional >= 0 && n >= r.optional }

// Name returns the chain's nth key if that is a name written out.
func (r *Ref) Name(n int) (name string, ok bool) {
	if n < len(r.Keys) {
		name, ok = r.Keys[n].(string)
	}
	return name, ok
}

// Path spells the chain's root followed by keys.
func (r *Ref) Path(keys []any) string {
	path := cmp.Or(r.Root, "the value")
	for _, key := range keys {
		if name, ok := key.(string); ok {
			path = jsondiff.Member(path, name)
		} else {
			path += fmt.Sprintf("[%v]", key)
		}
	}
	return path
}

// An AbsentError is the error for a member that is not there.
type AbsentError struct {
	// Path is what was read, and Key the member that it lacks.
	Path string
	Key  any
	in   any
}

func (e *AbsentError) Error() string {
	const mend = "if it may be absent, read it with ?. or ??"
	switch in := e.in.(type) {
	case map[string]any:
		name := fmt.Sprint(e.Key)
		return fmt.Sprintf("%s has no field %q (%s); %s", e.Path, name, plain.Suggest(name, slices.Sorted(maps.Keys(in))), mend)
	case []any:
		return fmt.Sprintf("%s has %s, and no [%s]; %s", e.Path, plain.Count(len(in), "item"), jsonval.Compact(e.Key), mend)
	case Table:
		return fmt.Sprintf("%s.%v is not set", e.Path, e.Key)
	}
	return fmt.Sprintf("%s is %s, so it has no field %s; %s", e.Path, jsonval.Kind(e.in), jsonval.Compact(e.Key), mend)
}

// follow reads the chain, given its start and the values of its keys.
func (r *Ref) follow(v any, keys ...any) (any, error) {
	for i, key := range keys {
		next, found := member(v, key)
		if found {
			v = next
			continue
		}
		if r.Optional(i) {
			return nil, nil
		}
		return nil, &AbsentError{r.Path(keys[:i]), key, v}
	}
	return v, nil
}

// member returns an object's member or a list's item. A negative index counts from the end.
func member(v, key any) (any, bool) {
	name, isName := key.(string)
	switch v := v.(type) {
	case nil, string, bool, int, float64, jsonval.Number:
		return nil, false
	case Table:
		return v(name)
	case map[string]any:
		value, found := v[name]
		return value, found && isName
	case []any:
		i, isIndex := key.(int)
		if i < 0 {
			i += len(v)
		}
		if !isIndex || i < 0 || i >= len(v) {
			return nil, false
		}
		return v[i], true
	}
	value, err := jsonval.From(v) // what a built-in function returned, such as []string
	if err != nil {
		return nil, false
	}
	return member(value, key)
}

// A program is one compiled expression.
type program struct {
	source      string
	code        *vm.Program
	refs        []*Ref
	files       []*includedFile
	comparisons []comparison
	// isChain says that the value comes straight from the scope, and so is JSON.
	isChain bool
}

func compile(source string) (*program, error) {
	tree, err := parser.Parse(source)
	if err != nil {
		return nil, brief(err)
	}
	p := &program{source: source}
	if err := p.rewrite(&tree.Node); err != nil {
		return nil, err
	}
	p.code, err = compiler.Compile(tree, nil)
	return p, brief(err)
}

func (p *program) eval(scope Scope) (any, error) {
	symbols, _ := scope(SymbolsRoot).(Symbols)
	if symbols != NoSymbols && p.needsSymbol(scope, symbols) {
		return p.symbol(scope), nil
	}
	v, err := vm.Run(p.code, scope)
	if absent, ok := errors.AsType[*AbsentError](err); ok {
		if absent.Path == "env" && symbols == UnsetAsSymbols {
			return p.symbol(scope), nil
		}
		return nil, absent
	}
	if err == nil && !p.isChain {
		if v, err = jsonval.From(v); err != nil {
			err = errors.New("its value is not JSON, as after a division by zero")
		}
	}
	if err != nil {
		return nil, fmt.Errorf("${{ %s }}: %w", plain.Brief(p.source, 80), brief(err))
	}
	return v, nil
}

// brief drops the excerpt that expr-lang puts under its messages.
func brief(err error) error {
	if located, ok := errors.AsType[*file.Error](err); ok {
		return errors.New(located.Message)
	}
	return err
}
