package model

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/storage/provider"
)

// A Message is one turn of the conversation that a request starts with.
type Message struct {
	Role string
	// Content is text, or a list of parts in the provider's own format.
	Content any
}

// ReadMessages reads a list of {role, content}. Values for which isPending is true are
// not known yet, and are taken on trust.
func ReadMessages(v any, isPending func(any) bool) ([]Message, error) {
	list, isList := v.([]any)
	if !isList && !isPending(v) {
		return nil, fmt.Errorf("messages is a list of {role, content}, not %s", jsonval.Kind(v))
	}
	var messages []Message
	for i, item := range list {
		if isPending(item) {
			continue
		}
		m, err := readMessage(item, isPending)
		if err != nil {
			return nil, fmt.Errorf("messages[%d]: %w", i, err)
		}
		messages = append(messages, m)
	}
	return messages, nil
}

func readMessage(v any, isPending func(any) bool) (Message, error) {
	members, isObject := v.(object)
	if !isObject {
		return Message{}, fmt.Errorf("a message is {role, content}, not %s", jsonval.Kind(v))
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if name != "role" && name != "content" {
			return Message{}, fmt.Errorf("a message has a role and content, and no %q", name)
		}
	}
	role, _ := members["role"].(string)
	roles := []string{provider.System, provider.User, provider.Assistant}
	if !slices.Contains(roles, role) && !isPending(members["role"]) {
		return Message{}, fmt.Errorf("there is no role %q; %s", role, plain.Suggest(role, roles))
	}
	content := members["content"]
	_, isParts := content.([]any)
	switch {
	case content == nil:
		return Message{}, errors.New("the message has no content")
	case isParts && role == provider.System:
		return Message{}, errors.New("a system message's content is text")
	case isParts || isPending(content):
		return Message{role, content}, nil
	}
	return Message{role, jsonval.Text(content)}, nil
}

// withSystemMessages moves the system messages to the end of the system prompt, which is
// the one place where every provider takes them.
func (r Request) withSystemMessages() Request {
	all := r.Messages
	r.Messages = nil
	for _, m := range all {
		if m.Role == provider.System {
			r.System = strings.TrimPrefix(r.System+"\n\n"+jsonval.Text(m.Content), "\n\n")
		} else {
			r.Messages = append(r.Messages, m)
		}
	}
	return r
}

// conversation returns the request's messages as OpenAI and Anthropic spell them,
// followed by turns.
func (r Request) conversation(turns []any) (all []any) {
	for _, m := range r.Messages {
		all = append(all, object{"role": m.Role, "content": m.Content})
	}
	return append(all, turns...)
}
