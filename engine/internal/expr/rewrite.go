package expr

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/plain"
)

// A rewriter turns each chain of member accesses into one checked look-up, and
// the dialect's extra functions into expr-lang's. It visits children first.
type rewriter struct {
	program *program
	chains  map[ast.Node]*Ref // by the call that stands for each
	callees map[ast.Node]bool // the functions in calls, which are no chains
	negated map[ast.Node]bool // the operands of not
	locals  map[string]bool   // the names that let declares
	// done holds what each visited node became. The middle of a < b < c is one node in two
	// places, and must be rewritten only once.
	done     map[ast.Node]ast.Node
	branches bool // some parts of the expression may not be evaluated
	err      error
}

func (p *program) rewrite(root *ast.Node) error {
	r := &rewriter{
		program: p, chains: map[ast.Node]*Ref{}, callees: map[ast.Node]bool{}, negated: map[ast.Node]bool{},
		locals: map[string]bool{}, done: map[ast.Node]ast.Node{},
	}
	ast.Find(*root, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.CallNode:
			r.callees[n.Callee] = true
		case *ast.VariableDeclaratorNode:
			r.locals[n.Name] = true
		case *ast.UnaryNode:
			r.negated[n.Node] = true
		case *ast.ConditionalNode:
			r.branches = true
		case *ast.BinaryNode:
			r.branches = r.branches || slices.Contains([]string{"??", "&&", "||", "and", "or"}, n.Operator)
		}
		return false
	})
	ast.Walk(root, r)
	p.isChain = r.chains[*root] != nil && r.chains[*root].Root != ""
	return r.err
}

// call returns a node that calls a Go function.
func call(function any, args ...ast.Node) *ast.CallNode {
	return &ast.CallNode{Callee: &ast.ConstantNode{Value: function}, Arguments: args}
}

// Visit implements [ast.Visitor].
func (r *rewriter) Visit(node *ast.Node) {
	original := *node
	switch {
	case r.done[original] != nil:
		*node = r.done[original]
	case !r.callees[original] && !isAdded(original):
		r.replace(node)
		r.done[original] = *node
	}
}

// scopeName is expr-lang's name for what a program is run with.
const scopeName = "$env"

// isAdded reports whether the rewriter made a node, rather than the parser.
func isAdded(n ast.Node) bool {
	switch n := n.(type) {
	case *ast.CallNode:
		_, added := n.Callee.(*ast.ConstantNode)
		return added
	case *ast.IdentifierNode:
		return n.Value == scopeName && n.Location().To == 0
	}
	return false
}

func (r *rewriter) replace(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		if n.Value == "null" {
			*node = &ast.NilNode{}
		} else if !r.locals[n.Value] {
			*node = r.chain(n.Value, call(func(scope Scope) any { return scope(n.Value) }, &ast.IdentifierNode{Value: scopeName}))
		}
	case *ast.MemberNode:
		*node = r.extend(n)
	case *ast.ChainNode:
		*node = n.Node
	case *ast.BinaryNode:
		*node = r.operator(n)
	case *ast.CallNode:
		*node = r.function(n)
	case *ast.BuiltinNode:
		if sorted := inKeyOrder(n.Name); sorted != nil && len(n.Arguments) == 1 {
			*node = call(sorted, n.Arguments...)
		} else if n.Name == "now" {
			r.err = errors.New("now() would read the real clock; write now, with no brackets, for the run's")
		}
	}
}

// operator rewrites the operators whose meaning differs from expr-lang's.
func (r *rewriter) operator(n *ast.BinaryNode) ast.Node {
	switch n.Operator {
	case "??":
		r.allowAbsent(n.Left)
	case "==":
		r.noteComparison(n.Left, n.Right, r.negated[n])
		return call(equal, n.Left, n.Right)
	case "!=":
		r.noteComparison(n.Left, n.Right, !r.negated[n])
		return &ast.UnaryNode{Operator: "!", Node: call(equal, n.Left, n.Right)}
	case "in":
		r.noteMembership(n.Left, n.Right, r.negated[n])
		return call(isIn, n.Left, n.Right)
	}
	return n
}

