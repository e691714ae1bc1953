// Package capture reads frames from pcap and pcapng files, plain or compressed.
//
// It parses both formats in place, in one buffer, so a frame costs no copy and
// no allocation, and no length field in a file can claim more than a fixed
// amount of memory. Times are Unix nanoseconds.
package capture

import (
	"errors"
	"fmt"
)

// A Frame is one record of a capture.
type Frame struct {
	Time   int64
	Link   LinkType
	Data   []byte // what was captured; it belongs to the reader
	Length int    // on the wire, at least len(Data)
}

// A LinkType says which header a frame begins with, in tcpdump.org's numbering.
type LinkType uint16

// The link types that Treeline decodes.
const (
	LinkLoopback  LinkType = 0 // BSD's
	LinkEthernet  LinkType = 1
	LinkPPP       LinkType = 9
	LinkPPPoE     LinkType = 51
	LinkRaw       LinkType = 101 // IPv4 or IPv6, with nothing before it
	LinkCiscoHDLC LinkType = 104
	LinkCooked    LinkType = 113 // Linux's "any" device
	LinkCooked2   LinkType = 276
)

// linkType folds the several numbers that some link types have into one.
func linkType(number uint16) LinkType {
	switch number {
	case 12, 14, 228, 229:
		return LinkRaw
	case 108:
		return LinkLoopback
	case 50:
		return LinkPPP
	}
	return LinkType(number)
}

var linkNames = map[LinkType]string{
	LinkLoopback: "BSD loopback", LinkEthernet: "Ethernet", LinkPPP: "PPP link", LinkPPPoE: "PPPoE link", LinkRaw: "raw IP",
	LinkCiscoHDLC: "Cisco HDLC", LinkCooked: "Linux cooked", LinkCooked2: "Linux cooked v2",
}

// Known reports whether Treeline decodes the link type.
func (l LinkType) Known() bool { return linkNames[l] != "" }

func (l LinkType) String() string {
	if !l.Known() {
		return fmt.Sprintf("link type %d", uint16(l))
	}
	return linkNames[l]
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
	errEmpty     = errors.New("the capture is empty; check that the program that wrote it captured anything")
	errNoCapture = errors.New("not a pcap or pcapng capture, plain, gzip, zstd or lz4; decompress it, or convert it with editcap -F pcap")
	errNoHeader  = errors.New("the capture ends inside its file header, before any frame; copy or capture it again")
)

func unknownLink(link LinkType) error {
	return fmt.Errorf("unknown link type %d; capture on an Ethernet or raw IP interface, or with tcpdump -i any", link)
}

// A damage is a field that no sound capture has. Nothing after it can be found.
type damage string

func (d damage) Error() string { return string(d) }

func damaged(format string, args ...any) error { return damage(fmt.Sprintf(format, args...)) }
