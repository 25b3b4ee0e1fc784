package expr

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/leaf/yamldoc"
)

// Open starts an expression in a template.
const Open = "${{"

// A Template is text with expressions in it. What they give is never read as a
// template again. A nil Template is empty text.
type Template struct {
	yamldoc.Pos
	Source string
	// texts has one more element than programs, which stand between them.
	texts    []string
	programs []*program
}

// Parse compiles a template.
func Parse(source string) (*Template, error) {
	t := &Template{Source: source}
	for {
		text, rest, found := strings.Cut(source, Open)
		t.texts = append(t.texts, text)
		if !found {
			return t, nil
		}
		end := closing(rest)
		if end < 0 {
			return nil, errors.New("a ${{ is never closed; end it with }}, or write ${{ \"${{\" }} for the characters themselves")
		}
		code := strings.TrimSpace(rest[:end])
		p, err := compile(code)
		if err != nil {
			return nil, fmt.Errorf("bad expression ${{ %s }}: %w", plain.Brief(code, 60), err)
		}
		t.programs = append(t.programs, p)
		source = rest[end+len("}}"):]
	}
}

// Literal returns a template that gives text as it is.
func Literal(text string) *Template { return &Template{Source: text, texts: []string{text}} }

// closing returns the index of the }} that ends an expression, or -1.
func closing(code string) int {
	depth, quote := 0, byte(0)
	for i := 0; i < len(code); i++ {
		switch c := code[i]; {
		case quote != 0 && quote != '`' && c == '\\':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'' || c == '`':
			quote = c
		case c == '{':
			depth++
		case depth == 0 && strings.HasPrefix(code[i:], "}}"):
			return i
		case c == '}':
			depth--
		}
	}
	return -1
}

// DecodeYAML implements [yamldoc.Decodable].
func (t *Template) DecodeYAML(d *yamldoc.Decoder, n *yamldoc.Node) {
	var source string
	d.Decode(n, &source)
	t.parseAt(d, n, source)
}

func (t *Template) parseAt(d *yamldoc.Decoder, n *yamldoc.Node, source string) {
	parsed, err := Parse(source)
	if err != nil {
		d.Errorf(yamldoc.At(n), "%v", err)
		parsed = Literal(source)
	}
	*t = *parsed
	t.Pos = yamldoc.At(n)
}

// Refs returns the chains that the template reads.
func (t *Template) Refs() (refs []*Ref) {
	for _, p := range t.programs {
		refs = append(refs, p.refs...)
	}
	return refs
}

// IsLiteral reports whether the template holds no expression.
func (t *Template) IsLiteral() bool { return len(t.programs) == 0 }

// IsWhole reports whether the template is one expression and nothing else.
func (t *Template) IsWhole() bool {
	return len(t.programs) == 1 && t.texts[0] == "" && strings.TrimRight(t.texts[1], "\n") == ""
}

// Chain returns the chain that the template is, or nil if it is anything more.
func (t *Template) Chain() *Ref {
	if !t.IsWhole() || !t.programs[0].isChain || len(t.programs[0].refs) != 1 {
		return nil
	}
	if ref := t.programs[0].refs[0]; len(ref.Keys) == ref.length {
		return ref
	}
	return nil
}

// Eval returns the template's text or, if it is one whole expression, that value.
func (t *Template) Eval(scope Scope) (any, error) {
	if t.IsWhole() {
		return t.programs[0].eval(scope)
	}
	return t.Text(scope)
}

// Text returns the template's text. A value that is no string is written as JSON.
func (t *Template) Text(scope Scope) (string, error) {
	return t.render(scope, func(_ int, value string) (string, error) { return value, nil })
}

// URL is like [Template.Text] for a URL. A value after the host is escaped, so it
// stays within its segment of the path or its parameter.
func (t *Template) URL(scope Scope) (string, error) {
	return t.render(scope, func(i int, value string) (string, error) {
		switch before := strings.Replace(strings.Join(t.texts[:i+1], ""), "://", "", 1); {
		case scope(SymbolsRoot) == AllAsSymbols && HasSymbol(value) || !strings.ContainsAny(before, "/?#"):
			return value, nil
		case strings.ContainsAny(before, "?#"):
			return url.QueryEscape(value), nil
		case value == "." || value == "..":
			return "", fmt.Errorf("the value %q would lead out of its place in the URL", value)
		}
		return url.PathEscape(value), nil
	})
}

// render returns the template's text, with escape applied to the value of its ith expression.
func (t *Template) render(scope Scope, escape func(i int, value string) (string, error)) (string, error) {
	if t == nil {
		return "", nil
	}
	pieces := append(make([]string, 0, 2*len(t.texts)), t.texts[0])
	for i, p := range t.programs {
		v, err := p.eval(scope)
		if err != nil {
			return "", err
		}
		value, err := escape(i, jsonval.Text(v))
		if err != nil {
			return "", err
		}
		pieces = append(pieces, value, t.texts[i+1])
	}
	return strings.Join(pieces, ""), nil
}

// A Condition is an expression that is true or false. Its ${{ }} may be left out.
type Condition struct{ Template }

// DecodeYAML implements [yamldoc.Decodable].
func (c *Condition) DecodeYAML(d *yamldoc.Decoder, n *yamldoc.Node) {
	var source string
	d.Decode(n, &source)
	if !strings.Contains(source, Open) {
		source = Open + " " + source + " }}"
	}
	c.parseAt(d, n, strings.TrimSpace(source))
	if !c.IsLiteral() && !c.IsWhole() {
		d.Errorf(c.Pos, "a condition is one expression; put all of it inside one ${{ }}")
	}
}

// Holds evaluates the condition.
func (c *Condition) Holds(scope Scope) (bool, error) {
	v, err := c.Eval(scope)
	holds, ok := v.(bool)
	if err == nil && !ok {
		err = fmt.Errorf("%s is %s, not true or false; compare it with something", plain.Brief(c.Source, 80), quoted(v))
	}
	return holds, err
}

// Code returns the condition without its ${{ }}.
func (c *Condition) Code() string { return c.programs[0].source }

// Readings says what the condition's chains are in scope, such as "; x.y is 3".
func (c *Condition) Readings(scope Scope) string { return readings(c.Refs(), scope) }
