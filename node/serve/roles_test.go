package serve

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/api/treelinev1"
)

// The question has no period, so one that is let in is refused for that.
func TestOnlyATokenMadeForItMayAsk(t *testing.T) {
	s := startStands(t, "a")[0]
	ctx, conn := s.connect(t, "critical")
	for roles, want := range map[secret.Roles]struct {
		code  codes.Code
		http  int
		words string
	}{
		0:          {codes.PermissionDenied, http.StatusForbidden, "treeline token create --role ask"},
		secret.Ask: {codes.InvalidArgument, http.StatusBadRequest, "no period"},
	} {
		bearer := "Bearer " + must(s.ring.NewToken(time.Now().Add(time.Hour), "critical", roles)).Reveal()
		ctx := metadata.NewOutgoingContext(ctx, metadata.Pairs("authorization", bearer))
		err := conn.Invoke(ctx, treelinev1.Flows_Ask_FullMethodName, &treelinev1.Question{}, &treelinev1.AskResponse{})
		if status.Code(err) != want.code || !strings.Contains(err.Error(), want.words) {
			t.Errorf("%v over gRPC: got %v", roles.Names(), err)
		}
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/api/v1/ask", nil)
		r.Header.Set("Authorization", bearer)
		s.httpHandler().ServeHTTP(w, r)
		if w.Code != want.http || !strings.Contains(w.Body.String(), want.words) {
			t.Errorf("%v over HTTP: got %d %s", roles.Names(), w.Code, w.Body)
		}
	}
}
