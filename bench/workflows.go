package main

import (
	"fmt"
	"runtime"
	"strconv"
	"strings"
)

// The same two workflows in retake's dialect and in nika's.
const (
	verdictSchema = "{ type: object, required: [team, urgent], properties: { team: { type: string }, urgent: { type: boolean } } }"
	classify      = `infer: { prompt: "Sort ticket %s", max_tokens: 300, schema: ` + verdictSchema + ` }`
	retakeFile    = "retake: v1\nworkflow: %s\nmodel: mock/echo\ntasks:\n  - id: sort\n    %s\n    " + classify + "\noutputs: { verdict: \"${{ tasks.sort.output }}\" }\n"
	nikaFile      = "nika: %s\nmodel: mock/echo\ntasks:\n  sort:\n    %s\n    " + classify + "\noutputs: { verdict: \"${{ tasks.sort.output }}\" }\n"
)

// writeWorkflows writes n workflows, with a for_each if items is not 0, in both dialects.
func writeWorkflows(dir string, n, items int) (nikaFiles []string) {
	for i := range n {
		name, each, nikaEach, subject := fmt.Sprint("flow", i), "", "", strconv.Itoa(i)
		if items > 0 {
			list := "[" + strings.Repeat("7, ", items-1) + "7]"
			each, nikaEach, subject = "for_each: "+list, "for_each: { items: "+list+" }", "${{ item }}"
		}
		write(dir, name+".retake.yaml", fmt.Sprintf(retakeFile, name, each, subject))
		write(dir, name+".nika", fmt.Sprintf(nikaFile, name, nikaEach, subject))
		nikaFiles = append(nikaFiles, name+".nika")
	}
	return nikaFiles
}

// workflows times golden tests beside nika, which takes a process for each file.
func (b *bench) workflows() {
	nika := install("@supernovae-st/nika-"+runtime.GOOS+"-"+strings.Replace(runtime.GOARCH, "amd64", "x64", 1), "0.120.3", "bin/nika")
	heading("Test workflows against their goldens", "job", "retake", "nika", "nika ÷ retake")
	for _, job := range []struct {
		name               string
		files, items, runs int
	}{{"one small workflow", 1, 0, 20 * b.runs}, {"200 small workflows", 200, 0, b.runs}, {"a for_each of 1,000 items", 1, 1000, 4 * b.runs}} {
		dir := b.folder()
		files := writeWorkflows(dir, job.files, job.items)
		inNika := func(flags ...string) (total cost) {
			for _, file := range files {
				total.time += run(command(dir, nil, append([]string{nika, "test", file}, flags...)...), 0).time
			}
			return total
		}
		run(command(dir, nil, b.retake, "test", "--update"), 0)
		jobs := []func() cost{func() cost { return run(command(dir, nil, b.retake, "test"), 0) }, nil}
		if nika != "" {
			inNika("--update")
			jobs[1] = func() cost { return inNika() }
		}
		c := b.compare(job.runs, jobs...)
		row(job.name, c[0], c[1], c[1].over(c[0]))
	}
}
