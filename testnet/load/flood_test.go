package load

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api/secret"
)

// A flood makes one call over and over. It speaks HTTP/2 itself, since a gRPC
// client costs more than the node does, and would tire first on the same machine.
type flood struct {
	method      string
	request     proto.Message
	connections int
	underway    int // the most calls in progress on each connection

	sent, answered, refused atomic.Int64
}

// run offers rate calls a second until ctx is done. The calls that find no free
// stream wait at the client, as they do in gRPC.
func (f *flood) run(ctx context.Context, node *target, rate float64) error {
	config := secret.ClientTLS(nil, []secret.Authority{node.token.Authority}, "")
	config.NextProtos = []string{http2.NextProtoTLS}
	var connections errgroup.Group
	for range f.connections {
		connections.Go(func() error {
			conn, err := tls.Dial("tcp", node.address, config)
			if err != nil {
				return err
			}
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { conn.Close() })()
			c := &floodConn{flood: f, out: bufio.NewWriterSize(conn, 1<<16)}
			c.framer = http2.NewFramer(c.out, bufio.NewReaderSize(conn, 1<<16))
			var ends errgroup.Group
			ends.Go(func() error { defer conn.Close(); return c.send(node.token, rate/float64(f.connections)) })
			ends.Go(func() error { defer conn.Close(); return c.receive() })
			if err := ends.Wait(); ctx.Err() == nil {
				return err
			}
			return nil
		})
	}
	return connections.Wait()
}

type floodConn struct {
	*flood
	framer          *http2.Framer
	ended, received atomic.Int64 // calls, and bytes not yet credited to the node
	out             *bufio.Writer
}

func (c *floodConn) send(token secret.Token, rate float64) error {
	request, err := proto.Marshal(c.request)
	if err != nil {
		return err
	}
	body := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(request))), request...)
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	headers := []hpack.HeaderField{
		{Name: ":method", Value: "POST"}, {Name: ":scheme", Value: "https"}, {Name: ":path", Value: c.method},
		{Name: ":authority", Value: "node"}, {Name: "content-type", Value: "application/grpc"}, {Name: "te", Value: "trailers"},
		{Name: "authorization", Value: "Bearer " + token.Reveal()},
	}

	// The buffer keeps the first error of a write, and Flush reports it.
	const window = 1 << 30
	_, _ = c.out.WriteString(http2.ClientPreface)
	_ = c.framer.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: window})
	c.received.Add(window)
	began, calls := time.Now(), int64(0)
	for range time.Tick(time.Millisecond) {
		if credit := c.received.Swap(0); credit > 0 {
			_ = c.framer.WriteWindowUpdate(0, uint32(credit))
		}
		for due := min(int64(time.Since(began).Seconds()*rate), c.ended.Load()+int64(c.underway)); calls < due; calls++ {
			block.Reset()
			for _, header := range headers {
				_ = encoder.WriteField(header)
			}
			stream := uint32(2*calls + 1)
			_ = c.framer.WriteHeaders(http2.HeadersFrameParam{StreamID: stream, BlockFragment: block.Bytes(), EndHeaders: true})
			_ = c.framer.WriteData(stream, true, body)
			c.sent.Add(1)
		}
		if err = c.out.Flush(); err != nil || c.ended.Load() < 0 {
			break
		}
	}
	return err
}

func (c *floodConn) receive() (err error) {
	defer c.ended.Store(-1) // which stops send
	decoder := hpack.NewDecoder(4096, func(field hpack.HeaderField) {
		if field.Name != "grpc-status" {
			return
		}
		c.ended.Add(1)
		switch field.Value {
		case "0":
			c.answered.Add(1)
		case "8":
			c.refused.Add(1)
		default:
			err = errors.New("a call ended with the gRPC status " + field.Value)
		}
	})
	for err == nil {
		frame, failure := c.framer.ReadFrame()
		switch frame := frame.(type) {
		case *http2.HeadersFrame:
			_, failure = decoder.Write(frame.HeaderBlockFragment())
		case *http2.DataFrame:
			c.received.Add(int64(frame.Length))
		}
		err = errors.Join(err, failure)
	}
	return err
}
