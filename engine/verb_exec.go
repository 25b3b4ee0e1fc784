package engine

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/retake/retake/engine/internal/expr"
	"github.com/retake/retake/engine/internal/spec"
	"github.com/retake/retake/internal/leaf/environ"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/stepid"
	"github.com/retake/retake/internal/run/attempt"
	"github.com/retake/retake/internal/run/child"
)

// execWork is the work of exec.
func (s *step) execWork(scope expr.Scope) (*work, error) {
	verb, r := s.task.Exec, s.run
	words, wordsErr := wordsOf(verb.Command, scope)
	input, inputErr := verb.Stdin.Eval(scope)
	env, envErr := expr.Each(verb.Env, func(t *expr.Template) (string, error) { return t.Text(scope) })
	dir, dirErr := verb.Cwd.Text(scope)
	if err := cmp.Or(wordsErr, inputErr, envErr, dirErr); err != nil {
		return nil, err
	}
	code := attempt.Work{Reach: attempt.ToCode}
	if verb.Schema != nil {
		code.Fake = s.fakeFromSchema
	}
	if f, ok := stepid.Lookup(r.Funcs, s.id); ok {
		return &work{Work: code, do: func(ctx context.Context, a *stepAttempt) (any, error) { return a.runFunc(ctx, f, input) }}, nil
	}
	if s.task.IsFunc() {
		return nil, funcMissing(s.id)
	}
	base := s.workflow().dir()
	if s.task.IsJob() {
		base = r.Workspace
	}
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(base, dir)
	}
	p := program{words: words, dir: dir, env: env, json: verb.Schema != nil}
	if verb.Stdin != nil {
		p.stdin = []byte(jsonval.Text(input))
	}
	code.Given = s.given()
	r.session.Scrubber().LearnEnviron(environ.Env(env).List())
	return &work{Work: code, do: func(ctx context.Context, a *stepAttempt) (any, error) { return a.runProgram(ctx, p) }}, nil
}

// given returns the value of each expression in an exec step, by its text. Variables stay
// names, since a replay may have other addresses and keys.
func (s *step) given() map[string]any {
	values := map[string]any{}
	scope, err := s.scope(expr.AllAsSymbols)
	if err != nil {
		return nil
	}
	for _, template := range expr.Templates(s.task.Exec) {
		if text, err := template.Text(scope); err == nil && !template.IsLiteral() {
			values[template.Source] = text
		}
	}
	return values
}

// wordsOf returns a command's words. Each value is one word, whatever it holds.
func wordsOf(c spec.Command, scope expr.Scope) (words []string, err error) {
	if c.Words == nil {
		return child.Shell(c.Script), nil
	}
	words = make([]string, len(c.Words))
	for i, word := range c.Words {
		if words[i], err = word.Text(scope); err != nil {
			return nil, err
		}
	}
	return words, nil
}
