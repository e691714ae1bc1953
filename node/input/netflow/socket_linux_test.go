package netflow_test

import (
	"net"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/treeline-net/treeline/node/input/netflow"
)

func TestTheSocketTellsOfItsBufferAndItsDrops(t *testing.T) {
	c := listen(t) // which nobody reads from
	text, err := os.ReadFile("/proc/sys/net/core/rmem_max")
	if err != nil {
		t.Skip(err)
	}
	most, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	socket := c.Socket()
	if socket.Buffer != min(most, netflow.ReceiveBuffer) || (socket.Shortfall() != "") != (most < netflow.ReceiveBuffer) {
		t.Errorf("rmem_max is %d, and the socket %+v", most, socket)
	}
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(c.Address()))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	for sent := 0; c.Socket().Dropped == 0; sent++ {
		if _, err := conn.Write(make([]byte, 1400)); err != nil || sent > 100_000 {
			t.Fatalf("no drop after %d datagrams: %v", sent, err)
		}
	}
}
