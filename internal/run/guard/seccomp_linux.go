package guard

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The kernel's structures; see seccomp_unotify(2).
type (
	notification struct {
		id     uint64
		thread uint32
		_      uint32
		call   int32
		_      uint32
		_      uint64 // the instruction pointer
		args   [6]uint64
	}
	response struct {
		id    uint64
		_     int64 // the value to return, which is always 0
		errno int32
		flags uint32
	}
	addFD struct {
		id                                uint64
		flags, source, target, targetFlag uint32
	}
)

// installFilter makes the calling thread, and all that it starts, wait at each connect and
// listen, and at the socket options that mark a lookup by glibc or Go. It returns the
// descriptor on which those calls arrive.
func installFilter() (int, error) {
	arch, ok := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	if !ok {
		return 0, fmt.Errorf("%w on %s", ErrUnsupported, runtime.GOARCH)
	}
	const load, jumpIfEqual, answer = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, unix.BPF_RET | unix.BPF_K
	const callOffset, archOffset, levelOffset, optionOffset = 0, 4, 24, 32
	// Jt and Jf are how many instructions to skip if a test is true or false. Each path ends at
	// one of the last two.
	filter := []unix.SockFilter{
		{Code: load, K: archOffset},
		{Code: jumpIfEqual, K: arch, Jf: 14}, // another architecture numbers its calls otherwise
		{Code: load, K: callOffset},
		{Code: jumpIfEqual, K: unix.SYS_CONNECT, Jt: 13},
		{Code: jumpIfEqual, K: unix.SYS_LISTEN, Jt: 12},
		{Code: jumpIfEqual, K: unix.SYS_SETSOCKOPT, Jf: 10},
		{Code: load, K: levelOffset},
		{Code: jumpIfEqual, K: unix.SOL_SOCKET, Jf: 2},
		{Code: load, K: optionOffset},
		{Code: jumpIfEqual, K: unix.SO_BROADCAST, Jt: 7, Jf: 6},
		{Code: jumpIfEqual, K: unix.IPPROTO_IP, Jf: 2},
		{Code: load, K: optionOffset},
		{Code: jumpIfEqual, K: unix.IP_RECVERR, Jt: 4, Jf: 3},
		{Code: jumpIfEqual, K: unix.IPPROTO_IPV6, Jf: 2},
		{Code: load, K: optionOffset},
		{Code: jumpIfEqual, K: unix.IPV6_RECVERR, Jt: 1},
		{Code: answer, K: unix.SECCOMP_RET_ALLOW},
		{Code: answer, K: unix.SECCOMP_RET_USER_NOTIF},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	install := func() (uintptr, unix.Errno) {
		// With KILLABLE, a signal cannot interrupt a call that is being answered. It needs Linux 5.19.
		// SPEC_ALLOW keeps older kernels from slowing the program down against speculation attacks.
		flags := uintptr(unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW)
		fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, uintptr(unsafe.Pointer(&program)))
		if errno == unix.EINVAL && kernelIsAtLeast(5, 9) {
			fd, _, errno = unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
		}
		return fd, errno
	}
	fd, errno := install()
	if errno == unix.EACCES && unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == nil { // only root may filter without it
		fd, errno = install()
	}
	switch errno {
	case 0:
		return int(fd), unix.SetNonblock(int(fd), true)
	case unix.EBUSY:
		return 0, ErrNested
	}
	return 0, fmt.Errorf("%w: the kernel refused a seccomp filter (%w)", ErrUnsupported, errno)
}

func kernelIsAtLeast(major, minor int) bool {
	var name unix.Utsname
	var version [2]int
	if unix.Uname(&name) == nil {
		_, _ = fmt.Sscanf(unix.ByteSliceToString(name.Release[:]), "%d.%d", &version[0], &version[1]) // an odd one counts as old
	}
	return slices.Compare(version[:], []int{major, minor}) >= 0
}

// A listener is the descriptor on which the filtered calls arrive.
type listener struct{ fd uintptr }

func ioctl[T any](l listener, request uintptr, argument *T) error {
	for {
		switch _, _, errno := unix.Syscall(unix.SYS_IOCTL, l.fd, request, uintptr(unsafe.Pointer(argument))); errno {
		case 0:
			return nil
		case unix.EINTR:
		default:
			return errno
		}
	}
}

// state reports whether a call is waiting, and whether every filtered process has ended. It
// waits up to timeout milliseconds for either, or for good if that is -1.
func (l listener) state(timeout int) (isWaiting, isOver bool) {
	fds := []unix.PollFd{{Fd: int32(l.fd), Events: unix.POLLIN}}
	for {
		if _, err := unix.Poll(fds, timeout); !errors.Is(err, unix.EINTR) {
			return fds[0].Revents&unix.POLLIN != 0, err != nil || fds[0].Revents&(unix.POLLHUP|unix.POLLNVAL) != 0
		}
	}
}

// answerWaiting answers each call that is waiting. decide returns the call's result, or
// reports false to let the kernel make the call.
func (l listener) answerWaiting(decide func(*notification) (result unix.Errno, decided bool)) {
	for isWaiting, _ := l.state(0); isWaiting; isWaiting, _ = l.state(0) {
		var n notification
		if ioctl(l, unix.SECCOMP_IOCTL_NOTIF_RECV, &n) != nil {
			continue // its process has just died
		}
		r := response{id: n.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
		if errno, decided := decide(&n); decided {
			r = response{id: n.id, errno: -int32(errno)}
		}
		_ = ioctl(l, unix.SECCOMP_IOCTL_NOTIF_SEND, &r) // likewise
	}
}

// isWaiting reports whether a call still waits, and so whether what was read under its
// thread's id was read from that very thread.
func (l listener) isWaiting(n *notification) bool {
	return ioctl(l, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, &n.id) == nil
}

// replace puts one of retake's descriptors in the place of the socket that a call is about.
func (l listener) replace(n *notification, fd int, closeOnExec bool) error {
	add := addFD{id: n.id, flags: unix.SECCOMP_ADDFD_FLAG_SETFD, source: uint32(fd), target: uint32(n.args[0])}
	if closeOnExec {
		add.targetFlag = unix.O_CLOEXEC
	}
	return ioctl(l, unix.SECCOMP_IOCTL_NOTIF_ADDFD, &add)
}
