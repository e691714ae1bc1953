package gossip

import (
	"bytes"
	"time"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/node/cluster/ledger"
)

const (
	// maxHello is the most that a node reads before it knows what a caller wants.
	maxHello = 1024
	// maxFrame has room for the profile of the largest roster.
	maxFrame = ledger.MaxSize
)

// A stream carries messages over a conn. One goroutine may send while another receives.
type stream struct {
	conn   *conn
	caller bool // this end dialled
	// Each message must pass within the timeout, and may have up to limit bytes.
	timeout time.Duration
	limit   int64
}

func newStream(c *conn, caller bool) *stream {
	return &stream{conn: c, caller: caller, timeout: answerTimeout, limit: maxHello}
}

// swap sends one message and receives another. The caller speaks first.
func (s *stream) swap(own, other proto.Message) error {
	if s.caller {
		if err := s.send(own); err != nil {
			return err
		}
		return s.receive(other)
	}
	if err := s.receive(other); err != nil {
		return err
	}
	return s.send(own)
}

func (s *stream) send(message proto.Message) error {
	var frame bytes.Buffer // so that it is one record of TLS
	if _, err := protodelim.MarshalTo(&frame, message); err != nil {
		return err
	}
	if err := s.conn.SetWriteDeadline(time.Now().Add(s.timeout)); err != nil {
		return err
	}
	_, err := frame.WriteTo(s.conn)
	return err
}

func (s *stream) receive(message proto.Message) error {
	if err := s.conn.SetReadDeadline(time.Now().Add(s.timeout)); err != nil {
		return err
	}
	return protodelim.UnmarshalOptions{MaxSize: s.limit}.UnmarshalFrom(s.conn.reader, message)
}
