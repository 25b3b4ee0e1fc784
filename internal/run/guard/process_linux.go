package guard

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A process is known by the id of one of its threads. Its methods return zero values for what
// cannot be read, as when it has ended.
type process int

func (p process) path(name string) string { return "/proc/" + strconv.Itoa(int(p)) + "/" + name }

func (p process) read(name string) []byte {
	content, _ := os.ReadFile(p.path(name))
	return content
}

// field returns the value on the line of a file that starts with label.
func (p process) field(file, label string) string {
	_, rest, _ := strings.Cut(string(p.read(file)), "\n"+label+":")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}

// address reads a sockaddr from the process's memory. It is invalid for any family but IP.
func (p process) address(pointer uintptr, length int) (netip.AddrPort, error) {
	var raw [unix.SizeofSockaddrInet6]byte
	length = min(length, len(raw))
	if length < unix.SizeofSockaddrInet4 {
		return netip.AddrPort{}, nil
	}
	local := unix.Iovec{Base: &raw[0]}
	local.SetLen(length)
	if _, err := unix.ProcessVMReadv(int(p), []unix.Iovec{local}, []unix.RemoteIovec{{Base: pointer, Len: length}}, 0); err != nil {
		return netip.AddrPort{}, err
	}
	port := binary.BigEndian.Uint16(raw[2:])
	switch binary.NativeEndian.Uint16(raw[:]) {
	case unix.AF_INET:
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(raw[4:])), port), nil
	case unix.AF_INET6:
		return netip.AddrPortFrom(netip.AddrFrom16([16]byte(raw[8:])).Unmap(), port), nil
	}
	return netip.AddrPort{}, nil
}

// protocol returns a socket's protocol, such as "TCP" or "UDPv6".
func (p process) protocol(fd int) string {
	var name [32]byte
	n, _ := unix.Getxattr(p.path("fd/"+strconv.Itoa(fd)), "system.sockprotoname", name[:])
	return unix.ByteSliceToString(name[:max(n, 0)])
}

func (p process) inode(fd int) string {
	link, _ := os.Readlink(p.path("fd/" + strconv.Itoa(fd)))
	return strings.Trim(link, "socket:[]")
}

// flags returns the flags that a descriptor is open with.
func (p process) flags(fd int) int {
	flags, _ := strconv.ParseInt(p.field("fdinfo/"+strconv.Itoa(fd), "flags"), 8, 32)
	return int(flags)
}

// borrow returns a copy of one of the process's descriptors.
func (p process) borrow(fd int) (int, error) {
	id, _ := strconv.Atoi(p.field("status", "Tgid"))
	handle, err := unix.PidfdOpen(id, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(handle) //nolint:errcheck // nothing was written
	return unix.PidfdGetfd(handle, fd, 0)
}

// name returns the program's name and, for an interpreter, its script's.
func (p process) name() string {
	args := strings.Split(string(p.read("cmdline")), "\x00")
	name := filepath.Base(args[0])
	for _, arg := range args[1:] {
		if slices.Contains([]string{".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".jar", ".java", ".php"}, filepath.Ext(arg)) && !strings.ContainsAny(arg, " :=") {
			return name + " " + filepath.Base(arg)
		}
	}
	return name
}

// context returns the process's arguments and environment, or nil if it has written over them,
// as servers such as gunicorn and puma do to set their title. That leaves padding.
func (p process) context() []byte {
	environment := p.read("environ")
	if bytes.HasSuffix(environment, []byte{0, 0}) || len(environment) > 0 && !bytes.Contains(environment, []byte("=")) {
		return nil
	}
	return append(p.read("cmdline"), environment...)
}

// isOwn reports whether a guarded process listens at an address.
func (g *Guard) isOwn(address netip.AddrPort) bool {
	// The answer stands until a process listens anew, as reading the kernel's tables is slow.
	own, known := g.owned[address]
	if !known && len(g.listening) > 0 {
		own = g.listensAt(address)
		g.owned[address] = own
	}
	return own
}

// listensAt is isOwn without its memory.
func (g *Guard) listensAt(address netip.AddrPort) bool {
	port := fmt.Sprintf(":%04X", address.Port())
	isServed := slices.ContainsFunc([]string{"/proc/net/tcp", "/proc/net/tcp6"}, func(table string) bool {
		f, err := os.Open(table)
		if err != nil {
			return false
		}
		defer f.Close()
		// A row has the local address, the state and the inode. Those that listen come first.
		const local, state, inode, listens = 1, 3, 9, "0A"
		rows := bufio.NewScanner(f)
		for rows.Scan(); rows.Scan(); {
			row := strings.Fields(rows.Text())
			if len(row) <= inode || row[state] != listens {
				break
			}
			if strings.HasSuffix(row[local], port) && g.listening[row[inode]] {
				return true
			}
		}
		return false
	})
	return isServed && isThisMachine(address.Addr())
}

func isThisMachine(a netip.Addr) bool {
	if a.IsLoopback() || a.IsUnspecified() {
		return true
	}
	own, _ := net.InterfaceAddrs()
	return slices.ContainsFunc(own, func(network net.Addr) bool { return strings.HasPrefix(network.String(), a.String()+"/") })
}
