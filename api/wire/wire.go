// Package wire is the compact encoding of the frames that nodes exchange.
//
// An Encoder and a Decoder serve one direction of one stream, and remember what
// has passed: edges and keys are named once and then go by number, and ranges
// travel as differences. Both are plain values, so the nodes and anything that
// models them count the same bytes. The package decides nothing: whether a frame
// makes sense is for the engine to say.
package wire

import (
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/dht"
)

// Limits on a stream. Past any of them the Decoder returns an error.
const (
	// ChunkSize keeps every message well under gRPC's limit of 4 MiB.
	ChunkSize = 1 << 20
	MaxFrame  = 64 << 20
	MaxEdges  = 1 << 12
	// MaxKeys counts the keys of all edges, each at the most that it has listed, and their sampled flows.
	MaxKeys         = 1 << 21
	maxEdgeName     = 1024
	maxContextBytes = 2 * aggregate.MaxContexts * aggregate.MaxContextName
)

// An Encoder writes one direction of a stream. The zero value is ready.
type Encoder struct {
	numbers numbering[aggregate.Edge]
	edges   []*edge // by number
	tops    tops
}

// Encode returns the messages that carry a frame: one, unless it needs chunks.
func (e *Encoder) Encode(frame aggregate.Frame) ([]*peerv1.Frame, error) {
	m := e.frame(&frame)
	if proto.Size(m) <= ChunkSize {
		return []*peerv1.Frame{m}, nil
	}
	whole, err := proto.Marshal(m)
	if err != nil {
		return nil, err
	}
	var chunks []*peerv1.Frame
	for chunk := range slices.Chunk(whole, ChunkSize) {
		chunks = append(chunks, &peerv1.Frame{Chunk: chunk, More: true})
	}
	chunks[len(chunks)-1].More = false
	return chunks, nil
}

// edge returns an edge's number and memory, which fresh wipes.
func (e *Encoder) edge(name aggregate.Edge, fresh bool) (uint32, *edge) {
	number, known := e.numbers.of[name]
	if !known {
		number = e.numbers.add(name)
	}
	if int(number) == len(e.edges) {
		e.edges = append(e.edges, nil)
	}
	if fresh || !known {
		e.edges[number] = &edge{name: name}
	}
	return number, e.edges[number]
}

// A Decoder reads one direction of a stream. The zero value is ready. After an
// error it is useless, and the stream must be dropped.
type Decoder struct {
	edges  map[uint32]*edge
	keys   int
	tops   tops
	chunks []byte
}

// Decode takes the next message, and returns a frame if that completes one.
func (d *Decoder) Decode(m *peerv1.Frame) (frame aggregate.Frame, complete bool, err error) {
	if len(m.GetChunk()) > 0 {
		if len(d.chunks)+len(m.GetChunk()) > MaxFrame {
			return frame, false, fmt.Errorf("a frame of over %d bytes", MaxFrame)
		}
		d.chunks = append(d.chunks, m.GetChunk()...)
		if m.GetMore() {
			return frame, false, nil
		}
		m = &peerv1.Frame{}
		err, d.chunks = proto.Unmarshal(d.chunks, m), nil
		if err != nil {
			return frame, false, err
		}
	}
	if d.chunks != nil {
		return frame, false, errors.New("a frame among the chunks of another")
	}
	frame, err = d.frame(m)
	return frame, err == nil, err
}

// edge returns the memory of a numbered edge, which a name starts anew.
func (d *Decoder) edge(number uint32, name *peerv1.Edge) (*edge, error) {
	if number >= MaxEdges {
		return nil, fmt.Errorf("over %d edges on one stream", MaxEdges)
	}
	if proto.Size(name) > maxEdgeName {
		return nil, fmt.Errorf("an edge with a name of over %d bytes", maxEdgeName)
	}
	if name != nil {
		d.drop(number)
		if d.edges == nil {
			d.edges = map[uint32]*edge{}
		}
		d.edges[number] = &edge{name: aggregate.Edge{
			Tree: decodeTree(name.GetMetric()), Child: dht.Vertex(name.GetChild()), Parent: dht.Vertex(name.GetParent()),
		}}
	}
	if d.edges[number] == nil {
		return nil, fmt.Errorf("edge %d has no name", number)
	}
	return d.edges[number], nil
}

func (d *Decoder) drop(number uint32) {
	if e := d.edges[number]; e != nil {
		d.keys -= e.numbered() + e.flows.size()
		delete(d.edges, number)
	}
}

// name numbers a key that the peer has named.
func (d *Decoder) name(e *edge, key string) (uint32, error) {
	if _, known := e.keys.of[key]; known {
		return 0, errors.New("a key is named twice")
	}
	if len(e.keys.free) == 0 {
		d.keys++
	}
	if len(e.keys.of) >= maxEdgeKeys || d.keys > MaxKeys {
		return 0, fmt.Errorf("over %d keys on one edge, or %d on one stream", maxEdgeKeys, MaxKeys)
	}
	return e.keys.add(key), nil
}

func encodeEdge(name aggregate.Edge) *peerv1.Edge {
	return &peerv1.Edge{Metric: name.Label(), Child: string(name.Child), Parent: string(name.Parent)}
}
