// Package model calls live models over HTTP, with no SDK.
package model

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/hashicorp/go-retryablehttp"
	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/leaf/httpbody"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/storage/provider"
	"github.com/retake/retake/ledger"
)

// A Model is a provider and one of its models.
type Model struct {
	Provider provider.Provider
	Name     string
	// Mock says that the model is always faked.
	Mock bool
}

// Parse reads a name such as "openai/gpt-4o-mini".
func Parse(text string) (Model, error) {
	prefix, name, _ := strings.Cut(text, "/")
	p, known := provider.Named(prefix)
	switch {
	case name == "":
		return Model{}, fmt.Errorf("write the model as provider/name, such as openai/gpt-4o-mini, not %q", text)
	case prefix == "mock" || known && p.API != "":
		return Model{p, name, prefix == "mock"}, nil
	}
	names := []string{"mock"}
	for _, p := range provider.All() {
		if p.API != "" {
			names = append(names, p.Name)
		}
	}
	return Model{}, fmt.Errorf("there is no provider %q; %s (any compatible server works as openai, with OPENAI_BASE_URL)", prefix, plain.Suggest(prefix, names))
}

// A Request is the start of a conversation.
type Request struct {
	Model          Model
	System, Prompt string
	// Schema, if set, is the JSON Schema of the final answer.
	Schema      jsontext.Value
	Temperature *float64
	MaxTokens   *int
	Tools       []Tool

	official bool // it goes to OpenAI itself, and not to a compatible server
}

// A Tool is something that the model may call.
type Tool struct {
	Name, Description string
	// Input is the JSON Schema of its arguments.
	Input jsontext.Value
}

// A Result is the outcome of one of the model's calls.
type Result struct {
	Call   provider.Call
	Output any
	Failed bool
}

// An Endpoint is where and how a model is called.
type Endpoint struct {
	// Base is the value of the provider's base-URL variable, if that is set.
	Base      string
	Key       string
	Transport http.RoundTripper
	// Hurry drops the waits between retries.
	Hurry bool
	// MaxBody is the size limit of a reply.
	MaxBody int64
}

// A protocol writes the requests of one API. Package provider reads the replies.
type protocol interface {
	// address returns the URL under base, and sets the key's header.
	address(base string, m Model, key string, header http.Header) string
	body(r Request, turns []any) any
	userTurn(text string) any
	// modelTurn returns a reply as a turn of the next request. It is passed back
	// untouched, since it may carry signatures.
	modelTurn(reply []byte) any
	resultTurns(results []Result) []any
}

var protocols = map[provider.API]protocol{provider.OpenAIChat: openAI{}, provider.Anthropic: anthropic{}, provider.Gemini: gemini{}}

// object is a JSON object whose shape the providers define.
type object = map[string]any

// A Chat is a conversation with a model.
type Chat struct {
	request  Request
	endpoint Endpoint
	protocol protocol
	turns    []any
}

// Start begins a conversation. Nothing is sent until [Chat.Send].
func Start(r Request, e Endpoint) *Chat {
	p := protocols[r.Model.Provider.API]
	r.official = r.Model.Provider.Name == "openai" && (e.Base == "" || strings.Contains(e.Base, "api.openai.com"))
	return &Chat{r, e, p, []any{p.userTurn(r.Prompt)}}
}

// Answer adds the results of the calls in the last reply.
func (c *Chat) Answer(results []Result) {
	c.turns = append(c.turns, c.protocol.resultTurns(results)...)
}

