package packettest

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"time"
)

// Parse reads a transcript, which has a frame on each line:
//
//	0ms   > S                        client to server
//	1ms   < SA ack=1                 server to client
//	50ms  < A seq=1 ack=1 len=100    with 100 bytes of payload
//	51ms  copy                       the last frame again, as a mirror port sends it
//	60ms  junk                       a frame with an impossible IP header
//	ends 192.0.2.9:5353 198.51.100.9:53
//	1s    > udp len=40
//
// "ends" names the client and the server of the lines after it. They begin as
// 192.0.2.1:50000 and 198.51.100.1:443. Blank lines and those with # first are skipped.
func Parse(transcript string) (*Capture, error) {
	c := &Capture{}
	ends := [2]netip.AddrPort{netip.MustParseAddrPort("192.0.2.1:50000"), netip.MustParseAddrPort("198.51.100.1:443")}
	for line := range strings.Lines(transcript) {
		if words := strings.Fields(line); len(words) > 0 && words[0][0] != '#' {
			if err := c.parseLine(words, &ends); err != nil {
				return nil, fmt.Errorf("%q: %w", strings.TrimSpace(line), err)
			}
		}
	}
	return c, nil
}

func (c *Capture) parseLine(words []string, ends *[2]netip.AddrPort) (err error) {
	if words[0] == "ends" && len(words) == 3 {
		ends[0], err = netip.ParseAddrPort(words[1])
		if err == nil {
			ends[1], err = netip.ParseAddrPort(words[2])
		}
		return err
	}
	s := Segment{From: ends[0], To: ends[1]}
	if s.At, err = time.ParseDuration(words[0]); err != nil {
		return err
	}
	switch rest := strings.Join(words[1:], " "); {
	case rest == "copy" && len(c.Frames) > 0:
		f := c.Frames[len(c.Frames)-1]
		f.Time = Start + int64(s.At)
		c.Frames = append(c.Frames, f)
		return nil
	case rest == "junk":
		c.Add(s)
		c.Frames[len(c.Frames)-1].Data[14] = 0x41
		return nil
	case strings.HasPrefix(rest, "< "):
		s.From, s.To = s.To, s.From
	case !strings.HasPrefix(rest, "> "):
		return fmt.Errorf("want >, <, copy or junk, not %q", rest)
	}
	s.Flags = words[2]
	for _, field := range words[3:] {
		name, text, _ := strings.Cut(field, "=")
		value, err := strconv.ParseUint(text, 10, 32)
		switch {
		case err != nil:
			return err
		case name == "seq":
			s.Seq = uint32(value)
		case name == "ack":
			s.Ack = uint32(value)
		case name == "len":
			s.Payload = int(value)
		default:
			return fmt.Errorf("unknown field %q", name)
		}
	}
	c.Add(s)
	return nil
}
