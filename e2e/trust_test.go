package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
)

func TestPassIsATrueTunnel(t *testing.T) {
	t.Parallel()
	const grpc = `
import grpc, sys
channel = grpc.secure_channel("api.shop.test:443", grpc.ssl_channel_credentials(open(sys.argv[1], "rb").read()))
print(channel.unary_unary("/shop.Shop/Get")(b"", timeout=20).decode())`
	isolated(t, func() {
		n := newInternet(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/grpc")
			w.Header().Set("Trailer", "Grpc-Status")
			fmt.Fprint(w, "\x00\x00\x00\x00\x04live")
			_ = http.NewResponseController(w).Flush()
			w.Header().Set("Grpc-Status", "0")
		}))
		curl := []string{tool(t, "curl"), "-sS", "-o-", "--cacert", n.certFile, shop}
		eachUser(t, func(p *project) {
			n.record(p, 0, tool(t, "curl"), "-so", "/dev/null", "https://openai.models.test")
			for _, client := range [][]string{curl, slices.Concat(curl, []string{"--noproxy", "*"}), {python(t, "grpc"), "-c", grpc, n.certFile}} {
				for _, mode := range []string{"record", "replay"} {
					p.retake(0, nil, append([]string{mode, "--pass", "api.shop.test"}, client...)...).prints(`live`)
				}
			}
		})
	})
}

func TestNoProxyHosts(t *testing.T) {
	t.Parallel()
	isolated(t, func() {
		n, p := newInternet(t, tickets()), newProject(t)
		env := append(n.env(), "NO_PROXY=.shop.test")
		command := []string{tool(t, "curl"), "-sS", "https://openai.models.test/a", "--next", "-sS", "--cacert", n.certFile, shop}
		p.retake(0, env, append([]string{"record"}, command...)...).prints(`^\w{52}$`).says(`1 exchange`)
		before := n.connections.Load()
		p.retake(5, env, "replay", tool(t, "curl"), "-sS", shop).says(`GET ` + shop)
		if n.connections.Load() != before {
			t.Error("a replay reached a public host in NO_PROXY")
		}
	})
}

// The upstream's certificate stands for a company's CA, which also signs a server on localhost.
func TestTheUsersOwnCA(t *testing.T) {
	t.Parallel()
	isolated(t, func() {
		n := newInternet(t, tickets())
		local := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "local") }))
		local.TLS = n.TLS
		local.StartTLS()
		defer local.Close()
		urls := []string{shop + "/a", strings.Replace(local.URL, "127.0.0.1", "localhost", 1)}
		clients := map[string][]string{
			"NODE_EXTRA_CA_CERTS": {tool(t, "node"), "--input-type=module", "-e", `for (const url of process.argv.slice(1)) console.log(await (await fetch(url)).text())`},
			"REQUESTS_CA_BUNDLE":  {python(t, "requests"), "-c", "import requests, sys\nfor url in sys.argv[1:]: print(requests.get(url).text)"},
			"SSL_CERT_FILE":       {tool(t, "java"), abs(t, "testdata", "direct", "Get.java")},
		}
		eachUser(t, func(p *project) {
			for variable, client := range clients {
				env, command := []string{variable + "=" + n.certFile}, slices.Concat(client, urls)
				live := p.retake(0, env, append([]string{"record"}, command...)...).prints(`^` + ticket + `local\n$`)
				p.retake(0, env, append([]string{"replay"}, command...)...).same(live)
			}
		})
	})
}

func TestPinnedClock(t *testing.T) {
	t.Parallel()
	for _, year := range []string{"2001", "2090"} {
		command := []string{tool(t, "env"), "PATH=/usr/bin:/bin", tool(t, "faketime"), year + "-01-01", tool(t, "curl"), "-sS", shop}
		newProject(t).roundTrip(serve(t, tickets()), command...).prints(`^\w{26}$`)
	}
}
