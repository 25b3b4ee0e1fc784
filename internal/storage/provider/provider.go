// Package provider holds what retake knows about model providers: their
// variables and hosts, how their streams are framed and end, and how their
// requests and replies read as a conversation.
package provider

import (
	"path"
	"slices"
	"strings"
)

// A Provider is one company's or project's model service.
type Provider struct {
	// Name is the part before the slash in a workflow's model.
	Name string
	// API is the format that the workflow driver speaks to it. It is empty for a
	// provider that only other programs call.
	API API
	// BaseURL is where the driver calls when none of BaseVars is set. It is empty
	// if each customer has their own.
	BaseURL string
	// BaseVars hold a base URL in the provider's SDKs, most common first.
	BaseVars []string
	// Keys are the variables without which its SDKs refuse to start.
	Keys []string
	// OtherKeys are further variables that may hold its credentials.
	OtherKeys []string
	// Host matches the hosts of its API, as a [path.Match] pattern.
	Host string
}

var providers = []Provider{
	{"openai", OpenAIChat, "https://api.openai.com/v1", []string{"OPENAI_BASE_URL", "OPENAI_API_BASE"}, []string{"OPENAI_API_KEY"}, []string{"OPENAI_ADMIN_KEY"}, "*api.openai.com"},
	{"anthropic", Anthropic, "https://api.anthropic.com", []string{"ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL"}, []string{"ANTHROPIC_API_KEY"}, []string{"ANTHROPIC_AUTH_TOKEN"}, "api.anthropic.com"},
	{"gemini", Gemini, "https://generativelanguage.googleapis.com", []string{"GOOGLE_GEMINI_BASE_URL"}, []string{"GEMINI_API_KEY"}, []string{"GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"}, "generativelanguage.googleapis.com"},
	{"mistral", OpenAIChat, "https://api.mistral.ai/v1", []string{"MISTRAL_BASE_URL"}, []string{"MISTRAL_API_KEY"}, nil, "api.mistral.ai"},
	{"groq", OpenAIChat, "https://api.groq.com/openai/v1", []string{"GROQ_BASE_URL"}, []string{"GROQ_API_KEY"}, nil, "api.groq.com"},
	{"openrouter", OpenAIChat, "https://openrouter.ai/api/v1", []string{"OPENROUTER_BASE_URL"}, []string{"OPENROUTER_API_KEY"}, nil, "openrouter.ai"},
	{"ollama", OpenAIChat, "http://127.0.0.1:11434/v1", []string{"OLLAMA_HOST"}, nil, []string{"OLLAMA_API_KEY"}, "ollama.com"},
	{"llamacpp", OpenAIChat, "http://127.0.0.1:8080/v1", []string{"LLAMACPP_BASE_URL"}, nil, []string{"LLAMA_API_KEY"}, ""},
	{"azure", OpenAIChat, "", []string{"AZURE_OPENAI_ENDPOINT"}, []string{"AZURE_OPENAI_API_KEY"}, []string{"AZURE_OPENAI_AD_TOKEN"}, "*.openai.azure.com"},
	{"cohere", "", "", nil, []string{"CO_API_KEY"}, []string{"COHERE_API_KEY"}, "api.cohere.*"},
	// Bedrock has no base variable here: SigV4 signs the host, so a route would break it.
	{"bedrock", "", "", nil, []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"}, []string{"AWS_SESSION_TOKEN", "AWS_BEARER_TOKEN_BEDROCK"}, "bedrock*.amazonaws.com"},
}

// All returns every known provider.
func All() []Provider { return slices.Clone(providers) }

// Named returns the provider of that name. "google" is another name for Gemini.
func Named(name string) (Provider, bool) {
	if name == "google" {
		name = "gemini"
	}
	return find(func(p Provider) bool { return p.Name == name })
}

// AtHost returns the provider whose API is at host.
func AtHost(host string) (Provider, bool) {
	return find(func(p Provider) bool {
		ok, _ := path.Match(p.Host, host) // the table's patterns are valid
		return ok && host != ""
	})
}

// WithBaseVar returns the provider whose SDKs read their base URL from name.
func WithBaseVar(name string) (Provider, bool) {
	return find(func(p Provider) bool { return slices.Contains(p.BaseVars, name) })
}

// KeyVars returns every variable that may hold the provider's credentials.
func (p Provider) KeyVars() []string { return slices.Concat(p.Keys, p.OtherKeys) }

func find(match func(Provider) bool) (Provider, bool) {
	if i := slices.IndexFunc(providers, match); i >= 0 {
		return providers[i], true
	}
	return Provider{}, false
}

// Base returns the URL that the value of one of the provider's BaseVars stands
// for. Only Ollama's may be a bare host.
func (p Provider) Base(value string) string {
	if p.Name != "ollama" || value == "" || strings.Contains(value, "://") {
		return value
	}
	if !strings.Contains(value, ":") {
		value += ":11434"
	}
	return "http://" + strings.Replace(value, "0.0.0.0", "127.0.0.1", 1)
}
