package query

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/clock/clocktest"
	"github.com/treeline-net/treeline/node/config/priority"
	"github.com/treeline-net/treeline/node/query/admission"
)

func TestInquiriesOfAFrozenZoneHoldNoWorkerAndLeaveRoomForOthers(t *testing.T) {
	clocktest.Run(t, func(t *testing.T) {
		gate, err := admission.NewGate(admission.DefaultConfig())
		check(t, err)
		a, thaw := NewAdmission(gate), make(chan struct{})
		freeze := func(zone dht.Vertex) {
			for range MaxInquiries {
				go func() {
					_ = a.AdmitInquiry(t.Context(), priority.Critical, zone, func() error {
						<-thaw
						return nil
					})
				}()
			}
			time.Sleep(time.Second)
		}
		want := func(zone dht.Vertex, code codes.Code) {
			t.Helper()
			err := a.AdmitInquiry(t.Context(), priority.Critical, zone, func() error { return nil })
			if status.Code(err) != code {
				t.Errorf("%s gave %v, want %v", zone, err, code)
			}
		}
		freeze("frozen")
		want("frozen", codes.ResourceExhausted)
		want("well", codes.OK)
		for i := range zonesAtLimit - 1 {
			freeze(dht.Vertex(fmt.Sprint("frozen", i)))
		}
		want("well", codes.ResourceExhausted)
		close(thaw)
		synctest.Wait()
		want("frozen", codes.OK)
	})
}
