package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/retake/retake/engine/internal/expr"
	"github.com/retake/retake/engine/internal/fake"
	"github.com/retake/retake/engine/internal/model"
	"github.com/retake/retake/engine/internal/spec"
	"github.com/retake/retake/internal/leaf/environ"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/run/attempt"
	"github.com/retake/retake/internal/run/session"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/provider"
	"github.com/retake/retake/internal/storage/scrub"
	"github.com/retake/retake/ledger"
)

const defaultTurns = 10

// modelWork is the work of infer and agent.
func (s *step) modelWork(scope expr.Scope) (*work, error) {
	t, call, workflow := s.task, s.task.ModelCall(), s.workflow()
	request, input, err := modelRequest(call, scope)
	if err != nil {
		return nil, err
	}
	w := &work{Work: attempt.Work{Reach: attempt.ToModel, Input: input}}
	turns := 1
	if t.Agent != nil {
		turns = *cmp.Or(t.Agent.MaxTurns, new(defaultTurns))
		request.Tools, w.Input["tools"] = s.tools()
		w.Input["max_turns"] = turns
	}
	if request.Model.Mock {
		w.Reach = attempt.ToMock
	}
	w.do = func(ctx context.Context, a *stepAttempt) (any, error) { return a.converse(ctx, request, turns) }
	w.adopt = s.adoptReply
	w.Fake = func() (any, error) {
		if call.Schema != nil {
			return workflow.fake(call.Schema)
		}
		prompt := jsonval.Text(request.Messages[len(request.Messages)-1].Content)
		if t.Dialect == spec.Nika { // as nika's goldens have it
			return "mock(echo) · " + prompt, nil
		}
		clean := func(text string) string { return scrub.Bare(s.run.session.Scrubber().Text(text)) }
		return asOutput(t.Task, fake.Text(s.id, prompt, clean)), nil
	}
	return w, nil
}

// modelRequest evaluates a model call. It returns it as the model and as a fixture get it.
func modelRequest(call *spec.Infer, scope expr.Scope) (model.Request, map[string]any, error) {
	name, nameErr := call.Model.Text(scope)
	prompt, promptErr := call.Prompt.Text(scope)
	system, systemErr := call.System.Text(scope)
	history, historyErr := call.Messages.Eval(scope)
	given, givenErr := call.Params.Eval(scope)
	m, modelErr := model.Parse(name)
	params, paramsErr := model.ReadParams(given)
	r := model.Request{Model: m, System: system, Temperature: call.Temperature, MaxTokens: call.MaxTokens, Params: params, AllowTruncated: call.AllowTruncated}
	err := cmp.Or(nameErr, promptErr, systemErr, historyErr, givenErr, modelErr, paramsErr)
	if err != nil {
		return r, nil, err
	}
	// These are recorded even when they are not set, so that setting one makes a fixture stale.
	input := map[string]any{
		"model": name, "prompt": nil, "system": nil, "schema": call.Schema.Value(),
		"temperature": orNull(call.Temperature), "max_tokens": orNull(call.MaxTokens),
	}
	if call.Messages != nil {
		input["messages"] = history
		if r.Messages, err = model.ReadMessages(history, func(any) bool { return false }); err != nil {
			return r, nil, err
		}
	}
	if call.Prompt != nil {
		input["prompt"] = prompt
		r.Messages = append(r.Messages, model.Message{Role: provider.User, Content: prompt})
	}
	if !slices.ContainsFunc(r.Messages, func(m model.Message) bool { return m.Role != provider.System }) {
		return r, nil, errors.New("there is nothing to answer; add a user's message to messages, or a prompt")
	}
	if call.System != nil {
		input["system"] = system
	}
	if call.Schema != nil {
		r.Schema = call.Schema.Source
	}
	if len(params) > 0 {
		input["params"] = params
	}
	if call.AllowTruncated {
		input["allow_truncated"] = true
	}
	return r, input, nil
}

