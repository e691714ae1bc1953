package serves

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/cluster/registry"
)

// Apply replaces what some sites of the roster serve. If anything is wrong, nothing changes.
// A claim that stands is not written again, so a script may apply the same file as often as it likes.
func (c *Catalog) Apply(
	by secret.Credential, messages []*treelinev1.Claim, roster dht.Set,
) (*treelinev1.ApplyServesResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.load()
	claims, err := c.check(messages, roster)
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	response, stored := &treelinev1.ApplyServesResponse{}, c.ledger.List(ledger.Serves)
	var entries []ledger.Entry
	for _, claim := range claims {
		slices.SortFunc(claim.Prefixes, netip.Prefix.Compare)
		outcome := outcomeOf(claim, c.histories[claim.Site].latest())
		response.Sites = append(response.Sites, &treelinev1.Applied{Name: string(claim.Site), Outcome: string(outcome)})
		if outcome == registry.Unchanged {
			continue
		}
		parts, err := encode(claim)
		if err != nil {
			return nil, status.Error(codes.Internal, err.Error())
		}
		entries = append(entries, parts...)
		entries = append(entries, deletions(claim.Site, len(parts), stored)...)
	}
	if len(entries) > 0 {
		response.From, err = c.write(by, entries)
	}
	return response, err
}

func (c *Catalog) check(messages []*treelinev1.Claim, roster dht.Set) ([]Claim, error) {
	var claims []Claim
	for _, message := range messages {
		claim, err := Parse(message)
		if err != nil {
			return nil, err
		}
		claims = append(claims, claim)
	}
	if err := CheckSites(claims, roster); err != nil {
		return nil, err
	}
	return claims, Check(claims, c.standing())
}

// standing gives each site's latest claim, by name.
func (c *Catalog) standing() (claims []Claim) {
	for _, site := range slices.Sorted(maps.Keys(c.histories)) {
		if claim := c.histories[site].latest(); claim != nil {
			claims = append(claims, *claim)
		}
	}
	return claims
}

func outcomeOf(claim Claim, old *Claim) registry.Outcome {
	switch {
	case old == nil:
		return registry.Created
	case slices.Equal(old.Prefixes, claim.Prefixes):
		return registry.Unchanged
	}
	return registry.Changed
}

// Delete takes back what a site has said.
func (c *Catalog) Delete(by secret.Credential, typed string) (*treelinev1.DeleteServesResponse, error) {
	site, err := dht.ParseSite(typed)
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	entries := deletions(site, 0, c.ledger.List(ledger.Serves))
	if len(entries) == 0 {
		return nil, status.Errorf(codes.NotFound,
			`%s has not said what it serves; "treeline serves list" shows the sites that have`, site)
	}
	from, err := c.write(by, entries)
	return &treelinev1.DeleteServesResponse{Site: string(site), From: from}, err
}

// write returns when the entries take effect, once they are on the disk.
func (c *Catalog) write(by secret.Credential, entries []ledger.Entry) (*timestamppb.Timestamp, error) {
	written, err := c.ledger.WriteAll(by, entries...)
	if err := registry.Saved(c.ledger, err); err != nil {
		return nil, err
	}
	return timestamppb.New(date(written.UnixMicro()).from().Time()), nil
}

// List gives the latest claims of a zone's sites, by name.
func (c *Catalog) List(zone dht.Vertex, roster dht.Set) *treelinev1.ListServesResponse {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.load()
	list, conflicts := &treelinev1.ListServesResponse{}, conflictsOf(c.standing())
	for _, site := range slices.Sorted(maps.Keys(c.histories)) {
		h := c.histories[site]
		if !zone.MayHold(site) || h.latest() == nil && h.problem == nil {
			continue
		}
		listed := &treelinev1.ListedClaim{From: timestamppb.New(h.dates[0].from().Time())}
		list.Sites = append(list.Sites, listed)
		if h.problem != nil {
			listed.Serves, listed.Problem = &treelinev1.Claim{Site: string(site)}, new(h.problem.Error())
			continue
		}
		listed.Serves = h.latest().Message()
		switch {
		case !roster.Has(site):
			listed.Problem = new("it is off the roster, so its traffic counts wherever it is seen; " +
				"give its prefixes to another site, or delete them")
		case conflicts[site] != "":
			listed.Problem = new(conflicts[site])
		}
	}
	return list
}

// conflictsOf words an overlap, for each site that has one with a site before it.
func conflictsOf(claims []Claim) map[dht.Site]string {
	var all mentions
	conflicts := map[dht.Site]string{}
	for _, claim := range claims {
		for i, prefix := range claim.Prefixes {
			earlier, overlaps := all.add(mention{&claim, i})
			if overlaps && conflicts[claim.Site] == "" {
				conflicts[claim.Site] = fmt.Sprintf("%s overlaps %s, as both were applied at once. Until you change "+
					"one, the longer prefix wins, and then the site that is first by name", prefix, earlier)
			}
		}
	}
	return conflicts
}
