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
	{
		Name: "openai", API: OpenAIChat, Host: "*api.openai.com", BaseURL: "https://api.openai.com/v1",
		BaseVars: []string{"OPENAI_BASE_URL", "OPENAI_API_BASE"},
		Keys:     []string{"OPENAI_API_KEY"}, OtherKeys: []string{"OPENAI_ADMIN_KEY"},
	},
	{
		Name: "anthropic", API: Anthropic, Host: "api.anthropic.com", BaseURL: "https://api.anthropic.com",
		BaseVars: []string{"ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL"},
		Keys:     []string{"ANTHROPIC_API_KEY"}, OtherKeys: []string{"ANTHROPIC_AUTH_TOKEN"},
	},
	{
		Name: "gemini", API: Gemini, Host: "generativelanguage.googleapis.com", BaseURL: "https://generativelanguage.googleapis.com",
		BaseVars: []string{"GOOGLE_GEMINI_BASE_URL"},
		Keys:     []string{"GEMINI_API_KEY"}, OtherKeys: []string{"GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"},
	},
	{
		Name: "mistral", API: OpenAIChat, Host: "api.mistral.ai", BaseURL: "https://api.mistral.ai/v1",
		BaseVars: []string{"MISTRAL_BASE_URL"},
		Keys:     []string{"MISTRAL_API_KEY"},
	},
	{
		Name: "groq", API: OpenAIChat, Host: "api.groq.com", BaseURL: "https://api.groq.com/openai/v1",
		BaseVars: []string{"GROQ_BASE_URL"},
		Keys:     []string{"GROQ_API_KEY"},
	},
	{
		Name: "openrouter", API: OpenAIChat, Host: "openrouter.ai", BaseURL: "https://openrouter.ai/api/v1",
		BaseVars: []string{"OPENROUTER_BASE_URL"},
		Keys:     []string{"OPENROUTER_API_KEY"},
	},
	{
		Name: "ollama", API: OpenAIChat, Host: "ollama.com", BaseURL: "http://127.0.0.1:11434/v1",
		BaseVars:  []string{"OLLAMA_HOST"},
		OtherKeys: []string{"OLLAMA_API_KEY"},
	},
	{
		Name: "llamacpp", API: OpenAIChat, BaseURL: "http://127.0.0.1:8080/v1",
		BaseVars:  []string{"LLAMACPP_BASE_URL"},
		OtherKeys: []string{"LLAMA_API_KEY"},
	},
	{
		Name: "azure", API: OpenAIChat, Host: "*.openai.azure.com",
		BaseVars: []string{"AZURE_OPENAI_ENDPOINT"},
		Keys:     []string{"AZURE_OPENAI_API_KEY"}, OtherKeys: []string{"AZURE_OPENAI_AD_TOKEN"},
	},
	{
		Name: "cohere", Host: "api.cohere.*",
		Keys: []string{"CO_API_KEY"}, OtherKeys: []string{"COHERE_API_KEY"},
	},
	// Bedrock has no base variable here: SigV4 signs the host, so a route would break it.
	{
		Name: "bedrock", Host: "bedrock*.amazonaws.com",
		Keys: []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"}, OtherKeys: []string{"AWS_SESSION_TOKEN", "AWS_BEARER_TOKEN_BEDROCK"},
	},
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
