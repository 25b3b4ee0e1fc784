package e2e

import (
	"bytes"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// supportModel stands in for the model of examples/typescript.
func supportModel(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // the script refuses one that is cut short
	r.Body = io.NopCloser(bytes.NewReader(body))
	number, reply := 1041, "Your kettle is at the depot."
	if bytes.Contains(body, []byte("order 9999")) {
		number, reply = 9999, "We have no order 9999; could you check the number?"
	}
	script(func(results []string) turn {
		switch {
		case bytes.Contains(body, []byte("yes or no")):
			return turn{text: "yes"}
		case len(results) == 0:
			return turn{calls: []toolCall{{"findOrder", object{"number": number}}}}
		case strings.Contains(results[0], "depot") || strings.Contains(results[0], "no order"):
			return turn{text: reply}
		}
		return turn{text: "The tool has failed: " + results[0]}
	}).ServeHTTP(w, r)
}

func TestTypeScriptExample(t *testing.T) {
	withRelease(t, func() {
		p := newNPMProject(t, tool(t, "node"), "../../examples/typescript")
		p.run(0, nil, "npm", "test").says(`retake: \d+ hits, 0 misses`)
	})
}

func TestVercelAgentWithSQLite(t *testing.T) {
	withRelease(t, func() {
		p := newNPMProject(t, nodeWhere(t, "major >= 24"), "../../examples/typescript")
		p.remove("cassettes")
		p.run(0, nil, "node", "-e", `new (require("node:sqlite").DatabaseSync)("shop.db").exec(fs.readFileSync("shop.sql", "utf8"))`)
		u := serve(t, http.HandlerFunc(supportModel), "api.openai.com")
		tests := []string{"--", "node", vitestScript, "run"}
		p.run(0, u.env(), slices.Concat([]string{npmRetake, "record"}, u.flags(), tests)...)
		u.Close()
		p.remove("shop.db")
		replay := func(code int, flags ...string) result {
			t.Helper()
			return p.run(code, nil, slices.Concat([]string{npmRetake, "replay"}, flags, tests)...)
		}
		replay(0, "--fail-unused", "--all")
		replay(0, "--fault", "draft.1=429")
		replay(1, "--step-output", "triage=false").says(`A person will reply soon`)

		source := p.files(".")["support.ts"]
		p.write("support.ts", strings.Replace(source, "in one sentence", "in two sentences", 1))
		replay(5).says(`recorded: .*in one sentence.*\n +now: .*in two sentences`)
		p.write("support.ts", strings.Replace(source, "execute: findOrder", "execute: () => findOrder({ number: 7 })", 1))
		replay(5).says(`findOrder(.*\n)+ +recorded: 1041\n +now: +7`)
		p.write("support.ts", source)
		p.remove("cassettes/*late*/findOrder.1.json")
		replay(5).says(`no fixture .*findOrder.1.json`)
	})
}

func TestNodeTools(t *testing.T) {
	withRelease(t, func() {
		p := newNPMProject(t, tool(t, "node"), "runners/calls")
		p.run(0, nil, "node", "calls.mjs").prints(`no kettle`)
		live := p.run(0, nil, npmRetake, "record", "node", "calls.mjs")
		p.run(0, nil, npmRetake, "replay", "--fail-unused", "node", "calls.mjs", "backwards").same(live)
		p.run(5, []string{"ITEM=teapot"}, npmRetake, "replay", "node", "calls.mjs").says(`recorded: "kettle"\n +now: +"teapot"`)
		p.run(1, nil, npmRetake, "record", "node", "calls.mjs", "unstorable").says(`result\.close is a function`)
	})
}

func TestNodePackageFromCheckout(t *testing.T) {
	t.Parallel()
	p := &npmProject{project: &project{t: t, dir: t.TempDir(), binary: tool(t, "env")}, path: t.TempDir()}
	link(t, tool(t, "node"), filepath.Join(p.path, "node"))
	link(t, retakeBinary(t), filepath.Join(p.path, "retake"))
	link(t, abs(t, "../sdk/node"), filepath.Join(p.dir, "node_modules/@retake/retake"))
	p.write("retake.yaml", "cassettes: cassettes\n")
	p.write("draw.test.js", `const { tool } = require("@retake/retake");
		require("node:test")("draw", () => console.log(tool("draw", () => process.env.CARD)()));`)
	p.run(0, []string{"RETAKE_MODE=record", "CARD=queen"}, "node", "--test")
	p.run(0, nil, "node", "--test").prints(`queen`)
}
