package live

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/treeline-net/treeline/node/site/packet"
)

// links gives the header that frames begin with, by the kind of interface.
var links = map[uint16]packet.LinkType{
	unix.ARPHRD_ETHER: packet.LinkEthernet, unix.ARPHRD_LOOPBACK: packet.LinkEthernet,
	unix.ARPHRD_NONE: packet.LinkRaw, unix.ARPHRD_RAWIP: packet.LinkRaw, unix.ARPHRD_PPP: packet.LinkRaw,
	unix.ARPHRD_TUNNEL: packet.LinkRaw, unix.ARPHRD_TUNNEL6: packet.LinkRaw, unix.ARPHRD_SIT: packet.LinkRaw,
	unix.ARPHRD_IPGRE: packet.LinkRaw,
}

// packetSocket receives nothing until it is bound to its interface. In the container image CAP_NET_RAW
// is only permitted, so it first makes that effective, which holds for one thread.
func packetSocket() (int, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if unix.Capget(&header, &sets[0]) == nil && sets[0].Effective&(1<<unix.CAP_NET_RAW) == 0 {
		sets[0].Effective |= 1 << unix.CAP_NET_RAW
		_ = unix.Capset(&header, &sets[0]) // if it is not permitted, the socket is refused too
	}
	return unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_CLOEXEC, 0)
}

func openRing(name string) (*ring, error) {
	socket, err := packetSocket()
	if errors.Is(err, unix.EPERM) {
		return nil, fmt.Errorf("capturing on %q needs CAP_NET_RAW; add NET_RAW to its container, or "+
			"grant it with: sudo setcap cap_net_raw+ep \"$(command -v treeline)\"", name)
	} else if err != nil {
		return nil, fmt.Errorf("cannot capture on %q: %w", name, err)
	}
	r := &ring{socket: socket, name: name}
	index, err := r.ask(unix.SIOCGIFINDEX)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("there is no interface %q; \"ip link\" lists them", name), r.close())
	}
	err = r.mapMemory()
	if err == nil {
		err = r.bind(int(index.Uint32()))
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot capture on %q: %w", name, err), r.close())
	}
	return r, nil
}

// ask puts a question about the interface, by its name.
func (r *ring) ask(question uint) (*unix.Ifreq, error) {
	answer, err := unix.NewIfreq(r.name)
	if err != nil {
		return nil, err
	}
	return answer, unix.IoctlIfreq(r.socket, question, answer)
}

func (r *ring) bind(index int) error {
	hardware, err := r.ask(unix.SIOCGIFHWADDR)
	if err != nil {
		return err
	}
	kind := hardware.Uint16()
	link, known := links[kind]
	if !known {
		return fmt.Errorf("its link type %d is neither Ethernet nor IP; pipe in tcpdump -i any instead", kind)
	}
	r.link, r.loopback = link, kind == unix.ARPHRD_LOOPBACK
	// A mirror port's frames are addressed to others. The kernel undoes this when the socket closes.
	promiscuous := unix.PacketMreq{Ifindex: int32(index), Type: unix.PACKET_MR_PROMISC}
	if err := unix.SetsockoptPacketMreq(r.socket, unix.SOL_PACKET, unix.PACKET_ADD_MEMBERSHIP, &promiscuous); err != nil {
		return err
	}
	everything := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_ALL))
	return unix.Bind(r.socket, &unix.SockaddrLinklayer{Protocol: everything, Ifindex: index})
}

// follow reports whether frames can arrive, and whether the interface has been
// taken down since the last call. The kernel resumes one that comes up again,
// but one that was removed and made anew must be bound again.
func (r *ring) follow() (up, wentDown bool) {
	pending, _ := unix.GetsockoptInt(r.socket, unix.SOL_SOCKET, unix.SO_ERROR) // reading clears it
	index, err := r.ask(unix.SIOCGIFINDEX)
	if err != nil {
		return false, true
	}
	bound, _ := unix.Getsockname(r.socket)
	if at, ok := bound.(*unix.SockaddrLinklayer); !ok || at.Ifindex != int(index.Uint32()) {
		if err := r.bind(int(index.Uint32())); err != nil {
			return false, true
		}
	}
	flags, err := r.ask(unix.SIOCGIFFLAGS)
	return err == nil && flags.Uint16()&unix.IFF_RUNNING != 0, pending != 0
}
