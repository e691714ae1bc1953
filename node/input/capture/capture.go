// Package capture reads frames from pcap and pcapng files, plain or compressed.
//
// It owns the files and pipes that it opens, and looks into no frame.
// It parses both formats in place, in one buffer, so a frame costs no copy and
// no allocation, and no length field in a file can claim more than a fixed
// amount of memory. Times are Unix nanoseconds.
package capture

import (
	"errors"
	"fmt"

	"github.com/treeline-net/treeline/node/site/packet"
)

// linkType folds the several numbers that some link types have into one.
func linkType(number uint16) packet.LinkType {
	switch number {
	case 12, 14, 228, 229:
		return packet.LinkRaw
	case 108:
		return packet.LinkLoopback
	case 50:
		return packet.LinkPPP
	}
	return packet.LinkType(number)
}

// A length beyond these is damage.
const (
	maxFrame = 1 << 20  // four times what tcpdump keeps
	maxBlock = 16 << 20 // of pcapng, where a block may also hold names or keys
)

// ErrCutShort marks a capture that ends in the middle of a record. The frames
// before that record are sound.
var ErrCutShort = errors.New("cut short")

var (
	errEmpty = advise(errors.New("the capture is empty"),
		"check that the program that wrote it captured anything")
	errNoCapture = advise(errors.New("not a pcap or pcapng capture, plain, gzip, zstd or lz4"),
		"decompress it, or convert it with editcap -F pcap")
	errNoHeader = advise(errors.New("the capture ends inside its file header, before any frame"),
		"copy or capture it again")
)

func unknownLink(link packet.LinkType) error {
	return advise(fmt.Errorf("unknown link type %d", link),
		"capture on an Ethernet or raw IP interface, or with tcpdump -i any")
}

// A damage is a field that no sound capture has. Nothing after it can be found.
type damage string

func (d damage) Error() string { return string(d) }

func damaged(format string, args ...any) error { return damage(fmt.Sprintf(format, args...)) }
