// Package model calls live models over HTTP, with no SDK.
package model

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/storage/provider"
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
	Model    Model
	System   string
	Messages []Message
	// Schema, if set, is the JSON Schema of the final answer.
	Schema      jsontext.Value
	Temperature *float64
	MaxTokens   *int
	Tools       []Tool
	// Params are further members of the provider's request.
	Params map[string]any
	// AllowTruncated accepts text that was cut off at the token limit.
	AllowTruncated bool

	dialect // which [Start] sets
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

// systemWithSchema returns the system prompt with the schema spelt out, for a provider
// that cannot enforce it.
func (r Request) systemWithSchema() string {
	return strings.TrimSpace(r.System + "\n\nGive your final answer as JSON alone, valid under this JSON Schema: " + string(r.Schema))
}
