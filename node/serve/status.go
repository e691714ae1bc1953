package serve

import (
	"cmp"
	"context"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/privacy"
	"github.com/treeline-net/treeline/node/cluster/store"
	"github.com/treeline-net/treeline/node/config/priority"
	"github.com/treeline-net/treeline/node/history"
	"github.com/treeline-net/treeline/node/history/kept"
	"github.com/treeline-net/treeline/node/query"
)

// A dataFile is one that the node writes.
type dataFile struct {
	name    string
	failure error // of the last write
}

func (s *Server) files() (files []dataFile) {
	if s.Feed.Store != nil {
		files = append(files, dataFile{store.FileName, s.Feed.SaveFailure()})
	}
	if s.Keeper.Store != nil {
		files = append(files, dataFile{history.FileName, s.Keeper.Store.Failure()})
	}
	if s.Kept != nil {
		files = append(files, dataFile{kept.FolderName, s.Kept.Status().Failure})
	}
	return files
}

func describeKept(status kept.Status) *treelinev1.KeptFlows {
	flows := &treelinev1.KeptFlows{
		Files: uint32(status.Files), Bytes: uint64(status.Bytes), MaxBytes: uint64(status.MaxBytes),
		Unreadable: status.Unreadable, Off: status.Off, UnmaskedFiles: uint32(status.Exposed),
	}
	if status.Off {
		flows.MaxBytes = 0
	}
	if !status.Since.IsZero() {
		flows.Since = timestamppb.New(status.Since)
	}
	if !status.FineSince.IsZero() {
		flows.FineSince = timestamppb.New(status.FineSince)
	}
	if status.MaxAge > 0 {
		flows.MaxAgeS = new(uint64(status.MaxAge.Seconds()))
	}
	return flows
}

// status is how an overload is seen, so a question about this node never waits,
// unless its token is capped below critical.
func (s *Server) status(
	ctx context.Context, class priority.Class, request *treelinev1.StatusRequest,
) (response *treelinev1.StatusResponse, err error) {
	if request.GetSite() == "" && capOf(ctx) == priority.Critical {
		return s.describeNode(ctx)
	}
	zone, err := query.ParseZone(cmp.Or(request.GetSite(), string(s.site())))
	if err != nil {
		return nil, err
	}
	err = s.Queries.Admission.AdmitInquiry(ctx, class, zone, func() (err error) {
		response, err = s.statusOf(ctx, dht.Site(zone))
		return err
	})
	return response, err
}

func (s *Server) statusOf(ctx context.Context, site dht.Site) (*treelinev1.StatusResponse, error) {
	known := s.Overlay.Snapshot()
	switch {
	case site == known.Site:
		return s.describeNode(ctx)
	case !known.Roster.Sites().Has(site):
		return nil, unknownSite(site)
	}
	return s.Queries.StatusAt(ctx, site)
}

func (s *Server) describeNode(ctx context.Context) (*treelinev1.StatusResponse, error) {
	node := &treelinev1.StatusResponse{
		Site: string(s.site()), Listen: s.Address.String(), Started: timestamppb.New(s.started),
		GossipBytesSent: s.Gossip.BytesSent(),
		ClusterWarnings: s.Gossip.Warnings(), Queues: s.Queries.Admission.Queues(),
	}
	if address := s.Gossip.Address(); address.IsValid() {
		node.Gossip = new(address.String())
	}
	if relay := s.Gossip.Relay(); relay != "" {
		node.Relay = new(string(relay))
	}
	if privacy.Of(s.Ledger).Unsure {
		node.ClusterWarnings = append(node.ClusterWarnings, "this node hides all addresses until another has told it "+
			`the cluster's mask; check --join, or if no other will run, give this one "treeline mask set" or "lift"`)
	}
	if offset := s.Gossip.ClockOffset(); offset != nil {
		node.ClockOffsetS = new(offset.Seconds())
	}
	for _, m := range s.Metrics.Current().Metrics {
		node.Metrics = append(node.Metrics, m.Name)
	}
	for _, file := range s.files() {
		described := &treelinev1.DataFile{Name: file.name}
		if file.failure != nil {
			described.Problem = new(text(file.failure.Error()))
		}
		node.Files = append(node.Files, described)
	}
	if s.Kept != nil {
		node.Kept = describeKept(s.Kept.Status())
	}
	proto.Merge(node, s.Feed.Status().Described)
	if err := s.Overlay.DescribeLinks(ctx, node); err != nil {
		return nil, unavailable(err)
	}
	node.Total.BytesSent += s.Keeper.BytesSent()
	return node, nil
}

// text makes a file's name fit for protobuf, whose strings must be UTF-8.
func text(s string) string { return strings.ToValidUTF8(s, "?") }
