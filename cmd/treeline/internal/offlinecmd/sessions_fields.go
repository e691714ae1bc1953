package offlinecmd

import (
	"encoding/csv"
	"fmt"
	"io"
	"net/netip"
	"reflect"
	"time"

	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node/site/flow"
)

// sessionFields is a session as scripts see it, in JSON and CSV alike.
type sessionFields struct {
	Begin               string     `json:"begin"`
	End                 string     `json:"end"`
	CloseState          string     `json:"close_state"`
	Client              netip.Addr `json:"client"`
	ClientPort          uint16     `json:"client_port"`
	Server              netip.Addr `json:"server"`
	ServerPort          uint16     `json:"server_port"`
	SYNSeen             bool       `json:"syn_seen"`
	UploadBytes         uint64     `json:"upload_bytes"`
	DownloadBytes       uint64     `json:"download_bytes"`
	UploadPackets       uint64     `json:"upload_packets"`
	DownloadPackets     uint64     `json:"download_packets"`
	ClientRTT           *int64     `json:"client_rtt_us"`
	DownloadSegments    uint64     `json:"download_segments"`
	DownloadRetransmits uint64     `json:"download_retransmits"`
	FINNoACK            *bool      `json:"fin_no_ack"`
}

func newSessionFields(s *flow.Session) sessionFields {
	return sessionFields{
		Begin: captureTime(s.Begin).Format(time.RFC3339Nano), End: captureTime(s.End).Format(time.RFC3339Nano),
		CloseState: s.Closing.String(), SYNSeen: s.SYNSeen,
		Client: s.Client.Addr(), ClientPort: s.Client.Port(), Server: s.Server.Addr(), ServerPort: s.Server.Port(),
		UploadBytes: s.Up.Bytes, DownloadBytes: s.Down.Bytes, UploadPackets: s.Up.Packets, DownloadPackets: s.Down.Packets,
		ClientRTT:        show.OrNull(s.RTT.Round(time.Microsecond).Microseconds(), s.HasRTT),
		DownloadSegments: s.Sent, DownloadRetransmits: s.Resent,
		FINNoACK: show.OrNull(s.FINNoACK, s.HasFINNoACK),
	}
}

type sessionLines struct{ w io.Writer }

func (l sessionLines) add(s *flow.Session) error { return show.JSON(l.w, newSessionFields(s)) }
func (sessionLines) finish() error               { return nil }

// sessionCSV takes its columns from sessionFields, so the two formats cannot drift apart.
type sessionCSV struct {
	w       *csv.Writer
	heading []string // nil once it is printed
}

func newSessionCSV(w io.Writer) *sessionCSV {
	c := &sessionCSV{w: csv.NewWriter(w)}
	for field := range reflect.TypeFor[sessionFields]().Fields() {
		c.heading = append(c.heading, field.Tag.Get("json"))
	}
	return c
}

func (c *sessionCSV) add(s *flow.Session) error {
	fields := reflect.ValueOf(newSessionFields(s))
	cells := make([]string, fields.NumField())
	for i := range cells {
		if value := reflect.Indirect(fields.Field(i)); value.IsValid() { // null is an empty cell
			cells[i] = fmt.Sprint(value.Interface())
		}
	}
	c.begin()
	return c.w.Write(cells)
}

func (c *sessionCSV) finish() error {
	c.begin()
	c.w.Flush()
	return c.w.Error()
}

// begin holds the heading back until the captures are known to be readable.
func (c *sessionCSV) begin() {
	if c.heading != nil {
		_ = c.w.Write(c.heading) // the writer keeps its error for the next call
		c.heading = nil
	}
}
