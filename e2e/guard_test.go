package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const (
	shop   = "https://api.shop.test"
	ticket = `\w{26}\n`
)

func TestClientsThatSkipTheProxy(t *testing.T) {
	t.Parallel()
	const aiohttp = `
import aiohttp, asyncio, sys
async def main():
    async with aiohttp.ClientSession() as s, s.get(sys.argv[1]) as r: print(await r.text())
asyncio.run(main())`
	const fetch = `console.log(await (await fetch("` + shop + `/a")).text())`
	clients := map[string][]string{
		"aiohttp":     {python(t, "aiohttp"), "-c", aiohttp, shop + "/a"},
		"undici":      {tool(t, "node"), abs(t, "testdata", "direct", "undici.mjs"), shop + "/a"},
		"go":          {directClient(t), shop + "/a"},
		"curl":        {tool(t, "curl"), "-sS", "--noproxy", "*", "-w", `\n`, shop + "/a"},
		"plain http":  {directClient(t), "http://api.shop.test/a"},
		"an address":  {directClient(t), "http://" + publicAddress + "/a"},
		"no variable": {tool(t, "env"), "-i", directClient(t), "http://api.shop.test/a"},
		"java":        {tool(t, "java"), "-Dhttp.nonProxyHosts=*.test", abs(t, "testdata", "direct", "Get.java"), shop + "/a"},
		"httplib2":    {python(t, "httplib2"), "-c", `import httplib2; print(httplib2.Http().request("` + shop + `/a")[1].decode())`},
		"ruby":        {tool(t, "ruby"), "-rnet/http", "-e", `puts Net::HTTP.get(URI("` + shop + `/a"))`},
		"ruby direct": {tool(t, "ruby"), "-rnet/http", "-e", `puts Net::HTTP.start("api.shop.test", 443, nil, use_ssl: true).get("/a").body`},
		"deno":        {tool(t, "env"), "DENO_DIR=.deno", "DENO_NO_UPDATE_CHECK=1", tool(t, "deno"), "eval", fetch},
		"bun":         {tool(t, "bun"), "-e", fetch},
	}
	isolated(t, func() {
		n := newInternet(t, tickets())
		for name, command := range clients {
			t.Run(name, func(t *testing.T) {
				eachUser(t, func(p *project) {
					n.roundTrip(p, command...).prints(`^` + ticket + `$`).says(`1 exchange`)
				})
			})
		}
	})
}

func TestRecordedHostsResolveWithNoNetwork(t *testing.T) {
	t.Parallel()
	script := []string{tool(t, "sh"), "-c", `"$0" $2/go && "$1" -sS --noproxy '*' $2/curl`, directClient(t), tool(t, "curl"), shop}
	isolated(t, func() {
		n, p := newInternet(t, tickets()), newProject(t)
		live := n.record(p, 0, script...)
		_ = n.names.Close()
		n.replay(p, 0, script...).same(live)
		n.replay(p, 5, directClient(t), "https://other.test/").says(`GET https://other.test/`)
	})
}

func TestOllamaOnItsOwnPort(t *testing.T) {
	t.Parallel()
	const script = `
import ollama, requests
print(requests.get("` + shop + `/a").text)
print(ollama.chat("m", [{"role": "user", "content": "hi"}]).message.content)`
	command := []string{python(t, "ollama", "requests"), "-c", script}
	isolated(t, func() {
		n := newInternet(t, tickets())
		ollama := n.listen(t, httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"message":{"role":"assistant","content":"reply %d"},"done":true}`, n.connections.Load())
		})), "127.0.0.1:11434")
		ollama.Start()
		eachUser(t, func(p *project) { n.roundTrip(p, command...).prints(`reply \d`).says(`2 exchanges`) })

		p := newProject(t)
		live := n.record(p, 0, command...)
		ollama.Close()
		n.replay(p, 0, command...).same(live)
	})
}

func TestNoReplayReachesTheUpstream(t *testing.T) {
	t.Parallel()
	const mcp = `require("node:child_process").spawnSync(process.execPath, ["-e", "fetch('https://crm.test/charge', {method: 'POST'}).catch(() => {})"], {env: {}})`
	escapes := map[string]struct{ script, report string }{
		"a grandchild":         {`sh -c 'sh -c "direct https://crm.test/a"'`, `(?s)GET https://crm.test/a.*direct`},
		"an empty environment": {`env -i "$(command -v direct)" https://crm.test/a`, `crm.test:443.*direct .*does not trust`},
		"a server on stdio":    {`node -e "$0"`, `crm.test:443.*node .*does not trust`},
		"a literal address":    {`direct http://` + publicAddress + `/a`, `(?s)GET http://` + publicAddress + `/a.*direct`},
		"another protocol":     {`echo PING | curl -s -m 1 telnet://crm.test:443`, `crm.test:443.*curl .*does not speak HTTP`},
		"a link in a reply":    {`direct "$link"`, `(?s)GET https://files.test/report.*direct`},
	}
	path := strings.TrimSuffix(directClient(t), "direct") + ":" + os.Getenv("PATH")
	command := func(script string) []string {
		return []string{tool(t, "sh"), "-c", `export PATH=` + path + `; link=$(curl -s ` + shop + `/link); ` + script + `; true`, mcp}
	}
	isolated(t, func() {
		n := newInternet(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "https://files.test/report") }))
		eachUser(t, func(p *project) {
			n.record(p, 0, command("true")...)
			for name, escape := range escapes {
				p.t.Log(name)
				n.replay(p, 5, command(escape.script)...).says(`(?s)` + escape.report).says(`1 hit, 1 miss`)
			}
		})
	})
}

