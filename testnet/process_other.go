//go:build !linux

package testnet

import "syscall"

// tiedToParent adds nothing to the lifeline here.
func tiedToParent() *syscall.SysProcAttr { return nil }
