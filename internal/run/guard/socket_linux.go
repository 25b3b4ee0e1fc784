package guard

import (
	"errors"
	"net/netip"
	"strings"

	"golang.org/x/sys/unix"
)

// A socket is retake's own descriptor for the socket of a waiting connect call.
type socket struct {
	fd     int
	isIPv6 bool
	// install is set if fd is a new socket, and puts it in the place of the program's.
	install func() error
}

// openSocket returns the program's very socket, so that its options and its place in a
// poller stay. Containers often forbid that, and there it returns a new one like it.
func openSocket(l listener, n *notification, protocol string) (socket, unix.Errno) {
	p, target := process(n.thread), int(int32(n.args[0]))
	s := socket{isIPv6: strings.HasSuffix(protocol, "v6")}
	fd, err := p.borrow(target)
	if err != nil {
		family, kind, flags := unix.AF_INET, unix.SOCK_STREAM, p.flags(target)
		if s.isIPv6 {
			family = unix.AF_INET6
		}
		if strings.HasPrefix(protocol, "UDP") {
			kind = unix.SOCK_DGRAM
		}
		// It blocks until it is connected. A program that is told of a connection in progress
		// may call connect again to learn the result, and would get a new socket each time.
		if fd, err = unix.Socket(family, kind|unix.SOCK_CLOEXEC, 0); err != nil {
			return s, errnoOf(err)
		}
		s.install = func() error {
			if err := unix.SetNonblock(fd, flags&unix.O_NONBLOCK != 0); err != nil {
				return err
			}
			return l.replace(n, fd, flags&unix.O_CLOEXEC != 0)
		}
	}
	s.fd = fd
	if !l.isWaiting(n) {
		s.close()
		return s, unix.ESRCH
	}
	return s, 0
}

func (s socket) close() { _ = unix.Close(s.fd) } // the program has its own descriptor

// connect connects the socket to an IPv4 address of this machine. It returns the socket's
// port, and the result for the program's call.
func (s socket) connect(to netip.AddrPort) (port int, _ unix.Errno) {
	var address unix.Sockaddr = &unix.SockaddrInet4{Addr: to.Addr().Unmap().As4(), Port: int(to.Port())}
	if s.isIPv6 {
		_ = unix.SetsockoptInt(s.fd, unix.IPPROTO_IPV6, unix.IPV6_V6ONLY, 0) // if that fails, so does connecting
		address = &unix.SockaddrInet6{Addr: to.Addr().As16(), Port: int(to.Port())}
	}
	result := errnoOf(unix.Connect(s.fd, address))
	if result != 0 && result != unix.EINPROGRESS {
		return 0, result
	}
	if s.install != nil {
		if err := s.install(); err != nil {
			return 0, errnoOf(err)
		}
	}
	switch own, _ := unix.Getsockname(s.fd); own := own.(type) {
	case *unix.SockaddrInet4:
		port = own.Port
	case *unix.SockaddrInet6:
		port = own.Port
	}
	return port, result
}

func errnoOf(err error) unix.Errno {
	errno, _ := errors.AsType[unix.Errno](err)
	return errno
}
