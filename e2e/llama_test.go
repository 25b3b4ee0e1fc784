package e2e

import "testing"

const llamaKey = planted + "-llama-0123456789"

// startLlama starts llama.cpp's server on a model with random weights, which answers
// differently each time. It returns the variables of a user of that server.
func startLlama(t *testing.T) (env []string, stop func()) {
	t.Helper()
	address, stop := startServer(t, `server is listening on http://(127\.0\.0\.1:\d+)`,
		tool(t, "llama-server"), "-m", shared(t, "tiny.gguf"), "--host", "127.0.0.1", "--port", "0",
		"-t", "1", "-c", "8192", "-np", "2", "--offline", "--no-webui", "--api-key", llamaKey)
	return []string{"OPENAI_BASE_URL=http://" + address + "/v1", "OPENAI_API_KEY=" + llamaKey}, stop
}

func TestOpenAISDKWithLlama(t *testing.T) {
	t.Parallel()
	client := []string{tool(t, "node"), nodeFile(t, "llama.mjs")}
	env, stop := startLlama(t)
	p := newProject(t)
	live := p.retake(0, env, append([]string{"record"}, client...)...).prints(`^plain: ".+"\n(stream: ".+"\n){10}tool: weather .*\nafter: ".*"\n$`)
	p.holdsNoKey()
	stop()
	p.replay(0, append([]string{"--fail-unused"}, client...)...).same(live)
}
