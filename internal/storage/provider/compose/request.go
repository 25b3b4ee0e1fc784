package compose

import (
	"bytes"
	"errors"
	"net/url"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/splice"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/provider"
)

// WithModel returns the URL and the decoded body of a request, changed to ask another model.
// Every other byte stays as it is.
func WithModel(u url.URL, body []byte, model string) (*url.URL, []byte, error) {
	inBody := gjson.GetBytes(body, "model")
	if inBody.Exists() {
		body = splice.Apply(body, []splice.Edit{{Start: inBody.Index, End: inBody.Index + len(inBody.Raw), With: string(jsonval.Compact(model))}})
	}
	before, old, after := provider.CutModel(u.EscapedPath())
	if old != "" {
		u.RawPath = before + url.PathEscape(model) + after
		u.Path, _ = url.PathUnescape(u.RawPath) // each part of it has just been escaped
	}
	if old == "" && !inBody.Exists() {
		return nil, nil, errors.New("the request names no model")
	}
	return &u, body, nil
}

// WithHistory returns the decoded body of a request that may refer to a supplied exchange.
// OpenAI's Responses API lets a request name an earlier reply, or an item of one, by its id.
// The provider has never seen the supplied one, so what it said is written out instead.
func WithHistory(body []byte, supplied exchange.Exchange) []byte {
	reply := gjson.ParseBytes(supplied.Response.Body)
	if events := provider.Events(supplied.Response.ContentType(), supplied.Response.Body); events != nil {
		reply = gjson.GetBytes(events[len(events)-1].Data, "response")
	}
	var request map[string]jsontext.Value
	if reply.Get("object").Str != "response" || !bytes.Contains(body, []byte(idMark)) || jsonval.Decode(body, &request) != nil {
		return body
	}
	input := inputItems(body)
	if gjson.GetBytes(body, "previous_response_id").Str == reply.Get("id").Str {
		input = append(append(inputItems(supplied.Request.Body), reply.Get("output").Array()...), input...)
		delete(request, "previous_response_id")
		if earlier := gjson.GetBytes(supplied.Request.Body, "previous_response_id"); earlier.Exists() {
			request["previous_response_id"] = jsontext.Value(earlier.Raw)
		}
	}
	var items []jsontext.Value
	for _, item := range input {
		items = append(items, writtenOut(item, reply))
	}
	request["input"] = jsonval.Compact(items)
	return jsonval.Compact(request)
}

// inputItems returns a request's input as a list, which bare text is short for.
func inputItems(body []byte) []gjson.Result {
	input := gjson.GetBytes(body, "input")
	if input.Type == gjson.String {
		return []gjson.Result{gjson.ParseBytes(jsonval.Compact(object{"role": "user", "content": input.Str}))}
	}
	return input.Array()
}

// writtenOut returns an item of an input, in full and with no id if it is one of the reply's.
func writtenOut(item, reply gjson.Result) jsontext.Value {
	for _, own := range reply.Get("output").Array() {
		if own.Get("id").Str != item.Get("id").Str {
			continue
		}
		if own.Get("type").Str == "message" {
			return jsonval.Compact(object{"role": "assistant", "content": own.Get("content.0.text").Str})
		}
		return jsontext.Value(own.Get("{type,call_id,name,arguments}").Raw)
	}
	return jsontext.Value(item.Raw)
}
