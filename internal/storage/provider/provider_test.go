package provider_test

import (
	"testing"

	"github.com/retake/retake/internal/storage/provider"
)

func TestLookUps(t *testing.T) {
	name := func(p provider.Provider, _ bool) string { return p.Name }
	ollama, _ := provider.Named("ollama")
	for _, tt := range [][2]string{
		{name(provider.Named("google")), "gemini"},
		{name(provider.AtHost("eu.api.openai.com")), "openai"},
		{name(provider.AtHost("api.openai.com.example.test")), ""},
		{name(provider.AtHost("")), ""},
		{name(provider.WithBaseVar("ANTHROPIC_API_URL")), "anthropic"},
		{ollama.Base("0.0.0.0"), "http://127.0.0.1:11434"},
		{ollama.Base("https://models.test"), "https://models.test"},
	} {
		if tt[0] != tt[1] {
			t.Errorf("got %q, want %q", tt[0], tt[1])
		}
	}
}

func TestGenerates(t *testing.T) {
	for path, want := range map[string]bool{"/v1/chat/completions": true, "/v1beta/models/g:generateContent": true, "/v1/embeddings": false, "/oauth/token": false} {
		if got := provider.Generates(path); got != want {
			t.Errorf("Generates(%s) = %v", path, got)
		}
	}
}
