package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/retake/retake/bench/internal/chat"
)

// A feature readies an input of size n in dir, and returns the command to time.
type feature struct {
	name  string
	n     int
	exit  int
	ready func(dir string, n int) func() *exec.Cmd
}

// growth times each feature on an input and on ten times as much.
func (b *bench) growth() {
	heading("Ten times the input", "job", "N", "time", "at 10 N", "growth", "memory", "at 10 N")
	for _, f := range append(b.proxyFeatures(), b.otherFeatures()...) {
		var jobs []func() cost
		dirs := []string{b.folder(), b.folder()}
		for i, n := range []int{f.n, 10 * f.n} {
			cmd := f.ready(dirs[i], n)
			jobs = append(jobs, func() cost { return run(cmd(), f.exit) })
		}
		c := b.compare(min(b.runs, 3), jobs...)
		row(f.name, f.n, c[0], c[1], c[1].over(c[0]), c[0].memory(), c[1].memory())
		check(os.RemoveAll(dirs[0]), os.RemoveAll(dirs[1]))
	}
}

func (b *bench) proxyFeatures() []feature {
	replaying := func(dir string, load []string) func() *exec.Cmd {
		return func() *exec.Cmd { return b.wrapped(dir, "replay", load) }
	}
	recorded := func(dir string, load []string) func() *exec.Cmd {
		run(b.wrapped(dir, "record", load), 0)
		return replaying(dir, load)
	}
	// eachCassette records n requests, and then changes each file.
	eachCassette := func(dir string, n int, change func(file string)) {
		recorded(dir, requests(n))
		for _, file := range must(filepath.Glob(filepath.Join(dir, "cassettes", "*.yaml"))) {
			change(file)
		}
	}
	return []feature{
		{"replay N through CONNECT", 1000, 0, func(dir string, n int) func() *exec.Cmd {
			eachCassette(dir, n, func(file string) { // as if recorded over HTTPS
				write("", file, strings.Replace(string(must(os.ReadFile(file))), "http://openai-base-url.route", "https://api.example.test", 1))
			})
			check(os.Rename(filepath.Join(dir, "cassettes"), filepath.Join(dir, "edited")))
			run(command(dir, nil, b.retake, "import", "edited"), 0)
			return replaying(dir, requests(n, "-base", "https://api.example.test/v1"))
		}},
		{"replay N with match rules", 1000, 0, func(dir string, n int) func() *exec.Cmd {
			write(dir, "retake.yaml", "match: { ignore: [$.metadata], mask: [uuid, timestamp, tmpdir] }")
			return recorded(dir, requests(n))
		}},
		{"replay N renamed files", 1000, 0, func(dir string, n int) func() *exec.Cmd {
			eachCassette(dir, n, func(file string) { check(os.Rename(file, strings.TrimSuffix(file, ".yaml")+"-old.yaml")) })
			return replaying(dir, requests(n))
		}},
		{"replay N requests of 2 MB", 16, 0, func(dir string, n int) func() *exec.Cmd { return recorded(dir, requests(n, "-words", "400000")) }},
		{"N misses among 10 N recordings", 100, 5, func(dir string, n int) func() *exec.Cmd {
			recorded(dir, requests(10*n))
			return replaying(dir, requests(n, "-first", "1000000", "-misses"))
		}},
	}
}

func (b *bench) otherFeatures() []feature {
	retake := func(dir, words string) func() *exec.Cmd {
		return func() *exec.Cmd {
			return command(dir, []string{"OPENAI_BASE_URL=" + b.upstream + "/v1"}, append([]string{b.retake}, strings.Fields(words)...)...)
		}
	}
	// onTasks readies a workflow of n tasks, in chains of ten.
	onTasks := func(verb, setUp, words string) func(string, int) func() *exec.Cmd {
		return func(dir string, n int) func() *exec.Cmd {
			var text strings.Builder
			text.WriteString("retake: v1\nworkflow: big\nmodel: openai/m\ntasks:\n")
			for i := range n {
				before := "the start"
				if i%10 > 0 {
					before = fmt.Sprintf("${{ tasks.step%d.status }}", i-1)
				}
				fmt.Fprintf(&text, "  - { id: step%d, %s }\n", i, fmt.Sprintf(verb, chat.Label(i)+" after "+before))
			}
			write(dir, "big.retake.yaml", text.String())
			if setUp != "" {
				run(retake(dir, setUp)(), 0)
			}
			return retake(dir, words)
		}
	}
	onWorkflows := func(words string) func(string, int) func() *exec.Cmd {
		return func(dir string, n int) func() *exec.Cmd {
			writeWorkflows(dir, n, 0)
			run(retake(dir, "test --update")(), 0)
			return retake(dir, words)
		}
	}
	onCassettes := func(words string) func(string, int) func() *exec.Cmd {
		return func(dir string, n int) func() *exec.Cmd {
			run(b.wrapped(dir, "record", requests(n)), 0)
			if strings.Contains(words, "other") {
				run(b.wrapped(dir, "record --cassettes other", requests(n, "-first", "5")), 0)
			}
			if strings.Contains(words, "import") {
				run(retake(dir, "export cassettes --har all.har")(), 0)
			}
			return func() *exec.Cmd {
				check(os.RemoveAll(filepath.Join(dir, "imported")))
				return retake(dir, words)()
			}
		}
	}
	return []feature{
		{"run --fixtures, N steps", 1000, 0, onTasks("infer: { prompt: %q }", "run big --agents live --record fx", "run big --fixtures fx")},
		{"run, N exec steps", 100, 0, onTasks("exec: { command: [echo, %q] }", "", "run big")},
		{"test, N workflows", 200, 0, onWorkflows("test")},
		{"check, N workflows", 200, 0, onWorkflows("check")},
		{"import, N exchanges", 1000, 0, onCassettes("import all.har --cassettes imported")},
		{"export, N exchanges", 1000, 0, onCassettes("export cassettes --har all.har")},
		{"scan, N exchanges", 1000, 0, onCassettes("scan cassettes")},
		{"show, N exchanges", 1000, 0, onCassettes("show cassettes")},
		{"diff, N exchanges", 1000, 1, onCassettes("diff cassettes other")},
		{"view, N exchanges", 1000, 0, onCassettes("view cassettes --out page.html")},
	}
}
