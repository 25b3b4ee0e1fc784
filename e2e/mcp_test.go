package e2e

import (
	"maps"
	"path/filepath"
	"slices"
	"testing"
)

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

// refunds is what mcp-user.mjs prints of its two calls with a question.
const refunds = `log: asking\nsure\? yes\nlog: got yes\nrefund: yes\nsure\? yes\nlog: got yes\nrefund: yes\n$`

func TestMCPOverStdio(t *testing.T) {
	t.Parallel()
	p, node := newProject(t), tool(t, "node")
	program := filepath.Join(p.dir, "server.mjs")
	p.write("server.mjs", "import "+marshal(nodeFile(t, "mcp-desk.mjs")))
	user := func(answer string) []string {
		return []string{
			node, nodeFile(t, "mcp-user.mjs"), answer,
			marshal([]string{p.binary, "mcp", "--", node, program, "north"}),
			marshal([]string{p.binary, "mcp", "--name", "south", "--", node, program, "south"}),
		}
	}
	live := p.retake(0, nil, append([]string{"record"}, user("yes")...)...).prints(`^north \S+\nsouth \S+\n` + refunds)
	p.remove("server.mjs")
	p.replay(0, append([]string{"--fail-unused", "--all"}, user("yes")...)...).same(live)
	p.retake(0, nil, "show", "cassettes").prints(`(?s)client calls refund.*elicitation/create.*refund returns.*refund: yes`)
	p.replay(5, user("no")...).prints(`log: asking\nsure\? no\ncaught: .*retake: `).says(`recorded: "yes"\n +now: +"no"`)
}

func TestMCPOverHTTPKeepsTheServersQuestionsInPlace(t *testing.T) {
	t.Parallel()
	node := tool(t, "node")
	for _, endpoint := range []string{"mcp", "sse"} {
		t.Run(endpoint, func(t *testing.T) {
			t.Parallel()
			address, stop := startServer(t, `^(127\.0\.0\.1:\d+)$`, node, nodeFile(t, "mcp-desk.mjs"), "north", "http")
			p, record := newProject(t), []string{"record", "--resolve", "tools.shop.test=" + address}
			user := func(answer string) []string {
				return []string{node, nodeFile(t, "mcp-user.mjs"), answer, "http://tools.shop.test/" + endpoint}
			}
			live := p.retake(0, nil, slices.Concat(record, user("yes"))...).prints(`^north \S+\n` + refunds)

			before := p.files("cassettes")
			p.retake(5, nil, slices.Concat(record, []string{"--missing"}, user("no"))...).says(`nothing was sent to it`)
			if after := p.files("cassettes"); !maps.Equal(after, before) {
				t.Errorf("the recordings have changed from %v to %v", before, after)
			}
			// A new test begins its session as an old one did, and still gets one of its own.
			scoped := newProject(t)
			scoped.retake(0, nil, slices.Concat(record, []string{"--scope", "old"}, user("yes"))...)
			scoped.retake(0, nil, slices.Concat(record, []string{"--scope", "new", "--missing"}, user("no"))...).prints(`refund: no\n$`)

			stop()
			p.replay(0, append([]string{"--fail-unused", "--all"}, user("yes")...)...).same(live)
			p.replay(5, user("no")...).prints(`log: asking\nsure\? no\ncaught: .*retake: `).says(`recorded: "yes"\n +now: +"no"`)
		})
	}
}
