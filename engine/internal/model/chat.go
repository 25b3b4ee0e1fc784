package model

import (
	"context"
	"net/http"
	"slices"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/storage/provider"
)

// A Chat is a conversation with a model.
type Chat struct {
	request  Request
	endpoint Endpoint
	names    toolNames
	// turns are the model's replies and the tools' results so far.
	turns []any
}

// Start begins a conversation. Nothing is sent until [Chat.Send].
func Start(r Request, e Endpoint) *Chat {
	r = r.withSystemMessages()
	r.dialect = guessDialect(r, e.base(r.Model.Provider))
	if e.Recorded != nil {
		r.dialect = r.recordedIn(e.Recorded)
	}
	names := nameTools(r.Tools, r.api)
	r.Tools = slices.Clone(r.Tools)
	for i, tool := range r.Tools {
		r.Tools[i].Name, r.Tools[i].Input = names.sent(tool.Name), asObject(tool.Input)
	}
	r.Params = withToolNames(r.Params, names)
	return &Chat{request: r, endpoint: e, names: names}
}

// Answer adds the results of the calls in the last reply.
func (c *Chat) Answer(results []Result) {
	results = slices.Clone(results)
	for i, result := range results {
		results[i].Call.Name = c.names.sent(result.Call.Name)
	}
	c.turns = append(c.turns, c.protocol().resultTurns(results)...)
	c.request.Params = withoutForcedTool(c.request.Params)
}

// Send asks for the model's next reply. If the provider answers with anything but
// a whole reply, the error is a [*ledger.Error].
func (c *Chat) Send(ctx context.Context) (provider.Reply, error) {
	res, err := c.negotiate(ctx)
	if err != nil {
		return provider.Reply{}, err
	}
	res.reply.Calls = res.clientCalls()
	if failure := c.failure(res); failure != nil {
		return res.reply, failure
	}
	c.turns = append(c.turns, c.protocol().modelTurns(res.body)...)
	for i, call := range res.reply.Calls {
		res.reply.Calls[i].Name = c.names.declared(call.Name)
	}
	return res.reply, nil
}

// negotiate sends the request, and sends it again in another dialect for as long as
// the provider's refusal calls for one that has not been tried.
func (c *Chat) negotiate(ctx context.Context) (response, error) {
	r, tried := &c.request, map[dialect]bool{}
	for {
		header := http.Header{"Content-Type": {"application/json"}}
		address := c.protocol().address(c.endpoint.base(r.Model.Provider), r.Model, c.endpoint.Key, header)
		res, err := c.endpoint.post(ctx, address, header, jsonval.Compact(c.protocol().body(*r, c.turns)))
		if err != nil {
			return res, err
		}
		tried[r.dialect] = true
		next := r.dialectAfter(res)
		if tried[next] || next.api != r.api && len(c.turns) > 0 { // the turns are in one API's format
			return res, nil
		}
		r.dialect = next
	}
}

func (c *Chat) protocol() protocol { return protocols[c.request.api] }
