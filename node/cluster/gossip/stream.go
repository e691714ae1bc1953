package gossip

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"time"

	"github.com/hashicorp/memberlist"
	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/node/cluster/ledger"
)

const (
	// exchangeMark begins every frame. No stream of memberlist's begins with it.
	exchangeMark = 'T'
	frameHeader  = 5 // the mark, and the length of the rest
	// maxHello is the most that a node reads from a caller who has not shown the secret.
	maxHello = 256
	// maxFrame has room for the profile of the largest roster.
	maxFrame = ledger.MaxSize
)

var errBadFrame = errors.New("what came is no frame of an exchange, or was sealed with another secret")

// A stream carries the messages of one exchange. Where the cluster has a secret each
// is sealed with AES-GCM, under the keys of the rest of gossip.
type stream struct {
	conn    net.Conn
	keyring *memberlist.Keyring // nil for none
	caller  bool                // this end dialled
	// Each message must pass within the timeout, and may have up to limit bytes.
	timeout time.Duration
	limit   int
}

func newStream(conn net.Conn, keyring *memberlist.Keyring, caller bool) *stream {
	return &stream{conn: conn, keyring: keyring, caller: caller, timeout: helloTimeout, limit: maxHello}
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
	body := encode(message)
	if s.keyring != nil {
		gcm, err := newGCM(s.keyring.GetPrimaryKey())
		if err != nil {
			return err
		}
		body = gcm.Seal(nil, nil, body, purpose(message))
	}
	if err := s.conn.SetDeadline(time.Now().Add(s.timeout)); err != nil {
		return err
	}
	header := binary.BigEndian.AppendUint32([]byte{exchangeMark}, uint32(len(body)))
	_, err := s.conn.Write(append(header, body...))
	return err
}

func (s *stream) receive(message proto.Message) error {
	if err := s.conn.SetDeadline(time.Now().Add(s.timeout)); err != nil {
		return err
	}
	var header [frameHeader]byte
	if _, err := io.ReadFull(s.conn, header[:]); err != nil {
		return err
	}
	length := binary.BigEndian.Uint32(header[1:])
	if header[0] != exchangeMark || length > uint32(s.limit) {
		return errBadFrame
	}
	body := make([]byte, length)
	if _, err := io.ReadFull(s.conn, body); err != nil {
		return err
	}
	if s.keyring == nil {
		return proto.Unmarshal(body, message)
	}
	for _, key := range s.keyring.GetKeys() {
		gcm, err := newGCM(key)
		if err != nil {
			return err
		}
		if plain, err := gcm.Open(nil, nil, body, purpose(message)); err == nil {
			return proto.Unmarshal(plain, message)
		}
	}
	return errBadFrame
}

// purpose keeps a sealed message from passing for one of another type.
func purpose(message proto.Message) []byte { return []byte(proto.MessageName(message)) }

func newGCM(key []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}
