//go:build amd64 || arm64

package prefetch

import "unsafe"

// lines asks for each line of 64 bytes that holds some of size bytes from start.
//
//go:noescape
func lines(start unsafe.Pointer, size uintptr)
