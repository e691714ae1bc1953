package live

import (
	"encoding/binary"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/treeline-net/treeline/node/site/packet"
)

const (
	// A block is handed over when it is full or retireAfter has passed, so the
	// ring of a quiet link bridges a pause of four seconds.
	blockSize, blocks = 128 << 10, 512

	macsSize, tagSize = 12, 4
)

// A ring is an AF_PACKET socket and the memory that the kernel fills for it, in
// the layout TPACKET_V3.
type ring struct {
	socket   int
	name     string
	link     packet.LinkType
	loopback bool

	memory []byte
	block  int    // the one being read, or awaited
	ours   bool   // the kernel has handed it over
	left   uint32 // its frames that are unread
	offset uint32 // of the first of those
}

func (r *ring) mapMemory() (err error) {
	keep := unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: SnapLength}
	filter := &unix.SockFprog{Len: 1, Filter: &keep}
	if err := unix.SetsockoptSockFprog(r.socket, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, filter); err != nil {
		return err
	}
	for option, value := range map[int]int{unix.PACKET_VERSION: unix.TPACKET_V3, unix.PACKET_RESERVE: tagSize} {
		if err := unix.SetsockoptInt(r.socket, unix.SOL_PACKET, option, value); err != nil {
			return err
		}
	}
	layout := &unix.TpacketReq3{
		Block_size: blockSize, Block_nr: blocks, Frame_size: blockSize, Frame_nr: blocks,
		Retire_blk_tov: uint32(retireAfter.Milliseconds()),
	}
	if err := unix.SetsockoptTpacketReq3(r.socket, unix.SOL_PACKET, unix.PACKET_RX_RING, layout); err != nil {
		return err
	}
	r.memory, err = unix.Mmap(r.socket, 0, blockSize*blocks, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	return err
}

func isOutgoing(slot []byte) bool {
	address := (*unix.RawSockaddrLinklayer)(unsafe.Pointer(&slot[unix.SizeofTpacket3Hdr]))
	return address.Pkttype == unix.PACKET_OUTGOING
}

// next sets f to the next frame, if there is one. The one before it is then gone.
func (r *ring) next(f *packet.Frame) bool {
	for r.left > 0 || r.nextBlock() {
		slot := r.memory[r.block*blockSize:][r.offset:blockSize]
		header := (*unix.Tpacket3Hdr)(unsafe.Pointer(&slot[0]))
		r.left, r.offset = r.left-1, r.offset+header.Next_offset
		// A loopback interface shows each frame twice, going out and coming in.
		if r.loopback && isOutgoing(slot) {
			continue
		}
		start, end, length := int(header.Mac), int(header.Mac)+int(header.Snaplen), int(header.Len)
		if header.Status&unix.TP_STATUS_VLAN_VALID != 0 && r.link == packet.LinkEthernet && end-start >= macsSize {
			// The kernel has taken the outer tag off. It goes back, into the room reserved.
			start, length = start-tagSize, length+tagSize
			copy(slot[start:], slot[header.Mac:][:macsSize])
			binary.BigEndian.PutUint32(slot[start+macsSize:], uint32(header.Hv1.Vlan_tpid)<<16|header.Hv1.Vlan_tci)
		}
		at := int64(header.Sec)*1e9 + int64(header.Nsec)
		*f = packet.Frame{Time: at, Link: r.link, Data: slot[start:end], Length: length}
		return true
	}
	return false
}

// nextBlock gives back the block that has been read, and takes one with frames.
func (r *ring) nextBlock() bool {
	for r.left == 0 {
		if r.ours {
			r.blockHeader().Num_pkts = 0 // for filling, until the kernel opens the block again
			atomic.StoreUint32(&r.blockHeader().Block_status, unix.TP_STATUS_KERNEL)
			r.block = (r.block + 1) % blocks
		}
		header := r.blockHeader()
		r.ours = atomic.LoadUint32(&header.Block_status)&unix.TP_STATUS_USER != 0
		if !r.ours {
			return false
		}
		r.left, r.offset = header.Num_pkts, header.Offset_to_first_pkt
	}
	return true
}

// filling reports whether the block that next has just waited for holds frames.
func (r *ring) filling() bool { return atomic.LoadUint32(&r.blockHeader().Num_pkts) > 0 }

func (r *ring) blockHeader() *unix.TpacketHdrV1 {
	const offset = int(unsafe.Offsetof(unix.TpacketBlockDesc{}.Hdr))
	return (*unix.TpacketHdrV1)(unsafe.Pointer(&r.memory[r.block*blockSize+offset]))
}

// drops counts the frames that have found the ring full since the last call.
func (r *ring) drops() uint64 {
	stats, err := unix.GetsockoptTpacketStatsV3(r.socket, unix.SOL_PACKET, unix.PACKET_STATISTICS)
	if err != nil {
		return 0 // only a closed socket has none
	}
	return uint64(stats.Drops)
}

func (r *ring) close() error {
	if r.memory != nil {
		_ = unix.Munmap(r.memory) // it fails only for memory that is not mapped
	}
	return unix.Close(r.socket)
}
