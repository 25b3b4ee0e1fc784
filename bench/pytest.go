package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// pytest times the Python package: a suite beside the same one under vcrpy, and a single call.
// It needs an environment on PATH such as this one, without aiohttp, which vcrpy 8 cannot patch:
//
//	micromamba create -n bench -c conda-forge python=3.13 pytest=9 openai=2 vcrpy=8
func (b *bench) pytest() {
	python, err := exec.LookPath("python3")
	if err == nil {
		err = exec.Command(python, "-c", "import openai, pytest, vcr").Run()
	}
	if err != nil {
		log.Printf("leaving out pytest, which needs a python3 with openai, pytest and vcrpy: %v", err)
		return
	}
	b.pytestSuites(python)
	b.pythonCalls(python)
}

// pythonProject returns a folder that holds bench/pytest, and the variables to run it with.
func (b *bench) pythonProject() (dir string, env []string) {
	dir = b.folder()
	check(os.CopyFS(dir, os.DirFS("bench/pytest")))
	write(dir, "retake.yaml", "cassettes: cassettes")
	return dir, []string{
		"PATH=" + filepath.Dir(b.retake), "PYTHONPATH=" + must(filepath.Abs("sdk/python")),
		"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1", "OPENAI_BASE_URL=" + b.upstream + "/v1",
	}
}

func (b *bench) pytestSuites(python string) {
	heading("Replay 300 pytest tests", "each test makes", "floor", "retake", "vcrpy", "retake ÷ vcrpy", "retake ÷ floor")
	for _, job := range []struct {
		name string
		env  []string
	}{
		{"1 call", []string{"TURNS=1"}},
		{"5 calls", []string{"TURNS=5"}},
		{"3 calls, the last a stream", []string{"TURNS=3", "STREAM=1"}},
	} {
		dir, env := b.pythonProject()
		suite := func(flags ...string) func() cost {
			words := append([]string{python, "-m", "pytest", "-q", "-pno:cacheprovider"}, flags...)
			return func() cost { return run(command(dir, slices.Concat(env, job.env), words...), 0) }
		}
		b.compare(1, suite("-pretake", "--retake=record"), suite("-pwith_vcrpy"))
		c := b.compare(b.runs, suite(), suite("-pretake"), suite("-pwith_vcrpy"))
		row(job.name, c[0], c[1], c[2], fmt.Sprintf("%.2f", c[1].time.Seconds()/c[2].time.Seconds()), c[1].over(c[0]))
	}
}

func (b *bench) pythonCalls(python string) {
	heading("One call in Python", "of", "recording", "replaying")
	for _, kind := range []string{"step", "tool"} {
		dir, env := b.pythonProject()
		under := func(verb string) func() cost {
			return func() cost { return reported(command(dir, env, b.retake, verb, "--", python, "calls.py", kind)) }
		}
		c := b.compare(b.runs, under("record"), under("replay"))
		row("a "+kind, fmt.Sprintf("%.2f ms", c[0].time.Seconds()*1000), fmt.Sprintf("%.2f ms", c[1].time.Seconds()*1000))
	}
}
