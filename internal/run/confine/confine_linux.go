package confine

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Available reports whether this system can confine a command.
func Available() bool {
	const withTCP = 4 // the first version of Landlock that covers it
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	return errno == 0 && version >= withTCP && (runtime.GOARCH == "amd64" || runtime.GOARCH == "arm64")
}

func run(cmd *exec.Cmd, temp string, ports []uint16) error {
	if !Available() {
		return errors.ErrUnsupported
	}
	ended := make(chan error)
	go func() {
		// The limits belong to this thread and to what it starts. It stays locked, so that
		// nothing else ever runs on it.
		runtime.LockOSThread()
		if err := errors.Join(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), limitAccess(temp, ports), limitCalls()); err != nil {
			ended <- err
			return
		}
		ended <- cmd.Run()
	}()
	return <-ended
}

const (
	fileWrites   = unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	folderWrites = fileWrites | unix.LANDLOCK_ACCESS_FS_REMOVE_DIR | unix.LANDLOCK_ACCESS_FS_REMOVE_FILE | unix.LANDLOCK_ACCESS_FS_REFER |
		unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_DIR | unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_SOCK |
		unix.LANDLOCK_ACCESS_FS_MAKE_FIFO | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK | unix.LANDLOCK_ACCESS_FS_MAKE_SYM
)

// limitAccess denies writing files and connecting over TCP; see landlock(7).
func limitAccess(temp string, ports []uint16) error {
	denied := unix.LandlockRulesetAttr{Handled_access_fs: folderWrites, Handled_access_net: unix.LANDLOCK_ACCESS_NET_CONNECT_TCP}
	rules, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&denied)), unsafe.Sizeof(denied), 0)
	if errno != 0 {
		return errno
	}
	defer func() { _ = unix.Close(int(rules)) }()
	err := errors.Join(allowPath(rules, temp, folderWrites), allowPath(rules, os.DevNull, fileWrites))
	for _, port := range ports {
		const portRule = 2
		err = errors.Join(err, allow(rules, portRule, &struct{ access, port uint64 }{unix.LANDLOCK_ACCESS_NET_CONNECT_TCP, uint64(port)}))
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, rules, 0, 0); errno != 0 {
		return errno
	}
	return err
}

func allowPath(rules uintptr, path string, access uint64) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	return allow(rules, unix.LANDLOCK_RULE_PATH_BENEATH, &unix.LandlockPathBeneathAttr{Allowed_access: access, Parent_fd: int32(fd)})
}

func allow[Rule any](rules, kind uintptr, rule *Rule) error {
	if _, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, rules, kind, uintptr(unsafe.Pointer(rule)), 0, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// limitCalls denies what Landlock does not cover: sockets other than TCP, such as a local
// database's, signals, and changing a file's mode, owner or time by its name.
func limitCalls() error {
	const load, mask, jumpIfEqual, answer = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, unix.BPF_RET | unix.BPF_K
	const callOffset, familyOffset, typeOffset, withoutFlags = 0, 16, 24, 0xf
	deny := unix.SockFilter{Code: answer, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EACCES)}
	filter := []unix.SockFilter{{Code: load, K: callOffset}}
	calls := []uint32{unix.SYS_KILL, unix.SYS_FCHMODAT, unix.SYS_FCHMODAT2, unix.SYS_FCHOWNAT, unix.SYS_UTIMENSAT}
	if runtime.GOARCH == "amd64" { // it still has the older calls, and the C library uses them
		const chmod, chown, lchown, utime, utimes, futimesat = 90, 92, 94, 132, 235, 261
		calls = append(calls, chmod, chown, lchown, utime, utimes, futimesat)
	}
	for _, call := range calls {
		filter = append(filter, unix.SockFilter{Code: jumpIfEqual, K: call, Jf: 1}, deny)
	}
	filter = append(filter, []unix.SockFilter{
		{Code: jumpIfEqual, K: unix.SYS_SOCKET, Jf: 6},
		{Code: load, K: familyOffset},
		{Code: jumpIfEqual, K: unix.AF_UNIX, Jt: 3},
		{Code: load, K: typeOffset},
		{Code: mask, K: withoutFlags},
		{Code: jumpIfEqual, K: unix.SOCK_STREAM, Jt: 1},
		deny,
		{Code: answer, K: unix.SECCOMP_RET_ALLOW},
	}...)
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return nil
}
