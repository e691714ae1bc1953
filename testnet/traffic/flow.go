package traffic

import (
	"math"
	"net/netip"
	"time"
)

// UploadBytes is what each upload sends to Settings.Target, without its headers.
const UploadBytes = 8 * datagram

const (
	segment, datagram   = 1400, 1200 // the largest payloads
	leastSize, mostSize = 2_000, 200_000
	initialWindow       = 10 // segments

	reflected, reflectedSize = 4, 440 // the packets of a reflection, and the payload of each

	serverDelay = 2 * time.Millisecond // the site is near the servers
	spacing     = 100 * time.Microsecond
	// resendAfter is TCP's least timeout. It also keeps a retransmission from
	// looking like a mirror port's duplicate, which comes within 50 ms.
	resendAfter = 200 * time.Millisecond
	// finWait is when a FIN counts as unanswered.
	finWait = 10 * time.Second
)

type direction uint8

const (
	fromClient direction = iota
	fromServer
)

// A path has the ends of a flow, and those of its tunnel, by the direction in which each sends.
type path struct {
	ends   [2]netip.AddrPort
	tunnel [2][4]byte
	teid   uint32 // 0 without a tunnel
}

// A flow files its packets one after another, as its own clock advances.
type flow struct {
	*planner
	path
	rtt  time.Duration
	now  instant
	next [2]uint32 // sequence numbers
	id   uint16
}

// size draws a download's bytes from a Pareto distribution. It is even, so that
// no last segment is the single byte that marks a keep-alive.
func (p *planner) size() int {
	return int(min(leastSize/math.Pow(1-p.random.Float64(), 1/1.2), mostSize)) &^ 1
}

// around draws from a log-normal distribution with the given median.
func (p *planner) around(median time.Duration) time.Duration {
	return time.Duration(float64(median) * math.Exp(0.35*p.random.NormFloat64())).Truncate(time.Microsecond)
}

// download is a TCP session: a request, a response in slow start, and a close by the server.
func (f *flow) download(s *Settings) {
	f.next = [2]uint32{f.random.Uint32(), f.random.Uint32()}
	f.tcp(0, fromClient, syn, 0)
	f.totals().Sessions++
	f.tcp(serverDelay, fromServer, syn|ack, 0)
	f.tcp(f.rtt, fromClient, ack, 0)
	totals := f.totals()
	totals.RTTs = append(totals.RTTs, f.rtt)

	f.tcp(spacing, fromClient, psh|ack, 100+f.random.IntN(200))
	for left, window := f.size(), initialWindow; left > 0; window *= 2 {
		f.now = f.now.after(serverDelay)
		left -= f.burst(min(left, window*segment), s.Loss)
		f.tcp(f.rtt, fromClient, ack, 0)
	}

	f.tcp(serverDelay, fromServer, fin|ack, 0)
	if f.chance(s.Unanswered) {
		f.now = f.now.after(finWait)
		f.totals().Unanswered++
		f.totals().Ended++
		return
	}
	f.tcp(f.rtt, fromClient, fin|ack, 0)
	f.totals().Ended++
	f.tcp(serverDelay, fromServer, ack, 0)
}

// burst sends one window of a download, and then again what was lost beyond the site.
func (f *flow) burst(size int, loss float64) int {
	var lost []packet
	for left := size; left > 0; left -= segment {
		p := f.tcp(spacing, fromServer, ack, min(left, segment))
		f.totals().Sent++
		if f.chance(loss) {
			lost = append(lost, p)
		}
	}
	if len(lost) > 0 {
		f.now = f.now.after(f.rtt + resendAfter)
	}
	for _, p := range lost {
		f.file(spacing, p)
		f.totals().Sent++
		f.totals().Resent++
	}
	return size
}

// exchange is a UDP request and its response.
func (f *flow) exchange(request, response int) {
	f.udp(0, fromClient, request)
	f.udp(serverDelay, fromServer, response)
}

// upload is a piece of live video over UDP, and its receipt.
func (f *flow) upload() {
	f.udp(0, fromClient, UploadBytes)
	f.udp(serverDelay, fromServer, 40)
}

// reflection is an NTP server's answer to a request that its client never sent.
func (f *flow) reflection() {
	for range reflected {
		f.udp(spacing, fromServer, reflectedSize)
	}
}

func (f *flow) tcp(wait time.Duration, from direction, flags uint8, payload int) packet {
	p := packet{path: &f.path, from: from, protocol: tcp, flags: flags, seq: f.next[from], payload: uint16(payload)}
	if flags&ack != 0 {
		p.ack = f.next[1-from]
	}
	f.next[from] += uint32(payload)
	if flags&(syn|fin) != 0 {
		f.next[from]++
	}
	f.file(wait, p)
	return p
}

func (f *flow) udp(wait time.Duration, from direction, size int) {
	for ; size > 0; size, wait = size-datagram, spacing {
		f.file(wait, packet{path: &f.path, from: from, protocol: udp, payload: uint16(min(size, datagram))})
	}
}

func (f *flow) file(wait time.Duration, p packet) {
	f.now = f.now.after(wait)
	f.id++
	p.id, p.micros = f.id, uint32(time.Duration(f.now)%time.Second/time.Microsecond)
	due := f.at(f.now)
	due.packets = append(due.packets, p)
}

// totals are those of the second that the flow has reached.
func (f *flow) totals() *Totals { return &f.at(f.now).totals }
