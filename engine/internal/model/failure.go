package model

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/storage/provider"
	"github.com/retake/retake/ledger"
)

// failure returns why a response is no answer, or nil if it is one.
func (c *Chat) failure(res response) *ledger.Error {
	p, reply := c.request.Model.Provider, res.reply
	said := func() string { return c.endpoint.quote(cmp.Or(reply.Error, string(bytes.ToValidUTF8(res.body, nil)))) }
	failed := func(format string, args ...any) *ledger.Error {
		return &ledger.Error{Code: res.errorCode(), Status: res.errorStatus(), Message: p.Name + " " + fmt.Sprintf(format, args...)}
	}
	switch {
	case res.status == http.StatusUnauthorized && c.endpoint.Key == "":
		return failed("answered 401: %s; %s is not set", said(), p.KeyVars()[0])
	case res.status == http.StatusUnauthorized:
		return failed("answered 401: %s; check %s", said(), p.KeyVars()[0])
	case res.status >= http.StatusMultipleChoices || reply.Error != "":
		return failed("answered %d: %s", res.status, said())
	case reply.API == "" || !res.isUsable():
		return failed("answered with something other than a model's reply: %s; check %s", said(), p.BaseVars[0])
	case len(reply.Calls) > 0 && len(c.request.Tools) == 0 && reply.Text == "":
		return failed("answered with a call of %s, but the step has no tools; make it an agent that lists the tool", reply.Calls[0].Name)
	}
	return c.unfinished(reply)
}

// unfinished returns why a reply is not the whole of an answer, or nil if it is.
func (c *Chat) unfinished(reply provider.Reply) *ledger.Error {
	name := c.request.Model.Name
	switch reply.Ending() {
	case provider.Refused:
		return ledger.Errorf(ledger.ModelRefused, "%s refused to answer: %s", name, c.endpoint.quote(cmp.Or(reply.Text, "it gave no reason")))
	case provider.Filtered:
		return ledger.Errorf(ledger.ModelFiltered, "a content filter blocked the prompt or the reply of %s (%s)", name, reply.Finish)
	case provider.Aborted:
		return ledger.Errorf(ledger.ModelError, "%s stopped before it had answered (%s)", name, reply.Finish)
	case provider.Truncated:
		hint := ""
		if len(reply.Calls) == 0 && reply.Text != "" && c.request.Schema == nil {
			if c.request.AllowTruncated {
				return nil
			}
			hint = ", or keep the text with allow_truncated: true"
		}
		return ledger.Errorf(ledger.ModelTruncated, "the reply of %s was cut off (%s); raise max_tokens%s", name, reply.Finish, hint)
	default:
		return nil
	}
}

// isUsable reports whether the body holds a message. A finished stream will do for
// text, but its tool calls could not be passed back.
func (res response) isUsable() bool {
	reply := res.reply
	if !jsonval.Valid(res.body) {
		return reply.Finish != "" && len(reply.Calls) == 0
	}
	return reply.Finish != "" || reply.Text != "" || len(reply.Calls) > 0 || reply.Ending() == provider.Refused
}

// errorCode tells a prompt that a filter blocked, as Azure and OpenAI report it, from
// other errors.
func (res response) errorCode() ledger.Code {
	if code := gjson.GetBytes(res.body, "error.code").Str; code == "content_filter" || strings.HasSuffix(code, "policy_violation") {
		return ledger.ModelFiltered
	}
	return ledger.ModelError
}

// errorStatus returns the status of a failure. A gateway that has already sent its
// 200 gives the real one in the body.
func (res response) errorStatus() int {
	for _, code := range gjson.GetManyBytes(res.body, "error.code", "choices.0.error.code") {
		if status := int(code.Int()); res.status == http.StatusOK && status >= 400 && status < 600 {
			return status
		}
	}
	return res.status
}
