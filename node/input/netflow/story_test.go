package netflow_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/node/input/netflow"
	x "github.com/treeline-net/treeline/node/input/netflow/netflowtest"
	"github.com/treeline-net/treeline/node/site/flow"
)

// hosts is a client and a server of one address family.
type hosts struct{ client, server, outside string }

var families = []hosts{{"192.0.2.7", "198.51.100.1", "192.0.2.99"}, {"2001:db8::7", "2001:db8:1::1", "2001:db8::99"}}

func at(address string, port int) string {
	return netip.AddrPortFrom(netip.MustParseAddr(address), uint16(port)).String()
}

// up is a TCP flow from the client to the server, and down one to any of its ports.
func (n hosts) up(more ...x.Field) []x.Field {
	return append(x.Ends(6, at(n.client, 50000), at(n.server, 443)), more...)
}

func (n hosts) down(port int, more ...x.Field) []x.Field {
	return append(x.Ends(6, at(n.server, 443), at(n.client, 50000+port)), more...)
}

// numbers is fields of 4 bytes, each given as its ID and value.
func numbers(pairs ...int) (fields []x.Field) {
	for pair := range slices.Chunk(pairs, 2) {
		fields = append(fields, x.Number(pair[0], pair[1]))
	}
	return fields
}

// inTurn has one exporter send a record every 10 s.
func inTurn(records ...[]x.Field) (story x.Story) {
	for i, record := range records {
		story = append(story, x.Export{Exporter: 1, At: time.Duration(i) * 10 * time.Second, Record: record})
	}
	return story
}

// atOnce has one exporter send the records together.
func atOnce(records ...[]x.Field) (story x.Story) {
	for _, record := range records {
		story = append(story, x.Export{Exporter: 1, Record: record})
	}
	return story
}

// overtaken has the last two records arrive in the other order.
func overtaken(story x.Story) x.Story {
	story[len(story)-2].Delay = 11 * time.Second
	return story
}

// A hearing is what a decoder made of a story.
type hearing struct {
	*netflow.Decoder
	sent map[string]flow.Counts // by address
}

func newHearing() (*hearing, netflow.Config) {
	h := &hearing{sent: map[string]flow.Counts{}}
	add := func(from netip.AddrPort, c flow.Counts) {
		sum := h.sent[from.Addr().String()]
		h.sent[from.Addr().String()] = flow.Counts{Bytes: sum.Bytes + c.Bytes, Packets: sum.Packets + c.Packets}
	}
	return h, netflow.Config{OnRecord: func(r *netflow.Record) {
		var d flow.Delta
		if r.Delta(&d) {
			add(d.Client, d.Up)
			add(d.Server, d.Down)
		}
	}}
}

func (h *hearing) take(arrivals []x.Arrival) {
	for _, a := range arrivals {
		h.Add(a.From, a.Time.UnixNano(), a.Data)
	}
}

func hear(arrivals []x.Arrival) *hearing {
	h, config := newHearing()
	h.Decoder = netflow.NewDecoder(config)
	h.take(arrivals)
	return h
}

type storyCase struct {
	name  string
	story x.Story
	want  string // the bytes and packets that the client sent, then the server
	note  string // in the one note; with "", there is none
}

// testStories tells each story in both versions and families, with a datagram
// for each record and with shared ones.
func testStories(t *testing.T, cases func(hosts) []storyCase) {
	for _, n := range families {
		for _, c := range cases(n) {
			for form := range 4 {
				version, packed := 9+form/2, form%2 == 1
				h := hear(c.story.Arrivals(version, packed))
				got, notes := fmt.Sprint(h.sent[n.client], h.sent[n.server]), h.Notes()
				noted := len(notes) == 0 && c.note == "" ||
					len(notes) == 1 && c.note != "" && strings.Contains(notes[0].String(), c.note)
				if got != c.want || !noted || h.Stats().Records != uint64(len(c.story)) {
					t.Errorf("%s (%s, v%d, packed %v): got %s and %q, want %s and %q",
						c.name, n.client, version, packed, got, notes, c.want, c.note)
				}
			}
		}
	}
}
