package flowkey_test

import (
	"net/netip"
	"testing"

	"github.com/treeline-net/treeline/node/metric/flowkey"
)

func TestKeysReadAsPeopleWriteThem(t *testing.T) {
	path := func(src, dst string, protocol uint8) *flowkey.Path {
		p := &flowkey.Path{Src: netip.MustParseAddrPort(src), Dst: netip.MustParseAddrPort(dst), Protocol: protocol}
		return p
	}
	v4, v6 := path("192.0.2.7:50000", "198.51.100.9:443", 6), path("[2001:db8::7]:5353", "[2001:db8:1:2::9]:53", 17)
	for _, c := range []struct {
		kind flowkey.Kind
		path *flowkey.Path
		want string
	}{
		{flowkey.Source, v4, "192.0.2.7"},
		{flowkey.Destination, v6, "2001:db8:1:2::9"},
		{flowkey.DestinationPrefix, v4, "198.51.100.0/24"},
		{flowkey.DestinationPrefix, v6, "2001:db8:1::/48"},
		{flowkey.ServicePort, v4, "tcp/443"},
		{flowkey.ServicePort, path("192.0.2.7:0", "192.0.2.8:0", 1), "icmp"},
		{flowkey.Flow, v4, "tcp 192.0.2.7:50000 > 198.51.100.9:443"},
		{flowkey.Flow, v6, "udp [2001:db8::7]:5353 > [2001:db8:1:2::9]:53"},
	} {
		if got := c.kind.Format(string(c.kind.Append(nil, c.path))); got != c.want {
			t.Errorf("%s is %q, want %q", c.kind, got, c.want)
		}
	}
	if got := flowkey.Flow.Format("\x1b[2J"); got != `"\x1b[2J"` {
		t.Errorf("a control sequence reads %q", got)
	}
}
