package testnet

import "syscall"

// tiedToParent has the kernel kill the process with its parent, which also ends
// one that is frozen. In a group of its own, it leaves Ctrl-C to the parent.
func tiedToParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
