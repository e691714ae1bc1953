package query

import (
	"cmp"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
)

// maxEncodings is how many cuts of one answer's keys are kept encoded. Further
// ones are encoded for each reader.
const maxEncodings = 8

// Encoded is an answer as clients get it. It may be shared, so nothing changes it.
type Encoded struct {
	*treelinev1.Answer
	marshalled *treelinev1.Answer // nil unless it is shared
}

// Wire gives the message to send over gRPC. That of a shared answer holds the answer's
// bytes as its unknown fields: on the wire the two are the same, but marshalling this
// one is a single copy.
func (e Encoded) Wire() *treelinev1.Answer { return cmp.Or(e.marshalled, e.Answer) }

// A cachedAnswer is the answer of one tick, with its encodings.
type cachedAnswer struct {
	*aggregate.Answer

	mu        sync.Mutex
	encodings map[int]Encoded // by how many keys it lists
}

// encode gives the answer with at most limit keys, or with all for 0.
func (a *cachedAnswer) encode(limit uint32) (Encoded, error) {
	keys := len(a.Top)
	if limit > 0 {
		keys = int(min(limit, uint32(keys)))
	}
	encoded, err := a.shared(keys)
	if encoded.Answer == nil && err == nil {
		encoded.Answer = api.EncodeAnswer(a.Answer, keys)
	}
	return encoded, err
}

// shared encodes under the lock, since a tick wakes all its watchers at once. It
// returns the zero Encoded if it can keep no more.
func (a *cachedAnswer) shared(keys int) (Encoded, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	encoded, kept := a.encodings[keys]
	if kept || len(a.encodings) >= maxEncodings {
		return encoded, nil
	}
	encoded = Encoded{Answer: api.EncodeAnswer(a.Answer, keys), marshalled: &treelinev1.Answer{}}
	bytes, err := proto.Marshal(encoded.Answer)
	if err != nil {
		return Encoded{}, status.Error(codes.Internal, err.Error())
	}
	encoded.marshalled.ProtoReflect().SetUnknown(bytes)
	if a.encodings == nil {
		a.encodings = map[int]Encoded{}
	}
	a.encodings[keys] = encoded
	return encoded, nil
}
