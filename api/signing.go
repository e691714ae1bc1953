package api

import (
	"context"
	"os"
	"os/user"
	"strings"
	"time"

	"google.golang.org/grpc/credentials"

	"github.com/treeline-net/treeline/api/secret"
	v1 "github.com/treeline-net/treeline/api/treelinev1"
)

// A node may hold no secret, and yet must sign a change, or show other sites that a question is
// allowed. So a client that has the secret sends a short-lived token along with such a call.

// signerLife allows for clocks that differ.
const signerLife = time.Hour

// sentRoles has the roles of that token, for each call that takes one.
var sentRoles = map[string]secret.Roles{
	v1.Flows_Ask_FullMethodName:      secret.Read | secret.Ask,
	v1.Flows_Explain_FullMethodName:  secret.Read | secret.Ask,
	v1.Treeline_Why_FullMethodName:   secret.Read | secret.Ask, // for the addresses of clients
	v1.Incidents_List_FullMethodName: secret.Read | secret.Ask, // for explanations

	v1.Metrics_Apply_FullMethodName:      secret.Administer,
	v1.Metrics_Delete_FullMethodName:     secret.Administer,
	v1.Rules_Apply_FullMethodName:        secret.Administer,
	v1.Rules_Delete_FullMethodName:       secret.Administer,
	v1.Alerts_Apply_FullMethodName:       secret.Administer,
	v1.Alerts_Delete_FullMethodName:      secret.Administer,
	v1.Serves_Apply_FullMethodName:       secret.Administer,
	v1.Serves_Delete_FullMethodName:      secret.Administer,
	v1.Floods_Apply_FullMethodName:       secret.Administer,
	v1.Floods_Delete_FullMethodName:      secret.Administer,
	v1.Privacy_SetMask_FullMethodName:    secret.Administer,
	v1.Privacy_SetKeeping_FullMethodName: secret.Administer,
	v1.Admin_Retire_FullMethodName:       secret.Administer,
	v1.Admin_Relearn_FullMethodName:      secret.Administer,
	v1.Admin_Revoke_FullMethodName:       secret.Administer,
	v1.Admin_RevokeSite_FullMethodName:   secret.Administer,
	v1.Admin_Renew_FullMethodName:        secret.Administer | secret.Rotate,
}

// SentRoles gives the roles of the token that a client with the secret sends along with
// a call, by gRPC's full name. With none, it sends no token.
func SentRoles(method string) secret.Roles { return sentRoles[method] }

// signers makes those tokens anew for each call. There is one from each secret, since
// during a rotation the node may trust only some.
type signers struct {
	ring secret.Ring
	name string
}

func (s signers) GetRequestMetadata(ctx context.Context, _ ...string) (map[string]string, error) {
	call, _ := credentials.RequestInfoFromContext(ctx)
	claims := secret.Claims{
		Name: s.name, Roles: SentRoles(call.Method), MaxClass: "critical", Expires: time.Now().Add(signerLife),
	}
	if claims.Roles == 0 {
		return nil, nil
	}
	var tokens []string
	for _, one := range s.ring {
		token, err := secret.Ring{one}.IssueToken(claims)
		if err != nil {
			return nil, err
		}
		tokens = append(tokens, "Bearer "+token.Reveal())
	}
	return map[string]string{"authorization": strings.Join(tokens, ",")}, nil
}

func (signers) RequireTransportSecurity() bool { return true }

// whoAmI is user@host, as far as they are known.
func whoAmI() string {
	host, _ := os.Hostname() // the name only serves the log
	name := []rune("@" + host)
	if me, err := user.Current(); err == nil {
		name = append([]rune(me.Username), name...)
	}
	return string(name[:min(len(name), secret.MaxName)])
}
