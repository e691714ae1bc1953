package prefetch

import "testing"

func TestItChangesAndAllocatesNothing(t *testing.T) {
	var large [1000]byte
	var empty struct{}
	allocations := testing.AllocsPerRun(10, func() {
		small := byte(7)
		Of(&small)
		Of(&large)
		Of(&empty)
		Of((*[100]byte)(nil)) // a prefetch never faults
		large[0] = small
	})
	if allocations != 0 || large != [1000]byte{7} {
		t.Errorf("%v allocations, and the bytes begin %v", allocations, large[:4])
	}
}