// Send asks for the model's next reply. A refusal by the provider is a
// [*ledger.Error].
func (c *Chat) Send(ctx context.Context) (provider.Reply, error) {
	header := http.Header{"Content-Type": {"application/json"}}
	address := c.protocol.address(c.base(), c.request.Model, c.endpoint.Key, header)
	req, err := retryablehttp.NewRequestWithContext(ctx, http.MethodPost, address, jsonval.Compact(c.protocol.body(c.request, c.turns)))
	if err != nil {
		return provider.Reply{}, err
	}
	req.Header = header
	res, err := c.client().Do(req)
	if err != nil {
		return provider.Reply{}, err
	}
	defer res.Body.Close()
	body, err := httpbody.Read(res.Body, res.ContentLength, c.endpoint.MaxBody)
	if err == nil {
		_, body, err = httpbody.Decode(res.Header, body, c.endpoint.MaxBody)
	}
	if err != nil {
		return provider.Reply{}, err
	}
	reply := provider.ReadReply(res.Header.Get("Content-Type"), body)
	if problem := c.problem(res.StatusCode, reply, body); problem != "" {
		return reply, &ledger.Error{Code: ledger.ModelError, Status: res.StatusCode, Message: c.request.Model.Provider.Name + " " + problem}
	}
	c.turns = append(c.turns, c.protocol.modelTurn(body))
	return reply, nil
}

func (c *Chat) problem(status int, reply provider.Reply, body []byte) string {
	said := plain.Line(cmp.Or(reply.Error, string(bytes.ToValidUTF8(body, nil))), 400)
	switch {
	case status == http.StatusUnauthorized && c.endpoint.Key == "":
		return fmt.Sprintf("answered 401: %s; %s is not set", said, c.request.Model.Provider.KeyVars()[0])
	case status == http.StatusUnauthorized:
		return fmt.Sprintf("answered 401: %s; check %s", said, c.request.Model.Provider.KeyVars()[0])
	case status >= http.StatusMultipleChoices || reply.Error != "":
		return fmt.Sprintf("answered %d: %s", status, said)
	case reply.API == "" || !jsonval.Valid(body) && (reply.Finish == "" || len(reply.Calls) > 0): // a stream will do for text
		return fmt.Sprintf("answered with something other than a model's reply: %s; check %s", said, c.request.Model.Provider.BaseVars[0])
	}
	return ""
}

// base returns the base URL. Several providers' variables name only the host.
func (c *Chat) base() string {
	p := c.request.Model.Provider
	base := strings.TrimRight(cmp.Or(p.Base(c.endpoint.Base), p.BaseURL), "/")
	given, givenErr := url.Parse(base)
	usual, usualErr := url.Parse(p.BaseURL)
	if errors.Join(givenErr, usualErr) == nil && given.Path == "" && p.Name != "openai" {
		return base + usual.Path
	}
	return base
}

// client retries above the transport, so that a recording shows every try.
func (c *Chat) client() *retryablehttp.Client {
	return &retryablehttp.Client{
		HTTPClient: &http.Client{
			Transport: c.endpoint.Transport,
			// A redirect would carry the key to another host.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		RetryMax: 2, RetryWaitMin: 500 * time.Millisecond, RetryWaitMax: 30 * time.Second,
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
		CheckRetry: func(ctx context.Context, res *http.Response, err error) (bool, error) {
			if res != nil {
				if advice, unclear := strconv.ParseBool(res.Header.Get("X-Should-Retry")); unclear == nil {
					return advice, nil
				}
			}
			return retryablehttp.DefaultRetryPolicy(ctx, res, err)
		},
		Backoff: func(least, most time.Duration, try int, res *http.Response) time.Duration {
			if c.endpoint.Hurry {
				return 0
			}
			return min(retryablehttp.DefaultBackoff(least, most, try, res), most)
		},
	}
}

// instructed returns the system prompt with the schema spelt out, for a provider
// that cannot enforce one while the model has tools.
func (r Request) instructed() string {
	return strings.TrimSpace(r.System + "\n\nGive your final answer as JSON alone, valid under this JSON Schema: " + string(r.Schema))
}

// put sets a member if its value is given.
func put[T any](o object, name string, value *T) {
	if value != nil {
		o[name] = *value
	}
}

// raw returns a part of a reply as JSON text, or null.
func raw(reply []byte, path string) jsontext.Value {
	return jsontext.Value(cmp.Or(gjson.GetBytes(reply, path).Raw, "null"))
}
