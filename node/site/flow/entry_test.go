package flow

import (
	"testing"
	"unsafe"
)

// A full table is most of a node's memory under a flood.
func TestAnEntryDoesNotGrow(t *testing.T) {
	if size := unsafe.Sizeof(entry{}); size > 384 {
		t.Errorf("an entry takes %d bytes, want 384 at most", size)
	}
}
