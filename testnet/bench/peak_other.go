//go:build !linux

package bench

import "os"

func forgetOwnPeak() {}

func peakMB(*os.ProcessState) (float64, bool) { return 0, false }
