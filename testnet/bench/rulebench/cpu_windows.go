package rulebench

import (
	"time"

	"golang.org/x/sys/windows"
)

func cpuSeconds() float64 {
	var created, exited, kernel, user windows.Filetime
	// It fails only on a bad handle.
	_ = windows.GetProcessTimes(windows.CurrentProcess(), &created, &exited, &kernel, &user)
	high := int64(kernel.HighDateTime) + int64(user.HighDateTime)
	low := int64(kernel.LowDateTime) + int64(user.LowDateTime)
	ticks := high<<32 + low
	return time.Duration(100 * ticks).Seconds()
}
