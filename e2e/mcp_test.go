package e2e

import "testing"

func TestMCPToolCall(t *testing.T) {
	t.Parallel()
	client := nodeFile(t, "mcp-client.mjs")
	eachNode(t, func(t *testing.T, node string) {
		t.Helper()
		address, stop := startServer(t, `^(127\.0\.0\.1:\d+)$`, node, nodeFile(t, "mcp-server.mjs"))
		p := newProject(t)
		live := p.retake(0, nil, "record", "--resolve", "tools.shop.test="+address, node, client).prints(`^progress 50\nrefund \S{36}\n$`)
		stop()
		p.replay(0, "--fail-unused", node, client).same(live)

		// After three more pings the call has another id and progress token. A reply
		// with the recorded ones would never be taken for its answer.
		p.replay(0, "--repeat", node, client, "3").same(live)
	})
}
