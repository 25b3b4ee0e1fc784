// Package guard sees every connection that a program and its children make, and hands over
// those that its caller wants. It needs no privilege and no namespace, and works on Linux.
//
// A seccomp filter stops each connect call until the guard has answered it. The guard lets
// the call go on, or connects the program's socket to a listener of its own instead. It
// guards against accidents, and not against a hostile program.
package guard

import (
	"errors"
	"net"
	"net/netip"
)

// Errors of [Guard.Start]. The command has not been started after either.
var (
	ErrUnsupported = errors.New("this system cannot guard connections")
	// ErrNested is for a process whose calls a guard or a sandbox answers already, as the
	// kernel allows only one.
	ErrNested = errors.New("connections cannot be guarded, as another program watches this one's system calls")
)

// A Target is where a program is about to connect to, over TCP.
type Target struct {
	Address netip.AddrPort
	// Names holds the host names that are known for the address, the latest to be looked up first.
	Names []string
	// MadeUp says that the guard gave out the address for its name, and nothing is there.
	MadeUp bool
	// Own says that one of the guarded processes listens there.
	Own bool
}

// A Conn is a connection that was taken over. The guard is its server.
type Conn struct {
	net.Conn
	Target
	// Process names the program that made it, such as "node server.js".
	Process string
	// Context holds that program's arguments and environment, or is nil if they are lost.
	Context []byte
}

// Options configure a [Guard]. Its functions are called concurrently.
type Options struct {
	// Exempt holds addresses that are always left alone, such as the proxy's.
	Exempt []netip.AddrPort
	// Wants reports whether a connection is to be taken over. The program waits meanwhile.
	Wants func(Target) bool
	// Serve is given each such connection, on a goroutine of its own.
	Serve func(*Conn)
	// Knows reports whether a host's name is to resolve with no network.
	Knows func(host string) bool
	// Offline gives an address to any name that no name server can be asked about, so that
	// the connection to it is made, and can be refused by name.
	Offline bool
	// Unseen is told of a process whose connections the system does not let the guard read.
	Unseen func(process string)
}

// IsLocal reports whether an address is on this machine or on a private network.
func IsLocal(a netip.Addr) bool {
	sharedSpace := netip.PrefixFrom(netip.AddrFrom4([4]byte{100, 64}), 10) // of carriers and VPNs
	return a.IsLoopback() || a.IsPrivate() || a.IsLinkLocalUnicast() || a.IsUnspecified() || sharedSpace.Contains(a)
}
