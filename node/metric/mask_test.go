package metric_test

import (
	"testing"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/metric"
)

func TestWhichKeysExceedAMask(t *testing.T) {
	mask := &treelinev1.Mask{Ipv4: new(uint32(24)), Ipv6: new(uint32(48))}
	for key, want := range map[string]bool{
		"192.0.2.7": true, "192.0.2.0": true, "192.0.2.128/25": true, "192.0.2.0/24": false, "192.0.0.0/16": false,
		"2001:db8::7": true, "2001:db8::/64": true, "2001:db8::/48": false,
		"192.0.2.7: 1 to 2 ms": true, "2001:db8::7: over 5 ms": true, "192.0.2.0/24: 1 to 2 ms": false,
		"tcp 192.0.2.0:50000 > 198.51.100.9:443": true, "tcp 192.0.2.0:50000 > 198.51.100.0:443": false,
		"udp [2001:db8::7]:53 > [2001:db8::]:53": true, "udp [2001:db8::]:53 > [2001:db8::]:53": false,
		"tcp/443": false, "acme": false,
	} {
		if metric.Exceeds(key, mask) != want || metric.Exceeds(key, nil) {
			t.Errorf("%q: want %v, and false with no mask", key, want)
		}
	}
}
