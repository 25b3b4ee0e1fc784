// Bench times retake beside its rivals and the floor, all in one run, and prints
// Markdown tables. Run it from the repository's root:
//
//	go run ./bench [-runs N] [-only rivals|workflows|pytest|growth|limits|sessions]
//
// It installs aimock and nika with npm, and also times mitmdump if that is on
// PATH. A rival that cannot be had is left out. All traffic stays on loopback.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
)

func main() {
	log.SetFlags(0)
	// The other parts of a job run as processes of their own, as a user's would.
	roles := map[string]func([]string){"upstream": upstream, "client": client, "talker": talker}
	if len(os.Args) > 1 && roles[os.Args[1]] != nil {
		roles[os.Args[1]](os.Args[2:])
		return
	}
	runs := flag.Int("runs", 5, "how often each job is timed; the median is shown")
	only := flag.String("only", "rivals workflows pytest growth limits sessions", "the tables to print")
	flag.Parse()

	b := &bench{runs: *runs, dir: must(os.MkdirTemp("", "retake-bench-")), self: must(os.Executable())}
	defer func() { check(os.RemoveAll(b.dir)) }()
	b.retake = b.build("./cmd/retake")
	defer b.startUpstream()()

	fmt.Printf("%s/%s, %d cores, %s; the median of %d runs\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version(), b.runs)
	for _, table := range []struct {
		name  string
		print func()
	}{{"rivals", b.rivals}, {"workflows", b.workflows}, {"pytest", b.pytest}, {"growth", b.growth}, {"limits", b.limits}, {"sessions", b.sessions}} {
		if strings.Contains(*only, table.name) {
			table.print()
		}
	}
}

// A bench holds what the jobs share.
type bench struct {
	runs         int
	dir          string // scratch
	self, retake string // programs
	upstream     string // its URL
}

// build builds a program of this repository, and returns its path.
func (b *bench) build(pkg string) string {
	program := filepath.Join(b.dir, filepath.Base(pkg))
	cmd := exec.Command("go", "build", "-o", program, pkg)
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	check(cmd.Run())
	return program
}

// A cost is what one run of a job took.
type cost struct {
	time time.Duration
	peak int // the most memory, in bytes
}

func (c cost) String() string {
	if c.time == 0 {
		return "–"
	}
	return fmt.Sprintf("%.1f ms", c.time.Seconds()*1000)
}

// over says how many times as long c took as other.
func (c cost) over(other cost) string {
	if c.time == 0 || other.time == 0 {
		return "–"
	}
	return fmt.Sprintf("%.1f×", float64(c.time)/float64(other.time))
}

func (c cost) memory() string { return fmt.Sprintf("%d MB", c.peak/1e6) }

// compare times jobs in turn, so that a busy moment costs them all alike, and
// returns the median of each. A nil job costs nothing.
func (b *bench) compare(runs int, jobs ...func() cost) []cost {
	all := make([][]cost, len(jobs))
	for range runs {
		for i, job := range jobs {
			if job != nil {
				all[i] = append(all[i], job())
			}
		}
	}
	medians := make([]cost, len(jobs))
	for i, costs := range all {
		slices.SortFunc(costs, func(a, b cost) int { return cmp.Compare(a.time, b.time) })
		if costs != nil {
			medians[i] = costs[len(costs)/2]
		}
	}
	return medians
}

// command returns a command whose environment holds no keys and no proxy.
func command(dir string, env []string, words ...string) *exec.Cmd {
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir, cmd.Env = dir, append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "NIKA_KEYCHAIN=off"}, env...)
	return cmd
}

// run runs a command that must end with the exit code want.
func run(cmd *exec.Cmd, want int) cost {
	output := must(os.CreateTemp("", "retake-bench-output-"))
	defer func() { check(output.Close(), os.Remove(output.Name())) }()
	cmd.Stderr = output
	if cmd.Stdout == nil {
		cmd.Stdout = output
	}
	start := time.Now()
	err := cmd.Run()
	took := time.Since(start)
	if cmd.ProcessState.ExitCode() != want {
		log.Panicf("%v: %v\n%.2000s", cmd.Args, err, must(os.ReadFile(output.Name())))
	}
	return cost{took, peakMemory(cmd.ProcessState)}
}

func (b *bench) folder() string { return must(os.MkdirTemp(b.dir, "job-")) }

func write(dir, name, text string) {
	check(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666))
}

func heading(title string, columns ...any) {
	fmt.Printf("\n### %s\n\n", title)
	row(columns...)
	fmt.Println(strings.Repeat("|---", len(columns)) + "|")
}

func row(cells ...any) {
	for _, cell := range cells {
		fmt.Print("| ", cell, " ")
	}
	fmt.Println("|")
}

// check panics on an error, so that what has been started is still put away.
func check(errs ...error) {
	for _, err := range errs {
		if err != nil {
			log.Panic(err)
		}
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
