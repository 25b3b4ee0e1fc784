package e2e

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// These tests are of what the guard must leave as it is.

func TestLocalDatabase(t *testing.T) {
	t.Parallel()
	isolated(t, func() {
		n := newInternet(t, tickets())
		addAddress(t, "10.1.2.3")
		startServer(t, `(Ready) to accept`, tool(t, "redis-server"), "--save", "", "--protected-mode", "no")
		const script = `"$0" -sS ` + shop + `/a >/dev/null; "$1" flushall; "$1" incr n; "$1" -h 10.1.2.3 incr n`
		eachUser(t, func(p *project) {
			n.roundTrip(p, tool(t, "sh"), "-c", script, tool(t, "curl"), tool(t, "redis-cli")).
				prints(`^OK\n1\n2\n$`).says(`local: 10.1.2.3:6379, 127.0.0.1:6379;`)
		})
	})
}

func TestDevServerAndChromium(t *testing.T) {
	t.Parallel()
	const script = `
const page = '<body><script>fetch("/api").then((r) => r.text()).then((t) => (document.body.textContent = "got " + t))</script>';
const server = require("node:http").createServer(async (request, reply) => {
  reply.setHeader("content-type", "text/html");
  reply.end(request.url === "/api" ? await (await fetch("` + shop + `/a")).text() : page);
}).listen(0, () => {
  const flags = ["--headless", "--no-sandbox", "--user-data-dir=" + require("node:os").tmpdir() + "/profile", "--virtual-time-budget=5000", "--dump-dom"];
  require("node:child_process").execFile(process.argv[1], [...flags, "http://localhost:" + server.address().port], (error, dom) => {
    console.log(error ?? dom);
    process.exit();
  });
});`
	isolated(t, func() {
		n, p := newInternet(t, tickets()), newProject(t)
		command := []string{tool(t, "env"), "PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), tool(t, "node"), "-e", script, tool(t, "chromium")}
		live := n.record(p, 0, command...).prints(`got \w{26}`)
		if replayed := n.replay(p, 0, command...); replayed.stdout != live.stdout || strings.Contains(replayed.stderr, "local:") {
			t.Errorf("live:\n%s\nreplay:\n%s\n%s", live.stdout, replayed.stdout, replayed.stderr)
		}
	})
}

func TestRetakeInsideRetake(t *testing.T) {
	t.Parallel()
	isolated(t, func() {
		n := newInternet(t, tickets())
		eachUser(t, func(p *project) {
			curl := []string{"--cassettes", "inner", tool(t, "curl"), "-sS", shop + "/a"}
			live := n.record(p, 0, curl...)
			n.record(p, 0, directClient(t), shop+"/outer")
			n.replay(p, 0, append([]string{"--allow-empty", p.binary, "replay"}, curl...)...).same(live)
			n.replay(p, 5, p.binary, "replay", "--cassettes", "inner", directClient(t), shop+"/b").says(`GET ` + shop + `/b`)
		})

		p := newProject(t)
		inner := func(mode string) []string {
			return []string{p.binary, mode, "--cassettes", "inner", directClient(t), shop + "/a"}
		}
		live := n.record(p, 0, inner("record")...).says(`1 exchange in inner`)
		if replayed := n.record(p, 0, inner("replay")...).says(`1 hit`); replayed.stdout != live.stdout {
			t.Errorf("the inner replay printed %q, want %q", replayed.stdout, live.stdout)
		}
	})
}

func TestCtrlC(t *testing.T) {
	t.Parallel()
	isolated(t, func() {
		n, p := newInternet(t, tickets()), newProject(t)
		cmd := exec.Command(p.binary, "record", tool(t, "sh"), "-c", `trap 'kill $!; "$0" $1/last; exit 7' INT; "$2" 60 & "$0" $1/first; wait`, directClient(t), shop, tool(t, "sleep"))
		cmd.Dir, cmd.Env, cmd.SysProcAttr = p.dir, n.env(), &syscall.SysProcAttr{Setpgid: true}
		out, err := cmd.StdoutPipe()
		if err != nil {
			t.Fatal(err)
		}
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		lines := bufio.NewScanner(out)
		lines.Scan()
		if err := syscall.Kill(-cmd.Process.Pid, syscall.SIGINT); err != nil {
			t.Fatal(err)
		}
		if lines.Scan(); len(lines.Text()) != 26 {
			t.Errorf("while it cleaned up, the program got %q", lines.Text())
		}
		if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 7 {
			t.Errorf("retake ended with %v, want the program's code, 7", err)
		}
	})
}

// A build server or a database that the program has started may outlive the run.
func TestDaemonOutlivesTheRun(t *testing.T) {
	t.Parallel()
	isolated(t, func() {
		newInternet(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "live") }))
		eachUser(t, func(p *project) {
			p.write("daemon.sh", `touch up; until [ -e go ]; do sleep 0.02; done; "$1" http://api.shop.test/ >partial; mv partial reply`)
			p.retake(0, []string{"PATH=" + os.Getenv("PATH")}, "record", "sh", "-c", `setsid --fork sh daemon.sh "$0" >/dev/null 2>&1; until [ -e up ]; do sleep 0.02; done`, directClient(t))
			p.write("go", "")
			var reply []byte
			for deadline := time.Now().Add(20 * time.Second); reply == nil && time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
				reply, _ = os.ReadFile(filepath.Join(p.dir, "reply")) // it is not there yet
			}
			if string(reply) != "live\n" {
				p.t.Errorf("the daemon got %q", reply)
			}
		})
	})
}
