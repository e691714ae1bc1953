package packet

import "fmt"

// A Frame is what was seen on a link at one moment, in Unix nanoseconds.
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

var linkNames = map[LinkType]string{
	LinkLoopback: "BSD loopback", LinkEthernet: "Ethernet", LinkPPP: "PPP link", LinkPPPoE: "PPPoE link",
	LinkRaw: "raw IP", LinkCiscoHDLC: "Cisco HDLC", LinkCooked: "Linux cooked", LinkCooked2: "Linux cooked v2",
}

// Known reports whether Treeline decodes the link type.
func (l LinkType) Known() bool { return linkNames[l] != "" }

func (l LinkType) String() string {
	if !l.Known() {
		return fmt.Sprintf("link type %d", uint16(l))
	}
	return linkNames[l]
}
