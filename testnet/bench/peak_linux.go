package bench

import (
	"os"
	"runtime/debug"
	"syscall"
)

// forgetOwnPeak is needed because Linux starts a child's peak at its parent's.
func forgetOwnPeak() {
	debug.FreeOSMemory()
	_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0) // without it, small peaks read too high
}

func peakMB(state *os.ProcessState) (float64, bool) {
	return float64(state.SysUsage().(*syscall.Rusage).Maxrss) * 1024 / 1e6, true
}
