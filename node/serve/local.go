package serve

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/cluster/secure"
)

// Local is the public service for the node's own HTTP handlers. A call passes
// admission as one over gRPC does, in the name of the caller that its context bears.
type Local struct{ admitted }

// NewLocal returns a node's public service.
func NewLocal(node Node, answers *Answers, admission *Admission) Local {
	return Local{admitted{&public{node: node, answers: answers, admission: admission}}}
}

// Query returns the latest answer, which the caller owns.
func (l Local) Query(ctx context.Context, request *treelinev1.QueryRequest) (*treelinev1.Answer, error) {
	answer, err := l.admitted.Query(ctx, request)
	if err != nil {
		return nil, secure.Explain(ctx, err)
	}
	return readable(answer)
}

// Watch calls send with the latest answer and then with each tick's, until either fails.
func (l Local) Watch(ctx context.Context, request *treelinev1.QueryRequest, send func(*treelinev1.Answer) error) error {
	return secure.Explain(ctx, l.admitted.Watch(request, localStream{ctx: ctx, send: send}))
}

type localStream struct {
	grpc.ServerStream // nil: Watch needs none of the rest
	ctx               context.Context
	send              func(*treelinev1.Answer) error
}

func (s localStream) Context() context.Context { return s.ctx }

func (s localStream) Send(answer *treelinev1.Answer) error {
	answer, err := readable(answer)
	if err != nil {
		return err
	}
	return s.send(answer)
}

// readable does what the wire would to a message from preEncoded.
func readable(sent *treelinev1.Answer) (*treelinev1.Answer, error) {
	bytes, err := proto.Marshal(sent)
	if err != nil {
		return nil, err
	}
	answer := &treelinev1.Answer{}
	return answer, proto.Unmarshal(bytes, answer)
}
