package bench

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"github.com/treeline-net/treeline/testnet/traffic"
)

const (
	packetsPerFlow = 13      // about the mean of package traffic
	floodRate      = 100_000 // SYNs a second
)

var start = time.Date(2024, 8, 2, 10, 0, 0, 0, time.UTC)

// A captureFile is alone in its folder, so a replay of that folder is one site.
type captureFile struct {
	path           string
	packets, bytes uint64
	target         netip.Addr // a destination that must be reported, if valid
}

// A writer writes a pcap stream, and notes its totals.
type writer func(context.Context, io.Writer, *captureFile) error

func writeCapture(ctx context.Context, folder string, write writer) (*captureFile, error) {
	c := &captureFile{path: filepath.Join(folder, "site.pcap")}
	if err := os.Mkdir(folder, 0o700); err != nil {
		return nil, err
	}
	file, err := os.Create(c.path)
	if err != nil {
		return nil, err
	}
	buffered := bufio.NewWriterSize(file, 1<<20)
	if err := cmp.Or(write(ctx, buffered, c), buffered.Flush(), file.Close()); err != nil {
		return nil, cmp.Or(ctx.Err(), fmt.Errorf("%w; set TMPDIR to a folder with more room, or lower --packets", err))
	}
	return c, nil
}

func site(seed uint64, flows float64, length time.Duration) writer {
	return func(ctx context.Context, w io.Writer, c *captureFile) error {
		settings := traffic.Steady(traffic.Calm(flows))
		g := traffic.New(traffic.Config{Seed: seed, Start: start, Settings: settings, History: time.Second})
		for at := start; at.Sub(start) < length && ctx.Err() == nil; at = at.Add(time.Second) {
			if err := g.WriteUntil(w, at.Add(time.Second)); err != nil {
				return err
			}
			totals, err := traffic.Sum(at, at.Add(time.Second), g)
			if err != nil {
				return err
			}
			c.packets, c.bytes = c.packets+totals.Packets, c.bytes+totals.Bytes
		}
		return ctx.Err()
	}
}

func flood(syns int) writer {
	return func(ctx context.Context, w io.Writer, c *captureFile) error {
		const rawIP, size = 101, 40
		le, be := binary.LittleEndian, binary.BigEndian
		c.packets, c.bytes, c.target = uint64(syns), size*uint64(syns), netip.MustParseAddr("198.51.100.1")
		err := binary.Write(w, le, [...]uint32{0xa1b2c3d4, 4<<16 | 2, 0, 0, size, rawIP})

		record := [16 + size]byte{8: size, 12: size}
		ip := record[16:]
		copy(ip, []byte{0x45, 3: size, 8: 64, 9: 6, 22: 443 >> 8, 23: 443 & 0xff, 32: 0x50, 33: 0x02})
		copy(ip[16:], c.target.AsSlice())
		for n := uint32(0); n < uint32(syns) && err == nil; n++ {
			le.PutUint32(record[0:], uint32(start.Unix())+n/floodRate)
			le.PutUint32(record[4:], n%floodRate*(1e6/floodRate))
			be.PutUint32(ip[12:], n*0x9e3779b1) // an odd factor repeats no source
			be.PutUint16(ip[20:], uint16(1024+n%60_000))
			_, err = w.Write(record[:])
			err = cmp.Or(err, ctx.Err())
		}
		return err
	}
}
