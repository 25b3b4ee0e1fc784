package e2e

import (
	"slices"
	"testing"
)

// checkAgent holds an agent to the contract that all of them share. It is run
// with a prompt, makes a plain call, a streamed one and a tool loop, and hides any
// error.
func checkAgent(t *testing.T, agent ...string) {
	t.Helper()
	p := newProject(t)
	p.roundTrip(serve(t, models()), append(slices.Clip(agent), "hello")...).
		prints(`^plain: ` + answer + `\nstream: ` + answer + `\ntool: ` + answer + `\n$`).
		says(`^retake: 4 exchanges in cassettes: 4 new`)

	// One miss means that the SDK made one attempt.
	p.replay(5, append(slices.Clip(agent), "goodbye")...).
		prints(`^caught: `).
		says(`recorded: "hello"\n +now: +"goodbye"`).
		says(`0 hits, 1 miss,`)
}

func TestNodeSDKs(t *testing.T) {
	t.Parallel()
	agent := nodeFile(t, "agent.mjs")
	for _, sdk := range []string{"openai", "anthropic", "genai", "ai"} {
		t.Run(sdk, func(t *testing.T) {
			t.Parallel()
			eachNode(t, func(t *testing.T, node string) {
				t.Helper()
				checkAgent(t, node, agent, sdk)
			})
		})
	}
}

func TestPythonSDKs(t *testing.T) {
	t.Parallel()
	for sdk, module := range map[string]string{"openai": "openai", "anthropic": "anthropic", "genai": "google.genai"} {
		t.Run(sdk, func(t *testing.T) {
			t.Parallel()
			checkAgent(t, python(t, module), abs(t, "testdata", "agent.py"), sdk)
		})
	}
}

func TestGoSDKs(t *testing.T) {
	t.Parallel()
	for _, sdk := range []string{"openai", "anthropic"} {
		t.Run(sdk, func(t *testing.T) {
			t.Parallel()
			checkAgent(t, goagent(t), sdk)
		})
	}
}
