package netflow

import (
	"fmt"
	"slices"
	"strings"
)

// Enterprise numbers.
const (
	cisco             = 9
	vmware            = 6876
	reverseEnterprise = 29305 // the other direction of a biflow (RFC 5103)
)

const (
	// firstVendorNumber is above IANA's registry. NetFlow v9 has no enterprises,
	// so vendors pick numbers from here up.
	firstVendorNumber = 1024
	mostUnreadNamed   = 12
)

// An elementID names an information element. IANA's have enterprise 0.
type elementID struct {
	enterprise uint32
	number     uint16
}

// vendorElements has those that are read.
var vendorElements = map[elementID]element{
	{reverseEnterprise, 1}: {reverseOctets, 0}, {reverseEnterprise, 85}: {reverseOctets, totalRank},
	{reverseEnterprise, 2}: {reversePackets, 0}, {reverseEnterprise, 86}: {reversePackets, totalRank},
	{reverseEnterprise, 23}: {reverseOctets, 1}, {reverseEnterprise, 171}: {reverseOctets, totalRank + 1},
	{reverseEnterprise, 24}: {reversePackets, 1}, {reverseEnterprise, 172}: {reversePackets, totalRank + 1},
	{reverseEnterprise, 352}: {reverseOctets, 1}, {reverseEnterprise, 353}: {reverseOctets, totalRank + 2},
	{reverseEnterprise, 430}: {reversePackets, 1}, {reverseEnterprise, 431}: {reversePackets, totalRank + 2},
	{reverseEnterprise, 6}: {reverseFlags, 0},
	{reverseEnterprise, 5}: {reverseClass, 0}, {reverseEnterprise, 195}: {reverseClass, codePointRank},

	// AVC's connections. Its own byte counters have the IP headers, which 231 and 232 have not.
	{cisco, 12236}: {src4, connectionRank}, {cisco, 12237}: {dst4, connectionRank},
	{cisco, 12238}: {src6, connectionRank}, {cisco, 12239}: {dst6, connectionRank},
	{cisco, 12240}: {srcPort, connectionRank}, {cisco, 12241}: {dstPort, connectionRank},
	{cisco, 8338}: {clientOctets, 0}, {cisco, 8337}: {serverOctets, 0}, {cisco, 12242}: {connection, 1},

	// The event and the translated ends of an ASA before 9.0, in v9's numbers 40005 and 40001 to 40004.
	{cisco, 7237}: {event, 1}, {cisco, 7233}: {srcNAT, 0}, {cisco, 7234}: {dstNAT, 0},
	{cisco, 7235}: {srcNATPort, 0}, {cisco, 7236}: {dstNATPort, 0},

	// The tenant's packet inside an NSX tunnel.
	{vmware, 880}: {protocol, 0}, {vmware, 881}: {src4, 0}, {vmware, 882}: {dst4, 0},
	{vmware, 883}: {src6, 0}, {vmware, 884}: {dst6, 0}, {vmware, 886}: {srcPort, 0}, {vmware, 887}: {dstPort, 0},
}

func (id elementID) lookUp() (e element, known bool) {
	switch {
	case id.enterprise != 0:
		e, known = vendorElements[id]
	case id.number&enterpriseBit != 0: // in v9, Cisco sets the bit and leaves out the enterprise
		e, known = vendorElements[elementID{cisco, id.number &^ enterpriseBit}]
	default:
		e, known = elements[id.number]
	}
	return e, known
}

// otherOctets has IANA's counters of bytes that are not the flow's traffic as
// such: multicast copies, drops, and TCP or UDP payload.
var otherOctets = []uint16{20, 175, 422, 423, 132, 134, 424, 425, 401}

// mayCountBytes says of an element that is not read whether it could be a byte counter.
func (id elementID) mayCountBytes(size uint16) bool {
	if !id.isVendors() {
		return slices.Contains(otherOctets, id.number)
	}
	return size == 4 || size == 8
}

func (id elementID) mayBeAddress(size uint16) bool {
	return id.isVendors() && (size == 4 || size == 16)
}

func (id elementID) isVendors() bool {
	return id.enterprise != reverseEnterprise && (id.enterprise != 0 || id.number >= firstVendorNumber)
}

func (id elementID) String() string {
	if id.enterprise == 0 {
		return fmt.Sprint(id.number)
	}
	return fmt.Sprintf("%d of enterprise %d", id.number, id.enterprise)
}

// nameUnread notes what a template may hold beyond what is counted. It waits
// for a record, since exporters announce many templates that they never use.
func (d *Decoder) nameUnread(t *template) {
	t.counters.named = true
	if t.counters.from[0] == layer2Octets {
		d.noteOnce(onlyFrames)
	}
	if t.foreign && !t.counters.unsized && t.first(src4, dst4, src6, dst6, frameSection, ipSection) == skipped {
		d.noteOnce(foreignAddresses)
	}
	if len(t.unread) == 0 {
		return
	}
	var names []string
	for _, id := range t.unread[:min(len(t.unread), mostUnreadNamed)] {
		names = append(names, id.String())
	}
	if more := len(t.unread) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	n := Note{
		Topic:  OfCounters,
		Saw:    fmt.Sprintf("%s sends elements that are not read (%s)", d.from.address, strings.Join(names, ", ")),
		Effect: "any bytes that only they count are left out",
	}
	if t.counters.unsized {
		n.Change = "its records have no other byte counter, so add element 1 to them"
	}
	d.note(n)
}
