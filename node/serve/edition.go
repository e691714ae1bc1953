package serve

import (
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

// An edition is the answer of one tick, with its encodings.
type edition struct {
	*aggregate.Answer

	mu      sync.Mutex
	encoded map[int]*treelinev1.Answer // by how many keys it lists
}

// encode gives the answer with at most limit keys, or with all for 0. The message
// is shared, and only good for sending: see preEncoded.
func (e *edition) encode(limit uint32) (*treelinev1.Answer, error) {
	keys := len(e.Top)
	if limit > 0 {
		keys = int(min(limit, uint32(keys)))
	}
	if message, err := e.kept(keys); message != nil || err != nil {
		return message, err
	}
	return api.EncodeAnswer(e.Answer, keys), nil
}

// kept encodes under the lock, since a tick wakes all its watchers at once. It
// returns nil if it can keep no more.
func (e *edition) kept(keys int) (*treelinev1.Answer, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if message := e.encoded[keys]; message != nil || len(e.encoded) >= maxEncodings {
		return message, nil
	}
	message, err := preEncoded(api.EncodeAnswer(e.Answer, keys))
	if err != nil {
		return nil, status.Error(codes.Internal, err.Error())
	}
	if e.encoded == nil {
		e.encoded = map[int]*treelinev1.Answer{}
	}
	e.encoded[keys] = message
	return message, nil
}

// preEncoded returns a message that holds another's bytes as its unknown fields.
// On the wire the two are the same, but marshalling this one is a single copy.
func preEncoded(answer *treelinev1.Answer) (*treelinev1.Answer, error) {
	bytes, err := proto.Marshal(answer)
	message := &treelinev1.Answer{}
	message.ProtoReflect().SetUnknown(bytes)
	return message, err
}
