package serve

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/api/treelinev1"
)

func (s *Server) listIncidents(
	context.Context, *treelinev1.ListIncidentsRequest,
) (*treelinev1.ListIncidentsResponse, error) {
	return nil, status.Error(codes.Unimplemented, "incidents are not stored yet")
}
