//go:build !unix

package testnet

import (
	"fmt"
	"runtime"
	"syscall"
)

// tiedToParent adds nothing to the lifeline here.
func tiedToParent() *syscall.SysProcAttr { return nil }

func (p *process) setFrozen(bool) error {
	return fmt.Errorf("%s cannot freeze a process; partition site %s instead", runtime.GOOS, p.site)
}