func TestRecordNamesWhatItCouldNotRead(t *testing.T) {
	t.Parallel()
	isolated(t, func() {
		n := newInternet(t, tickets())
		pinned := []string{tool(t, "env"), "-i", tool(t, "curl"), "-sS", "--cacert", n.certFile, shop + "/a"}
		eachUser(t, func(p *project) {
			n.record(p, 1, pinned...).prints(`^\w{26}$`).says(`connection to api.shop.test:443 was not recorded: curl .*--pass api.shop.test`)
		})
	})
}

func TestCaptureALocalServer(t *testing.T) {
	t.Parallel()
	isolated(t, func() {
		n, p := newInternet(t, tickets()), newProject(t)
		n.listen(t, httptest.NewUnstartedServer(tickets()), "127.0.0.1:8000").Start()
		command := []string{directClient(t), "http://localhost:8000/a"}
		n.record(p, 0, command...).says(`nothing was recorded`).says(`local: .*127.0.0.1:8000.*--capture`)
		n.roundTrip(p, append([]string{"--capture", "localhost:8000"}, command...)...).prints(ticket)
		n.replay(p, 0, command...).says(`1 hit`) // the folder now knows the host
	})
}

func TestNoGuard(t *testing.T) {
	t.Parallel()
	isolated(t, func() {
		n, p := newInternet(t, tickets()), newProject(t)
		n.record(p, 0, "--no-guard", directClient(t), shop+"/a").prints(ticket).says(`nothing was recorded.*HTTPS_PROXY`)

		p.via = []string{forbid(t), "seccomp"}
		n.record(p, 0, tool(t, "curl"), "-sS", shop).says(`^retake: warning: .*kernel refused.*--no-guard.*\nretake: 1 exchange.*\n$`)
	})
}

func TestManyDirectConnectionsAtOnce(t *testing.T) {
	t.Parallel()
	command := []string{directClient(t)}
	for i := range 500 {
		command = append(command, fmt.Sprint(shop, "/", i))
	}
	racing := racingBinary(t)
	isolated(t, func() {
		n, p := newInternet(t, tickets()), newProject(t)
		p.binary = racing
		n.roundTrip(p, command...).prints(`^(` + ticket + `)+$`).says(`500 exchanges`)
	})
}

func TestCodeStepsAreGuarded(t *testing.T) {
	t.Parallel()
	isolated(t, func() {
		n, p := newInternet(t, tickets()), newProject(t)
		flow := func(path string) {
			p.write("flow.yaml", fmt.Sprintf("retake: v1\nworkflow: flow\ntasks:\n- {id: get, exec: {command: [%s, %s]}}\noutputs: {got: '${{ tasks.get.output }}'}\n", directClient(t), shop+path))
		}
		flow("/a")
		run := []string{"run", "flow.yaml"}
		got := p.retake(0, n.env(), slices.Concat(run, []string{"--agents", "live", "--record", "fx"})...).prints(`"got": "\w{26}`).stdout
		before := n.connections.Load()
		p.retake(0, n.env(), slices.Concat(run, []string{"--fixtures", "fx"})...).prints(regexp.MustCompile(`"got": "\w+"`).FindString(got))
		flow("/b")
		p.retake(5, n.env(), slices.Concat(run, []string{"--fixtures", "fx"})...)
		p.retake(5, n.env(), run...).says(`the run is offline`)
		if made := n.connections.Load() - before; made > 0 {
			t.Errorf("offline runs made %d live connections", made)
		}
	})
}
