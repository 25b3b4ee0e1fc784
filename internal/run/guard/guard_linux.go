package guard

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A Guard watches one command. Close it when that has ended.
type Guard struct {
	opts     Options
	resolver *resolver
	calls    *os.File // the [listener]
	done     chan struct{}
	parked   chan struct{} // closed when the filtered thread has let go

	watching, accepting sync.WaitGroup

	// Only the goroutine that answers calls uses the next four maps.

	// listening holds the inodes of the sockets on which the processes listen.
	listening map[string]bool
	// owned remembers the answers of isOwn.
	owned map[netip.AddrPort]bool
	// unseen holds the names of the processes that [Options.Unseen] has been told of.
	unseen map[string]bool
	// lenient holds the inodes of the sockets, not yet connected, that have the options
	// which glibc and Go set for a DNS lookup. Those two take an answer from any address.
	lenient map[string]bool

	mu      sync.Mutex
	server  *net.TCPListener // made for the first connection that is taken over
	pending map[int]*Conn    // not yet accepted, by the client's port
}

// New returns a guard that watches nothing yet.
func New(opts Options) *Guard {
	return &Guard{
		opts: opts, resolver: newResolver(opts), done: make(chan struct{}), parked: make(chan struct{}),
		listening: map[string]bool{}, owned: map[netip.AddrPort]bool{}, unseen: map[string]bool{}, lenient: map[string]bool{},
		pending: map[int]*Conn{},
	}
}

// Start starts cmd under the guard.
func (g *Guard) Start(cmd *exec.Cmd) error {
	started := make(chan error)
	var start func()
	start = func() {
		// A filter belongs to its thread for good. So the thread stays locked, and ends with
		// this goroutine. It must outlive the command, which dies with the thread that started it.
		runtime.LockOSThread()
		if unix.Gettid() == os.Getpid() { // the first thread cannot end
			defer runtime.UnlockOSThread()
			go start()
			<-g.done
			return
		}
		defer close(g.parked)
		fd, err := installFilter()
		if err == nil {
			g.calls = os.NewFile(uintptr(fd), "seccomp")
			g.watching.Go(g.watch)
			err = cmd.Start()
		}
		started <- err
		if err == nil {
			<-g.done
		}
	}
	go start()
	return <-started
}

// watch answers calls until the guard is closed.
func (g *Guard) watch() {
	raw, err := g.calls.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Read(func(fd uintptr) (done bool) { // it ends at the deadline that Close sets
		l := listener{fd}
		l.answerWaiting(func(n *notification) (unix.Errno, bool) { return g.decide(l, n) })
		return false
	})
}

const dnsPort, quicPort = 53, 443

// decide returns the result of a filtered call, or reports false to let the kernel make it.
func (g *Guard) decide(l listener, n *notification) (result unix.Errno, decided bool) {
	p, fd := process(n.thread), int(int32(n.args[0]))
	switch n.call {
	case unix.SYS_LISTEN:
		g.listening[p.inode(fd)] = true
		clear(g.owned)
		return 0, false
	case unix.SYS_SETSOCKOPT:
		g.lenient[p.inode(fd)] = true
		return 0, false
	}
	address, err := p.address(uintptr(n.args[1]), int(n.args[2]))
	if errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOSYS) {
		g.noteUnseen(p.name())
	}
	if !address.IsValid() || slices.Contains(g.opts.Exempt, address) {
		return 0, false
	}
	protocol := p.protocol(fd)
	isTCP, isUDP := strings.Contains(protocol, "TCP"), strings.HasPrefix(protocol, "UDP")
	isLenient := isUDP && g.takeLenient(p.inode(fd))
	switch {
	// Some resolvers drop an answer from another address than they asked. The guard can
	// answer from any loopback address, and knows the two resolvers that do not check.
	case isUDP && address.Port() == dnsPort && (isLenient || address.Addr().IsLoopback()):
		return g.redirectLookup(l, n, protocol, address)
	case isUDP && address.Port() == quicPort && !IsLocal(address.Addr()):
		return unix.ENETUNREACH, true // HTTP/3 cannot be read, and its clients fall back to TCP
	case !isTCP || address.Port() == dnsPort:
		return 0, false
	}
	target := g.resolver.target(address)
	target.Own = g.isOwn(address)
	if !g.opts.Wants(target) {
		return 0, false
	}
	return g.takeOver(l, n, protocol, &Conn{Target: target, Process: p.name(), Context: p.context()}), true
}

// takeLenient reports whether a socket is lenient, and forgets it.
func (g *Guard) takeLenient(inode string) bool {
	defer delete(g.lenient, inode)
	return g.lenient[inode]
}

func (g *Guard) noteUnseen(name string) {
	if !g.unseen[name] {
		g.unseen[name] = true
		g.opts.Unseen(name)
	}
}

// takeOver connects the socket of a call to the guard's own server.
func (g *Guard) takeOver(l listener, n *notification, protocol string, conn *Conn) unix.Errno {
	g.mu.Lock() // until the port is noted, so that accept finds it
	defer g.mu.Unlock()
	if g.server == nil {
		server, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			return unix.ECONNREFUSED
		}
		g.server = server
		g.accepting.Go(g.accept)
	}
	s, errno := openSocket(l, n, protocol)
	if errno != 0 {
		return errno
	}
	defer s.close()
	port, errno := s.connect(g.server.Addr().(*net.TCPAddr).AddrPort())
	if port != 0 {
		g.pending[port] = conn
	}
	return errno
}

// accept pairs each connection to the guard's server with the call that takeOver sent there.
func (g *Guard) accept() {
	for {
		accepted, err := g.server.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // such as too many open files, which passes
			time.Sleep(10 * time.Millisecond)
			continue
		}
		port := accepted.RemoteAddr().(*net.TCPAddr).Port
		g.mu.Lock()
		conn := g.pending[port]
		delete(g.pending, port)
		g.mu.Unlock()
		if conn == nil { // it is not from a guarded process
			_ = accepted.Close()
			continue
		}
		conn.Conn = accepted
		go g.opts.Serve(conn)
	}
}

// redirectLookup has a socket send its DNS queries to the guard's resolver.
func (g *Guard) redirectLookup(l listener, n *notification, protocol string, server netip.AddrPort) (unix.Errno, bool) {
	s, errno := openSocket(l, n, protocol)
	if errno != 0 {
		return 0, false
	}
	defer s.close()
	own, err := g.resolver.standIn(server)
	if err != nil {
		return 0, false
	}
	_, errno = s.connect(own)
	return errno, true
}

// Close stops watching.
func (g *Guard) Close() {
	close(g.done)
	if g.calls == nil {
		return
	}
	<-g.parked
	_ = g.calls.SetReadDeadline(time.Unix(1, 0)) // the descriptor is in the poller
	// The call that is being answered may yet start the server.
	g.watching.Wait()
	if g.server != nil {
		_ = g.server.Close()
	}
	g.accepting.Wait()
	g.resolver.close()
	leaveKeeper(g.calls)
	_ = g.calls.Close()
}
