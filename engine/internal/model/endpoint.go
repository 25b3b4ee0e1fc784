package model

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/leaf/httpbody"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/storage/provider"
)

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
	// Recorded is, in a replay of the traffic, the body of the first request that was sent.
	Recorded []byte
	// Scrub removes the secrets from what an error quotes of a reply. It may be nil.
	Scrub func(string) string
}

// quote returns the start of a provider's text, for an error. Scrubbing comes before
// cutting, which could leave half of a key.
func (e Endpoint) quote(text string) string {
	if e.Scrub != nil {
		text = e.Scrub(text)
	}
	return plain.Line(text, 400)
}

// base returns the base URL. Several providers' variables name only the host.
func (e Endpoint) base(p provider.Provider) string {
	base := strings.TrimRight(cmp.Or(p.Base(e.Base), p.BaseURL), "/")
	if p.Name == "azure" {
		return strings.TrimSuffix(strings.TrimSuffix(base, "/v1"), "/openai") + "/openai/v1"
	}
	given, givenErr := url.Parse(base)
	usual, usualErr := url.Parse(p.BaseURL)
	if errors.Join(givenErr, usualErr) == nil && given.Path == "" && p.Name != "openai" {
		return base + usual.Path
	}
	return base
}

// A response is a provider's answer to one request.
type response struct {
	status int
	body   []byte
	reply  provider.Reply
}

// clientCalls returns the reply's calls, less those of tools that the provider has run
// itself, such as a web search.
func (res response) clientCalls() []provider.Call {
	path, hostsTools := map[provider.API]string{
		provider.OpenAIResponses: `output.#(type=="function_call")#.name`,
		provider.Anthropic:       `content.#(type=="tool_use")#.name`,
		provider.Gemini:          `candidates.0.content.parts.#.functionCall.name`,
	}[res.reply.API]
	if !hostsTools || !jsonval.Valid(res.body) {
		return res.reply.Calls
	}
	names := gjson.GetBytes(res.body, path).Array()
	return slices.DeleteFunc(res.reply.Calls, func(call provider.Call) bool {
		return !slices.ContainsFunc(names, func(name gjson.Result) bool { return name.Str == call.Name })
	})
}

func (e Endpoint) post(ctx context.Context, address string, header http.Header, body []byte) (response, error) {
	req, err := retryablehttp.NewRequestWithContext(ctx, http.MethodPost, address, body)
	if err != nil {
		return response{}, err
	}
	req.Header = header
	res, err := e.client().Do(req)
	if err != nil {
		return response{}, err
	}
	defer res.Body.Close()
	answer, err := e.peek(res)
	if err != nil {
		return response{}, err
	}
	return response{res.StatusCode, answer, provider.ReadReply(res.Header.Get("Content-Type"), answer)}, nil
}

// peek returns a response's decoded body, and leaves it to be read again.
func (e Endpoint) peek(res *http.Response) ([]byte, error) {
	body, err := httpbody.Read(res.Body, res.ContentLength, e.MaxBody)
	if err != nil {
		return nil, err
	}
	_ = res.Body.Close() // it has been read to its end
	res.Body = io.NopCloser(bytes.NewReader(body))
	_, decoded, err := httpbody.Decode(res.Header, body, e.MaxBody)
	return decoded, err
}

// client retries above the transport, so that a recording shows every try.
func (e Endpoint) client() *retryablehttp.Client {
	var asked time.Duration // by the last response, whose body is gone when Backoff runs
	return &retryablehttp.Client{
		HTTPClient: &http.Client{
			Transport: e.Transport,
			// A redirect would carry the key to another host.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		RetryMax: 2, RetryWaitMin: 500 * time.Millisecond, RetryWaitMax: time.Minute,
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
		CheckRetry: func(ctx context.Context, res *http.Response, err error) (bool, error) {
			asked = 0
			if res != nil && res.StatusCode >= http.StatusBadRequest {
				body, _ := e.peek(res) // without it, the headers still count
				asked = askedWait(res.Header, body)
				if advice, err := strconv.ParseBool(res.Header.Get("X-Should-Retry")); err == nil {
					return advice, nil
				}
			}
			return retryablehttp.DefaultRetryPolicy(ctx, res, err)
		},
		Backoff: func(least, most time.Duration, try int, res *http.Response) time.Duration {
			if e.Hurry {
				return 0
			}
			return min(cmp.Or(asked, retryablehttp.DefaultBackoff(least, most, try, res)), most)
		},
	}
}

// askedWait returns how long a provider asks to be left alone, or 0 if it does not say.
func askedWait(header http.Header, body []byte) time.Duration {
	if until, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return max(0, time.Until(until))
	}
	for _, text := range []string{
		header.Get("Retry-After-Ms") + "ms",
		header.Get("Retry-After") + "s",
		gjson.GetBytes(body, "error.details.#.retryDelay|0").Str, // Gemini's
	} {
		if wait, err := time.ParseDuration(text); err == nil && wait > 0 {
			return wait
		}
	}
	return 0
}