// chain returns the node that follows a new chain from start. root is "" if that is no name.
func (r *rewriter) chain(root string, start ast.Node) *ast.CallNode {
	ref := &Ref{Root: root, Guarded: r.branches, optional: -1}
	node := call(ref.follow, start)
	r.chains[node] = ref
	if root != "" {
		r.program.refs = append(r.program.refs, ref)
	}
	return node
}

// extend adds one member access to the chain before it.
func (r *rewriter) extend(n *ast.MemberNode) ast.Node {
	node, _ := n.Node.(*ast.CallNode)
	if r.chains[n.Node] == nil {
		node = r.chain("", n.Node)
	}
	ref := r.chains[node]
	if n.Optional && ref.optional < 0 {
		ref.optional = ref.length
	}
	if len(ref.Keys) == ref.length {
		switch key := n.Property.(type) {
		case *ast.StringNode:
			ref.Keys = append(ref.Keys, key.Value)
		case *ast.IntegerNode:
			ref.Keys = append(ref.Keys, key.Value)
		}
	}
	ref.length++
	node.Arguments = append(node.Arguments, n.Property)
	return node
}

// allowAbsent makes a chain null, rather than an error, where a member is absent.
func (r *rewriter) allowAbsent(n ast.Node) {
	if ref := r.chains[n]; ref != nil {
		ref.optional = 0
	} else if either, ok := n.(*ast.BinaryNode); ok && either.Operator == "??" {
		r.allowAbsent(either.Right)
	}
}

// function rewrites a call that is none of expr-lang's own. Each may be written
// as a function or as a method of its first argument.
func (r *rewriter) function(n *ast.CallNode) ast.Node {
	name, args := n.Callee.String(), n.Arguments
	if method, ok := n.Callee.(*ast.MemberNode); ok {
		name, args = strings.Trim(method.Property.String(), `"`), append([]ast.Node{method.Node}, args...)
	}
	switch {
	case name == "file":
		return r.includeFile(n, args)
	case name == "size" && len(args) == 1:
		return &ast.BuiltinNode{Name: "len", Arguments: args}
	case name == "has" && len(args) == 1:
		r.allowAbsent(args[0])
		return call(func(v any) bool { return v != nil }, args[0])
	case name == "contains" && len(args) == 2:
		r.noteMembership(args[1], args[0], r.negated[n])
		return call(contains, args...)
	case (name == "startsWith" || name == "endsWith") && len(args) == 2:
		return &ast.BinaryNode{Operator: name, Left: args[0], Right: args[1]}
	}
	known := slices.Concat([]string{"file", "size", "has", "contains", "startsWith", "endsWith"}, builtin.Names)
	if slices.Contains(known, name) {
		r.err = fmt.Errorf("%s does not take these arguments; write it as in %s", name, usage(name))
	} else {
		r.err = fmt.Errorf("there is no function %s; %s", name, plain.Suggest(name, known))
	}
	return n
}

// usage returns an example of how a function is called.
func usage(name string) string {
	if name == "contains" || strings.HasSuffix(name, "sWith") {
		return "text." + name + `("part")`
	}
	return name + "(value)"
}

func contains(whole, part any) (bool, error) {
	if text, ok := whole.(string); ok {
		if part, ok := part.(string); ok {
			return strings.Contains(text, part), nil
		}
	}
	v, _ := jsonval.From(whole) // what is no list is refused below
	list, ok := v.([]any)
	if !ok {
		return false, fmt.Errorf("contains looks for text in text or an item in a list, not for %s in %s", jsonval.Kind(part), jsonval.Kind(v))
	}
	return isIn(part, list)
}

// inKeyOrder returns a deterministic stand-in for a built-in that walks a map.
func inKeyOrder(name string) func(any) ([]any, error) {
	pick, ok := map[string]func(string, any) any{
		"keys":    func(key string, _ any) any { return key },
		"values":  func(_ string, value any) any { return value },
		"toPairs": func(key string, value any) any { return []any{key, value} },
	}[name]
	if !ok {
		return nil
	}
	return func(v any) ([]any, error) {
		v, _ = jsonval.From(v) // what is no object is refused below
		object, ok := v.(map[string]any)
		if !ok {
			return nil, fmt.Errorf("%s takes an object, not %s", name, jsonval.Kind(v))
		}
		list := make([]any, 0, len(object))
		for _, key := range slices.Sorted(maps.Keys(object)) {
			list = append(list, pick(key, object[key]))
		}
		return list, nil
	}
}
