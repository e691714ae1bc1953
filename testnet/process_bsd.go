//go:build unix && !linux

package testnet

import "syscall"

// tiedToParent gives the process a group of its own. A frozen process cannot see
// its lifeline close, but the kernel hangs up on it and wakes it when its group
// loses its parent.
func tiedToParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
