package link

import (
	"context"
	"strings"

	"google.golang.org/grpc/metadata"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/secure"
)

// A call names both of its ends, since an address may pass to another site. Nodes whose
// frames mean something else have other keys, and so refuse each other's streams.
const callerKey, calleeKey = "treeline-caller", "treeline-callee"

// Naming returns the context for a call from one site to another.
func Naming(ctx context.Context, caller, callee dht.Site) context.Context {
	return metadata.AppendToOutgoingContext(ctx, callerKey, string(caller), calleeKey, string(callee))
}

// Named returns the sites that a call names. The caller is sound if its credentials name no other.
func Named(ctx context.Context) (caller, callee dht.Site, sound bool) {
	named := func(key string) dht.Site {
		return dht.Site(strings.Join(metadata.ValueFromIncomingContext(ctx, key), ","))
	}
	caller, proven := named(callerKey), secure.CallerOf(ctx).Site
	return caller, named(calleeKey), caller.Valid() && (proven == "" || proven == caller)
}
