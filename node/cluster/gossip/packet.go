package gossip

import (
	"github.com/hashicorp/go-msgpack/v2/codec"
	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api/peerv1"
)

// The types of memberlist's messages that channels tell apart. They are part of its protocol.
const (
	pingType     = 0
	ackType      = 2
	suspectType  = 3
	aliveType    = 4
	deadType     = 5
	compoundType = 7
	userType     = 8
	checksumType = 12
)

// firstMessage gives the type and the body of a packet's first message. Any others are news.
func firstMessage(packet []byte) (byte, []byte) {
	if packet[0] == checksumType {
		packet = packet[5:]
	}
	if packet[0] == compoundType {
		packet = packet[2+2*int(packet[1]):] // past the count and the lengths
	}
	return packet[0], packet[1:]
}

// isOnlyNews reports whether a packet of this node's is as much for any other peer.
func isOnlyNews(packet []byte) bool {
	kind, body := firstMessage(packet)
	if kind == userType {
		message := &peerv1.Gossip{}
		return proto.Unmarshal(body, message) != nil || len(message.GetEntries()) > 0
	}
	return kind == suspectType || kind == aliveType || kind == deadType
}

// ackOf gives the answer to a probe of this node's, and nil for any other packet.
func ackOf(packet []byte) (ack []byte) {
	kind, body := firstMessage(packet)
	var probe struct{ SeqNo uint32 }
	handle := &codec.MsgpackHandle{}
	if kind != pingType || codec.NewDecoderBytes(body, handle).Decode(&probe) != nil ||
		codec.NewEncoderBytes(&ack, handle).Encode(probe) != nil {
		return nil
	}
	return append([]byte{ackType}, ack...)
}
