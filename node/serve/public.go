package serve

import (
	"context"
	"net/netip"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/link"
)

const (
	// queryTimeout outlasts a failover, or the wait for a slow metric's first tick.
	queryTimeout = 8 * time.Second
	// peerTimeout is how long a node waits when it asks another for a client.
	peerTimeout = 2 * time.Second
)

type public struct {
	treelinev1.UnimplementedTreelineServer
	node    Node
	answers *Answers
}

func (p *public) follow(ctx context.Context, request *treelinev1.QueryRequest) (*topic, error) {
	name, err := parseTopic(request.GetMetric(), request.GetZone())
	if err != nil {
		return nil, err
	}
	return p.answers.follow(ctx, name)
}

func (p *public) Query(ctx context.Context, request *treelinev1.QueryRequest) (*treelinev1.Answer, error) {
	t, err := p.follow(ctx, request)
	if err != nil {
		return nil, err
	}
	defer p.answers.leave(t)
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	answer, err := p.answers.after(ctx, t, nil)
	if err != nil {
		return nil, status.Errorf(codes.Unavailable, "the zone's host has given no answer in %v; try again, or see \"treeline tree %s\"", queryTimeout, request.GetMetric())
	}
	return api.EncodeAnswer(answer, int(request.GetLimit())), nil
}

func (p *public) Watch(request *treelinev1.QueryRequest, stream treelinev1.Treeline_WatchServer) error {
	t, err := p.follow(stream.Context(), request)
	if err != nil {
		return err
	}
	defer p.answers.leave(t)
	answer, err := p.answers.after(stream.Context(), t, nil)
	for ; err == nil; answer, err = p.answers.after(stream.Context(), t, answer) {
		if err := stream.Send(api.EncodeAnswer(answer, int(request.GetLimit()))); err != nil {
			return err
		}
	}
	return err
}

func (p *public) Sites(ctx context.Context, request *treelinev1.SitesRequest) (*treelinev1.SitesResponse, error) {
	zone, err := parseZone(request.GetZone())
	if err != nil {
		return nil, err
	}
	response := &treelinev1.SitesResponse{}
	return response, inspect(ctx, p.node, func(s State) error {
		response.Self = string(s.Site)
		view := s.Engine.View()
		for _, name := range view.Sites(zone) {
			site := &treelinev1.Site{Site: string(name), State: "live"}
			if s.Down.Has(name) {
				site.State = "down"
			} else if view.Down.Has(name) {
				site.State = "unreachable"
			}
			if address, known := s.Addresses[name]; known {
				site.Address = new(address.String())
			}
			response.Sites = append(response.Sites, site)
		}
		return s.checkZone(zone)
	})
}

func (p *public) Status(ctx context.Context, request *treelinev1.StatusRequest) (*treelinev1.StatusResponse, error) {
	var site dht.Site // stays empty for this node
	var address netip.AddrPort
	err := inspect(ctx, p.node, func(s State) error {
		zone, err := parseZone(request.GetSite())
		switch named := dht.Site(zone); {
		case err != nil, request.GetSite() == "", named == s.Site:
			return err
		case !s.Roster.Sites().Has(named):
			return status.Errorf(codes.NotFound, "unknown site %q; \"treeline sites\" lists them", zone)
		default:
			site, address = named, s.Addresses[named]
			return nil
		}
	})
	if err != nil {
		return nil, err
	}
	if site != "" {
		return statusAt(ctx, site, address)
	}
	response, err := p.node.Status(ctx)
	if err != nil {
		return nil, unavailable(err)
	}
	return response, nil
}

func statusAt(ctx context.Context, site dht.Site, address netip.AddrPort) (*treelinev1.StatusResponse, error) {
	var response *treelinev1.StatusResponse
	err := callPeer(ctx, address, func(ctx context.Context, conn grpc.ClientConnInterface) (err error) {
		response, err = treelinev1.NewTreelineClient(conn).Status(ctx, &treelinev1.StatusRequest{})
		return err
	})
	if err != nil || response.GetSite() != string(site) {
		return nil, status.Errorf(codes.Unavailable, "site %s does not answer; \"treeline sites\" shows whether it is down", site)
	}
	return response, nil
}

func callPeer(ctx context.Context, address netip.AddrPort, call func(context.Context, grpc.ClientConnInterface) error) error {
	conn, err := link.Connect(address)
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	return call(ctx, conn)
}