// orNull returns a setting as a JSON value, which is null if it is not given.
func orNull[T any](p *T) any {
	v, _ := jsonval.From(p) // numbers have a JSON form
	return v
}

// endpointOf finds a provider's address and key. A server of the user's own may
// need no key.
func endpointOf(p provider.Provider, env environ.Env) (model.Endpoint, *ledger.Error) {
	first := func(names []string) (value string) {
		for _, name := range names {
			value = cmp.Or(value, env.Get(name))
		}
		return strings.TrimSpace(value)
	}
	// The other keys of OpenAI and Anthropic are not API keys.
	keys := p.Keys
	if p.API == provider.Gemini || p.Name == "azure" || keys == nil {
		keys = p.KeyVars()
	}
	e := model.Endpoint{Base: first(p.BaseVars), Key: first(keys)}
	var missing string
	switch {
	case e.Base != "" || p.Keys == nil:
		return e, nil
	case p.BaseURL == "":
		missing = p.BaseVars[0]
	case e.Key == "":
		missing = p.Keys[0]
	default:
		return e, nil
	}
	return e, ledger.Errorf(ledger.EnvMissing, "%s is not set; put it in the shell or .env to call %s, or replay with --fixtures", missing, p.Name)
}

// endpoint returns where and how the attempt calls a provider. The context is for those calls:
// if the provider's base URL is a route's, it has them filed under that route.
func (a *stepAttempt) endpoint(ctx context.Context, p provider.Provider) (model.Endpoint, context.Context, *ledger.Error) {
	r := a.run
	env, replaying := r.env, a.transport.Source == session.Replay
	if replaying {
		env = env.With(environ.Env{p.KeyVars()[0]: r.session.Placeholder(p.KeyVars()[0])})
	}
	routed := ctx
	for _, route := range slices.Backward(a.transport.Routes(env)) {
		if slices.Contains(p.BaseVars, route.Var) {
			routed = exchange.WithOrigin(ctx, route.Filed())
			if replaying {
				env[route.Var] = route.Filed().String()
			}
		}
	}
	endpoint, failure := endpointOf(p, env)
	endpoint.Transport, endpoint.Hurry = a.transport, replaying || r.FastRetries
	endpoint.MaxBody, endpoint.Scrub = r.session.Policy().MaxBody(), r.session.Scrubber().Text
	if replaying {
		endpoint.Recorded = a.firstModelRequest()
	}
	return endpoint, routed, failure
}

// converse talks to the model, running its tools, until it gives an answer.
func (a *stepAttempt) converse(ctx context.Context, request model.Request, turns int) (any, error) {
	endpoint, routed, failure := a.endpoint(ctx, request.Model.Provider)
	if failure != nil {
		return nil, failure
	}
	chat := model.Start(request, endpoint)
	for turn := 1; ; turn++ {
		reply, err := chat.Send(routed)
		switch {
		case err != nil && reply.Text != "":
			return strings.ToValidUTF8(reply.Text, "\ufffd"), err
		case err != nil:
			return nil, err
		case len(reply.Calls) == 0 || a.task.Agent == nil:
			output, err := a.readAnswer(reply.Text)
			return asOutput(a.task.Task, output), err
		case turn == turns:
			return nil, ledger.Errorf(ledger.LimitExceeded, "the agent still wanted tools after %s; raise max_turns, or tell it when to stop", plain.Count(turns, "turn"))
		}
		results, err := a.runTools(ctx, reply.Calls)
		if err != nil {
			return nil, err
		}
		chat.Answer(results)
	}
}

// firstModelRequest returns the body that the attempt's recording begins with, or nil.
func (a *stepAttempt) firstModelRequest() []byte {
	entries, _ := a.run.session.From().Entries(a.transport.Scope.Name) // the replay itself reports damage
	if len(entries) == 0 {
		return nil
	}
	return entries[0].Request.Body
}
