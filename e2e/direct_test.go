package e2e

import (
	"net/http/httptest"
	"testing"
)

// These tests are of direct clients that do something unusual.

// rawClient is the start of a Python script. Its get asks for a host's page over a socket.
const rawClient = `
import errno, select, socket, ssl
def get(s, host):
    s = ssl.create_default_context().wrap_socket(s, server_hostname=host)
    s.sendall(f"GET /a HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n".encode())
    print(s.makefile().read()[-26:])
`

func TestUnusualDirectClients(t *testing.T) {
	t.Parallel()
	raw := func(script string) []string { return []string{python(t), "-c", rawClient + script} }
	curl := func(args ...string) []string {
		return append([]string{tool(t, "curl"), "-sS", "--noproxy", "*", "-w", `\n`}, args...)
	}
	clients := map[string][]string{
		"shares an address with a passed host": append([]string{"--pass", "cdn.test"}, raw(`
address = socket.gethostbyname("api.shop.test")
socket.gethostbyname("cdn.test")
get(socket.create_connection((address, 443)), "api.shop.test")`)...),
		"gives up a spare connection": raw(`
get(socket.create_connection(("api.shop.test", 443)), "api.shop.test")
hello = ssl.MemoryBIO()
try: ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), hello, server_hostname="api.shop.test").do_handshake()
except ssl.SSLWantReadError: pass
with socket.create_connection(("api.shop.test", 443)) as spare:
    spare.sendall(hello.read())
    spare.shutdown(socket.SHUT_WR)
    while spare.recv(4096): pass`),
		"connects again to learn the result": raw(`
s = socket.socket()
s.setblocking(False)
s.connect_ex(("api.shop.test", 443))
select.select([], [s], [])
assert s.connect_ex(("api.shop.test", 443)) in (0, errno.EISCONN)
s.setblocking(True)
get(s, "api.shop.test")`),
		"writes its title over its environment": {
			tool(t, "ruby"), "-rnet/http", "-e", `$0 = "puma" + " " * 300 + "."; puts Net::HTTP.start("api.shop.test", 443, nil, use_ssl: true).get("/a").body`,
		},
		"resolves with c-ares": {
			tool(t, "node"), "-e", `new (require("node:dns").promises.Resolver)({timeout: 2000, tries: 1}).resolve4("db.test").then(() => fetch("` + shop + `/a")).then((r) => r.text()).then(console.log)`,
		},
		"sets Host over TLS":           curl("-H", "Host: tenant", shop+"/a"),
		"sets Host for a local server": append([]string{"--capture", "localhost:8000"}, curl("-H", "Host: tenant.invalid", "http://localhost:8000/a")...),
	}
	isolated(t, func() {
		n := newInternet(t, tickets())
		n.listen(t, httptest.NewUnstartedServer(tickets()), "127.0.0.1:8000").Start()
		for name, command := range clients {
			t.Run(name, func(t *testing.T) {
				p := newProject(t)
				p.via = []string{forbid(t), "pidfd_getfd"} // as in a container, where the guard can do least
				n.roundTrip(p, command...).prints(`^` + ticket + `$`).says(`1 exchange`)
			})
		}
		t.Run("takes only IPv6", func(t *testing.T) {
			p := newProject(t)
			live := n.record(p, 0, curl(shop+"/a")...)
			n.replay(p, 0, curl("--ipv6", shop+"/a")...).same(live)
		})
		t.Run("calls the address of a host that it has looked up", func(t *testing.T) {
			p := newProject(t)
			n.record(p, 0, curl("http://other.test/")...)
			n.replay(p, 5, raw(`get(socket.create_connection(("api.shop.test", 443)), "`+publicAddress+`")`)...).says(`GET https://` + publicAddress + `/a`)
		})
	})
}
