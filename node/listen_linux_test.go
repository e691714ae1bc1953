package node

import (
	"net"
	"net/netip"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestAClientThatNeverReadsPinsLittle(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	listener, err := listen("--http", netip.MustParseAddrPort("127.0.0.1:0"))
	must(err)
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	must(err)
	defer client.Close()
	conn, err := listener.Accept()
	must(err)
	defer conn.Close()

	must(conn.SetWriteDeadline(time.Now().Add(200 * time.Millisecond)))
	_, _ = conn.Write(make([]byte, 16<<20)) // as much as the kernel takes
	socket, err := conn.(*net.TCPConn).SyscallConn()
	must(err)
	must(socket.Control(func(fd uintptr) {
		queued, err := unix.IoctlGetInt(int(fd), unix.SIOCOUTQ)
		must(err)
		timeout, err := unix.GetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT)
		must(err)
		if queued > 128<<10 || timeout != 30_000 {
			t.Errorf("%d bytes are queued, for %d ms", queued, timeout)
		}
	}))
}
