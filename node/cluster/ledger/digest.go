package ledger

import "github.com/cespare/xxhash/v2"

// maxBuckets bounds what two nodes send to find where their ledgers differ.
const maxBuckets = 512

// Digest is the same for two ledgers that have the same entries.
func (l *Ledger) Digest() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.digest
}

// Revocations is the same for two ledgers that have revoked the same sites and tokens.
func (l *Ledger) Revocations() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.revoked
}

func (e Entry) revocationHash() uint64 {
	if e.Kind != Expelled && e.Kind != Revoked {
		return 0
	}
	return e.hash()
}

// Buckets deals the entries into buckets by their keys, and returns each one's digest.
// There is at least one.
func (l *Ledger) Buckets() []uint64 {
	entries := l.All()
	return digests(entries, min(len(entries)+1, maxBuckets))
}

// Differing returns the entries of the buckets in which another node's ledger differs.
// It returns none to a node of another cluster.
func (l *Ledger) Differing(cluster ClusterID, buckets []uint64) []Entry {
	entries := l.All()
	if cluster != l.Cluster() || len(buckets) == 0 || len(buckets) > maxBuckets {
		return nil
	}
	own := digests(entries, len(buckets))
	var differing []Entry
	for _, e := range entries {
		if i := e.bucket(len(buckets)); own[i] != buckets[i] {
			differing = append(differing, e)
		}
	}
	return differing
}

func digests(entries []Entry, buckets int) []uint64 {
	sums := make([]uint64, buckets)
	for _, e := range entries {
		sums[e.bucket(buckets)] += e.hash()
	}
	return sums
}

func (e Entry) bucket(buckets int) uint64 { return xxhash.Sum64String(e.Key()) % uint64(buckets) }
