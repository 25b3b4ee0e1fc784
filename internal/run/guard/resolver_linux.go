package guard

import (
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

// A resolver stands between the programs and their name servers. It makes up addresses for
// the hosts that must resolve with no network, passes on all other queries, and remembers
// the names of the addresses in the answers.
type resolver struct {
	opts    Options
	serving sync.WaitGroup
	hosts   func() map[netip.Addr][]string

	mu       sync.Mutex
	standIns map[netip.AddrPort]*net.UDPConn // by the name server that each stands for
	names    map[netip.Addr][]string
	madeUp   map[string]netip.Addr
	last     netip.Addr // the latest address to be made up
}

func newResolver(opts Options) *resolver {
	return &resolver{
		opts: opts, hosts: sync.OnceValue(readHosts), last: netip.AddrFrom4([4]byte{198, 19}), // a range that is kept for benchmarks
		standIns: map[netip.AddrPort]*net.UDPConn{}, names: map[netip.Addr][]string{}, madeUp: map[string]netip.Addr{},
	}
}

func readHosts() map[netip.Addr][]string {
	names := map[netip.Addr][]string{}
	text, _ := os.ReadFile("/etc/hosts") // with none, it names nothing
	for line := range strings.Lines(strings.ToLower(string(text))) {
		line, _, _ = strings.Cut(line, "#")
		if fields := strings.Fields(line); len(fields) > 1 {
			if address, err := netip.ParseAddr(fields[0]); err == nil {
				names[address] = append(names[address], fields[1:]...)
			}
		}
	}
	return names
}

// target returns what is known of an address.
func (r *resolver) target(address netip.AddrPort) Target {
	r.mu.Lock()
	defer r.mu.Unlock()
	names := r.names[address.Addr()]
	return Target{Address: address, Names: slices.Concat(names, r.hosts()[address.Addr()]), MadeUp: len(names) > 0 && r.madeUp[names[0]] == address.Addr()}
}

// standIn returns the address that answers in the place of a name server.
func (r *resolver) standIn(server netip.AddrPort) (netip.AddrPort, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	conn := r.standIns[server]
	if conn == nil {
		own := &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}
		if server.Addr().Is4() && server.Addr().IsLoopback() {
			own.IP = server.Addr().AsSlice()
		}
		var err error
		if conn, err = net.ListenUDP("udp4", own); err != nil {
			return netip.AddrPort{}, err
		}
		r.standIns[server] = conn
		r.serving.Go(func() { r.serve(conn, server) })
	}
	return conn.LocalAddr().(*net.UDPAddr).AddrPort(), nil
}

const largestMessage = 4096

func (r *resolver) serve(conn *net.UDPConn, server netip.AddrPort) {
	for buffer := make([]byte, largestMessage); ; {
		n, client, err := conn.ReadFromUDPAddrPort(buffer)
		if err != nil {
			return
		}
		query := slices.Clone(buffer[:n])
		go func() {
			if answer := r.answer(query, server); answer != nil {
				_, _ = conn.WriteToUDPAddrPort(answer, client) // a client that gets none asks again
			}
		}()
	}
}

// answer returns the answer to a query that was meant for server, or nil if there is none.
func (r *resolver) answer(query []byte, server netip.AddrPort) []byte {
	var m dnsmessage.Message
	if m.Unpack(query) != nil || len(m.Questions) != 1 {
		return ask(server, query)
	}
	question := m.Questions[0]
	host := strings.ToLower(strings.TrimSuffix(question.Name.String(), "."))
	wantsAddress := question.Type == dnsmessage.TypeA || question.Type == dnsmessage.TypeAAAA
	makesUp := wantsAddress && r.opts.Knows(host)
	if !makesUp {
		answer := ask(server, query)
		if r.remember(host, answer) {
			return answer
		}
		makesUp = wantsAddress && r.opts.Offline && strings.Contains(host, ".")
	}

	m.Response, m.RecursionAvailable, m.Additionals = true, true, nil
	if !makesUp {
		m.RCode = dnsmessage.RCodeServerFailure
	} else {
		address := r.makeUp(host)
		var body dnsmessage.ResourceBody = &dnsmessage.AResource{A: address.As4()}
		if question.Type == dnsmessage.TypeAAAA { // the same address, for a client that takes only IPv6
			body = &dnsmessage.AAAAResource{AAAA: address.As16()}
		}
		m.Answers = []dnsmessage.Resource{{Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class}, Body: body}}
	}
	answer, _ := m.Pack() // all its parts have just been unpacked
	return answer
}

// ask returns a name server's answer, or nil if it gives none in time. Clients wait longer.
func ask(server netip.AddrPort, query []byte) []byte {
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(server))
	if err != nil {
		return nil
	}
	defer conn.Close()
	if _, err := conn.Write(query); err != nil || conn.SetDeadline(time.Now().Add(4*time.Second)) != nil {
		return nil
	}
	answer := make([]byte, largestMessage)
	n, _ := conn.Read(answer) // with an error there is nothing
	return answer[:n]
}

// remember notes a host as the name of the addresses in an answer. It reports false if that
// is no answer about the host, not even that it does not exist.
func (r *resolver) remember(host string, answer []byte) bool {
	var p dnsmessage.Parser
	header, err := p.Start(answer)
	if err != nil || header.RCode == dnsmessage.RCodeServerFailure || header.RCode == dnsmessage.RCodeRefused {
		return false
	}
	_ = p.SkipAllQuestions() // an answer that cannot be read is still passed on
	resources, _ := p.AllAnswers()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, resource := range resources {
		switch body := resource.Body.(type) {
		case *dnsmessage.AResource:
			r.name(netip.AddrFrom4(body.A), host)
		case *dnsmessage.AAAAResource:
			r.name(netip.AddrFrom16(body.AAAA), host)
		}
	}
	return true
}

// name makes host the first of an address's names. The caller holds the lock.
func (r *resolver) name(address netip.Addr, host string) {
	others := slices.DeleteFunc(slices.Clone(r.names[address]), func(name string) bool { return name == host })
	r.names[address] = append([]string{host}, others...)
}

func (r *resolver) makeUp(host string) netip.Addr {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.madeUp[host].IsValid() {
		r.last = r.last.Next()
		r.madeUp[host] = r.last
		r.name(r.last, host)
	}
	return r.madeUp[host]
}

func (r *resolver) close() {
	r.mu.Lock()
	for _, conn := range r.standIns {
		_ = conn.Close()
	}
	r.mu.Unlock()
	r.serving.Wait()
}
