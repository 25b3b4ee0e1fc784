package provider

import (
	"cmp"
	"slices"
	"strings"
)

// The roles in a conversation, whatever a format calls them.
const (
	System    = "system"
	User      = "user"
	Assistant = "assistant"
	Tool      = "tool"
)

// A Message is one turn of a conversation.
type Message struct {
	Role string `json:"role"`
	Content
}

// Content is what a message or a reply holds. Make one with [NewContent].
type Content struct {
	// Parts holds all of it, in order. The other fields gather the parts of each kind.
	Parts []Part `json:"parts,omitempty"`

	Text      string `json:"text,omitempty"`
	Reasoning string `json:"reasoning,omitempty"`
	Calls     []Call `json:"calls,omitempty"`
	// Results are, in a reply, those of the tools that the provider ran itself.
	Results []Result `json:"results,omitempty"`
	// Attachments names what is not text. Different content gets a different name.
	Attachments []string `json:"attachments,omitempty"`
}

// A PartKind says what a [Part] is.
type PartKind string

// The kinds of part.
const (
	TextPart       PartKind = "text"
	ReasoningPart  PartKind = "reasoning"
	CallPart       PartKind = "call"
	ResultPart     PartKind = "result"
	AttachmentPart PartKind = "attachment"
)

// A Part is one piece of a message.
type Part struct {
	Kind PartKind `json:"kind"`
	// Text is what is said or thought, a tool's result, or the name of an attachment.
	Text   string `json:"text,omitempty"`
	Failed bool   `json:"failed,omitzero"`

	// The rest describes a call: the part itself, or the one that a result answers.
	ID        string `json:"id,omitempty"`
	Name      string `json:"name,omitempty"`
	Arguments string `json:"arguments,omitempty"`
	// Call is its place among the calls of its message, from 1. It is 0 for a result
	// whose call is not known.
	Call int `json:"call,omitzero"`
	// Parallel says that its message calls the same tool more than once.
	Parallel bool `json:"-"`
}

// A Call is a model's request to run a tool.
type Call struct {
	ID   string `json:"id,omitempty"`
	Name string `json:"name"`
	// Arguments is JSON text as the model wrote it, which may not be valid.
	Arguments string `json:"arguments"`
}

// A Result is what a tool answered to the [Call] with that ID.
type Result struct {
	ID     string `json:"id,omitempty"`
	Name   string `json:"name,omitempty"`
	Text   string `json:"text"`
	Failed bool   `json:"failed,omitzero"`
}

// NewContent returns the content that has these parts, which it keeps. It numbers the
// calls, and ties to them the results that follow in the same message.
func NewContent(parts ...Part) Content {
	calls, byTool := 0, map[string]int{}
	for i, p := range parts {
		if p.Kind == CallPart {
			calls++
			byTool[p.Name]++
			parts[i].Call = calls
		}
	}
	for i, p := range parts {
		if p.Kind == CallPart {
			parts[i].Parallel = byTool[p.Name] > 1
		}
	}
	tie(parts, parts)
	return gather(parts)
}

func gather(parts []Part) Content {
	c := Content{Parts: parts}
	var texts, thoughts []string
	for _, p := range parts {
		switch p.Kind {
		case TextPart:
			texts = append(texts, p.Text)
		case ReasoningPart:
			thoughts = append(thoughts, p.Text)
		case CallPart:
			c.Calls = append(c.Calls, Call{p.ID, p.Name, p.Arguments})
		case ResultPart:
			c.Results = append(c.Results, Result{p.ID, p.Name, p.Text, p.Failed})
		case AttachmentPart:
			c.Attachments = append(c.Attachments, p.Text)
		}
	}
	// The texts run on, as the providers' own SDKs join them.
	c.Text, c.Reasoning = strings.Join(texts, ""), strings.Join(thoughts, "\n")
	return c
}

// Answering returns c with its results tied to the calls of an earlier message.
func (c Content) Answering(earlier Content) Content {
	if len(earlier.Calls) == 0 || !slices.ContainsFunc(c.Parts, isUntied) {
		return c
	}
	parts := slices.Clone(c.Parts)
	tie(parts, earlier.Parts)
	return gather(parts)
}

func isUntied(p Part) bool { return p.Kind == ResultPart && p.Call == 0 }

// tie describes in each result the call that it answers. That is the first unanswered one
// with its id or, where a format has no ids, with its tool's name.
func tie(results, calls []Part) {
	type identity struct {
		id, name string
		place    int
	}
	answered := map[identity]bool{}
	for _, r := range results {
		if r.Kind == ResultPart && r.Call > 0 {
			answered[identity{r.ID, r.Name, r.Call}] = true
		}
	}
	for i, r := range results {
		if !isUntied(r) {
			continue
		}
		for _, c := range calls {
			id := cmp.Or(c.ID, r.ID)
			if c.Kind == CallPart && answers(r, c) && !answered[identity{id, c.Name, c.Call}] {
				answered[identity{id, c.Name, c.Call}] = true
				c.Kind, c.ID, c.Text, c.Failed = ResultPart, id, r.Text, r.Failed
				results[i] = c
				break
			}
		}
	}
}

func answers(result, call Part) bool {
	if result.ID != "" && call.ID != "" {
		return result.ID == call.ID
	}
	return result.Name == "" || result.Name == call.Name
}
