package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// checkInterchange demands that what either of two builds of an agent records, the
// other replays with another key.
func checkInterchange(t *testing.T, one, other []string) {
	t.Helper()
	for name, pair := range map[string][2][]string{"there": {one, other}, "back": {other, one}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, u, args := newProject(t), serve(t, models()), []string{"openai", "hello"}
			live := p.record(u, slices.Concat(pair[0], args)...).
				prints(`^plain: ` + answer + `\nstream: ` + answer + `\ntool: ` + answer + `\n$`)
			u.Close()
			env := []string{"OPENAI_API_KEY=sk-another-9f8e7d6c5b4a3210"}
			p.retake(0, env, slices.Concat([]string{"replay", "--fail-unused"}, pair[1], args)...).same(live)
		})
	}
}

func TestAnotherNodeAndSDKVersion(t *testing.T) {
	t.Parallel()
	// testdata/node has openai 6. A copy of its agent finds openai 7, in testdata/agents.
	agent, upgraded := nodeFile(t, "agent.mjs"), newProject(t)
	source, err := os.ReadFile(agent)
	if err != nil {
		t.Fatal(err)
	}
	upgraded.write("agent.mjs", string(source))
	link(t, npmFile(t, "agents", "node_modules"), filepath.Join(upgraded.dir, "node_modules"))
	checkInterchange(t,
		[]string{nodeWhere(t, "major < 24"), agent},
		[]string{nodeWhere(t, "major >= 24"), filepath.Join(upgraded.dir, "agent.mjs")})
}

func TestAnotherPythonAndSDKVersion(t *testing.T) {
	t.Parallel()
	all, agent := pythons(t, "openai"), abs(t, "testdata", "agent.py")
	if len(all) < 2 {
		absent(t, "a second Python with openai")
	}
	checkInterchange(t, []string{all[0], agent}, []string{all[1], agent})
}
