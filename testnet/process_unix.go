//go:build unix

package testnet

import "syscall"

func (p *process) setFrozen(frozen bool) error {
	if frozen {
		return p.command.Process.Signal(syscall.SIGSTOP)
	}
	return p.command.Process.Signal(syscall.SIGCONT)
}
