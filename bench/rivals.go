package main

import (
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// install installs an npm package into the user's cache, and returns the path of
// one of its files, or "" if it cannot be had.
func install(name, version, file string) string {
	dir := filepath.Join(must(os.UserCacheDir()), "retake-bench", filepath.Base(name)+"-"+version)
	path := filepath.Join(dir, "node_modules", name, file)
	if _, err := os.Stat(path); err == nil {
		return path
	}
	if out, err := exec.Command("npm", "install", "--ignore-scripts", "--prefix", dir, name+"@"+version).CombinedOutput(); err != nil {
		log.Printf("leaving out %s: %v %.200s", name, err, out)
		return ""
	}
	return path
}

// A rival returns the command that starts a proxy on a port, to record or to replay.
type rival func(port string, recording bool) []string

func (b *bench) aimock() rival {
	cli := install("@copilotkit/aimock", "1.44.0", "dist/cli.js")
	if cli == "" {
		return nil
	}
	return func(port string, recording bool) []string {
		words := []string{"node", cli, "-h", "127.0.0.1", "-p", port, "--log-level", "silent"}
		if recording {
			return append(words, "-f", ".", "--record", "--provider-openai", b.upstream)
		}
		return append(words, "-f", "recorded", "--strict", "--replay-speed", "Infinity")
	}
}

func (b *bench) mitmproxy() rival {
	if _, err := exec.LookPath("mitmdump"); err != nil {
		return nil
	}
	return func(port string, recording bool) []string {
		words := []string{"mitmdump", "-q", "--listen-host", "127.0.0.1", "-p", port, "--mode", "reverse:" + b.upstream, "--set", "connection_strategy=lazy"}
		if recording {
			return append(words, "-w", "flows")
		}
		return append(words, "-S", "flows", "--set", "server_replay_extra=404", "--set", "server_replay_reuse=true")
	}
}

// behind runs the client against a rival, from the rival's start to its end.
func (b *bench) behind(r rival, dir string, recording bool, load []string) cost {
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	check(free.Close())
	_, port, _ := net.SplitHostPort(free.Addr().String())
	start := time.Now()
	proxy := command(dir, nil, r(port, recording)...)
	check(proxy.Start())
	stop := func() {
		_ = proxy.Process.Signal(syscall.SIGTERM) // it may have ended already
		_ = proxy.Wait()
	}
	defer stop()
	for !isListening(free.Addr().String()) {
		time.Sleep(2 * time.Millisecond)
		if time.Since(start) > 2*time.Minute {
			log.Panicf("%v never listened", proxy.Args)
		}
	}
	run(b.client(dir, "http://"+free.Addr().String(), load), 0)
	stop()
	return cost{time.Since(start), peakMemory(proxy.ProcessState)}
}

func isListening(address string) bool {
	conn, err := net.Dial("tcp", address)
	return err == nil && conn.Close() == nil
}

func (b *bench) client(dir, base string, load []string) *exec.Cmd {
	return command(dir, []string{"OPENAI_BASE_URL=" + base + "/v1"}, slices.Concat([]string{b.self, "client"}, load)...)
}

// wrapped returns the client behind retake, whose words come before "--".
func (b *bench) wrapped(dir, words string, load []string) *exec.Cmd {
	var env []string
	if strings.HasPrefix(words, "record") {
		env = []string{"OPENAI_BASE_URL=" + b.upstream + "/v1"}
	}
	return command(dir, env, slices.Concat([]string{b.retake}, strings.Fields(words), []string{"--", b.self, "client"}, load)...)
}

func requests(n int, more ...string) []string {
	return append([]string{"-n", strconv.Itoa(n)}, more...)
}

// rivals times the whole job: start, answer each request once, stop.
func (b *bench) rivals() {
	aimock, mitmproxy := b.aimock(), b.mitmproxy()
	agents, longAgent := requests(1000, "-stream", "-turns", "50"), requests(300, "-stream", "-turns", "300")
	heading("Start, answer each request once, stop", "job", "floor", "retake", "aimock", "mitmproxy", "aimock ÷ retake", "retake ÷ floor", "retake's memory")
	for _, job := range []struct {
		name      string
		recording bool
		load      []string
		runs      int // more for the short jobs, whose times vary most
	}{
		{"replay 10 JSON", false, requests(10), 10 * b.runs},
		{"replay 1,000 JSON", false, requests(1000), 3 * b.runs},
		{"replay 10,000 JSON", false, requests(10_000), b.runs},
		{"replay 1,000 streams", false, requests(1000, "-stream"), 3 * b.runs},
		{"replay 20 agents of 50 turns", false, agents, b.runs},
		{"replay one agent of 300 turns", false, longAgent, b.runs},
		{"record 1,000 JSON", true, requests(1000), b.runs},
		{"record 1,000 streams", true, requests(1000, "-stream"), b.runs},
		{"record 20 agents of 50 turns", true, agents, b.runs},
		{"record one agent of 300 turns", true, longAgent, b.runs},
	} {
		// timed records once, and then either replays that or records afresh.
		timed := func(do func(dir string, recording bool) cost) func() cost {
			dir := b.folder()
			do(dir, true)
			return func() cost {
				if job.recording {
					dir = b.folder()
				}
				return do(dir, job.recording)
			}
		}
		jobs := []func() cost{
			func() cost { return run(b.client(b.dir, b.upstream, job.load), 0) },
			timed(func(dir string, recording bool) cost {
				return run(b.wrapped(dir, map[bool]string{true: "record", false: "replay"}[recording], job.load), 0)
			}), nil, nil,
		}
		for i, r := range []rival{aimock, mitmproxy} {
			if r != nil {
				jobs[2+i] = timed(func(dir string, recording bool) cost { return b.behind(r, dir, recording, job.load) })
			}
		}
		c := b.compare(job.runs, jobs...)
		row(job.name, c[0], c[1], c[2], c[3], c[2].over(c[1]), c[1].over(c[0]), c[1].memory())
	}
	b.withinOneProcess()
}

// withinOneProcess times the costs that a whole job hides.
func (b *bench) withinOneProcess() {
	heading("Within one process", "job", "retake", "against")
	load := requests(300, "-stream", "-latency")
	c := b.compare(b.runs,
		func() cost { return reported(b.client(b.dir, b.upstream, load)) },
		func() cost { return reported(b.wrapped(b.folder(), "record", load)) })
	row("delay added to a stream's first byte while recording", fmt.Sprintf("%.2f ms", (c[1].time-c[0].time).Seconds()*1000), "the upstream called directly")
	guarded := b.folder()
	run(b.wrapped(guarded, "record", requests(1000)), 0)
	c = b.compare(10*b.runs,
		func() cost { return run(b.wrapped(guarded, "replay", requests(1000)), 0) },
		func() cost { return run(b.wrapped(guarded, "replay --no-guard", requests(1000)), 0) })
	row("replay 1,000 JSON under the guard", c[0], fmt.Sprintf("with `--no-guard`: %v (%+.1f%%)", c[1], 100*(c[0].time.Seconds()/c[1].time.Seconds()-1)))
	dir, library := b.folder(), b.build("./bench/library")
	inLibrary := func(kind string) func() cost {
		return func() cost { return reported(command(dir, nil, library, kind, b.upstream+"/v1")) }
	}
	b.compare(1, inLibrary("record"), inLibrary("go-vcr"))
	c = b.compare(b.runs, inLibrary("replay"), inLibrary("go-vcr"))
	row("Go library: open 1,000 recordings and replay each once", c[0], fmt.Sprintf("go-vcr v2 with a body matcher: %v (%s)", c[1], c[1].over(c[0])))
}

// reported runs a command that times itself.
func reported(cmd *exec.Cmd) cost {
	var out strings.Builder
	cmd.Stdout = &out
	c := run(cmd, 0)
	c.time = must(time.ParseDuration(out.String()))
	return c
}
