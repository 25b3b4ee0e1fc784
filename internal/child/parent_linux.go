package child

import "syscall"

// dieWithParent covers the one signal that retake cannot pass on.
func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }
