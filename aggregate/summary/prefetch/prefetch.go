// Package prefetch tells the processor of memory that will soon be needed. Unlike
// a load, that holds nothing up, so other work goes on while the memory comes.
// No result depends on it.
package prefetch

import "unsafe"

// Of begins to bring a value into the processor's cache.
func Of[T any](value *T) { lines(unsafe.Pointer(value), unsafe.Sizeof(*value)) }
