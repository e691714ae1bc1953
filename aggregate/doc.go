// Package aggregate turns what the sites measure into answers for every zone.
//
// A Window holds a site's recent input for one metric. An Engine is one node's part
// of all the trees. Both are plain values: time, membership and frames go in, and
// frames come out. The caller owns every clock, socket and goroutine, and the same
// calls give the same frames. The package knows nothing of packets, of any particular
// metric or of rules, and builds only on dht and precision.
//
// Its contract: every Answer's ranges contain the traffic that passed the sites that
// it covers, at its tick, with the answer's confidence. That holds whatever is delayed
// or lost, and however the nodes' views differ, as long as each Stream keeps its order.
//
// # Driving an engine
//
// The caller tells the engine what has happened, with SetView, Close, Receive, Lose
// and Ask, and then calls Step. The Output says which streams to close, what to send,
// which answers have come, and when to call Step again if nothing happens first.
//
// # Trees
//
// Each metric has a tree, with the sites as leaves and the zones as inner vertices.
// For each vertex dht ranks the sites beneath it, and the first that is live is its
// host. Nobody is elected. A child reports to whichever node it believes to be its
// parent's host, and a node computes any vertex to which somebody reports. Each report
// says which sites it covers, and a vertex adds up only children that share no site.
// So nodes that disagree about a host give answers that cover less, but none that
// counts a site twice.
//
// A child opens one stream to each host that it needs, for all its trees. Reports, asks
// and checks go up it; grants, answers, waits and versions come down; memos go both ways.
//
// # Reports
//
// A child promises its parent a range for each value. Its first Report on an edge is a
// snapshot of those promises. After that it sends one Report a tick, with only the
// ranges that no longer contain their values, or have become too wide. In calm traffic
// that is none, and the report says only that the tick is done. Reports build on each
// other, so when a stream ends both sides drop all that rested on it, and the child
// begins the next with a snapshot.
//
// A keyed metric lists its heavier keys, and promises that all others lie under a floor.
// A child for which sending every change would cost less does that, and is called exact.
// Both ends take back, unasked, what has left the window; expiry.go tells how.
//
// # Doubts
//
// Those ranges are of what the sites counted, and budgets, focus and tolerances are about
// nothing else. A count is not the traffic where it is scaled up from samples, where packets
// were lost, or where two sites saw the same ones. So each cell and key also has a
// precision.Doubt, which a child promises as it does a range, and revises as seldom. Parents
// add the doubts up, and only an answer widens its ranges by them. Where there is no doubt,
// nothing is kept or sent for it.
//
// # Traffic that is counted elsewhere
//
// Where each packet has an owner, a site counts what belongs to others apart, in the windows
// that Window.Elsewhere gives. Its own answers add those, a zone that holds the owners leaves
// them out, and any other zone raises its upper ends by them. elsewhere.go tells how.
//
// # Ticks
//
// Ticks fall on whole seconds of the sites' clocks. A vertex settles a tick when every
// live child has reported it, or else at a deadline that grows with its height, so that
// a parent outwaits its children. A child that is late is missing from that tick: its
// old ranges never stand in for new ones. To settle is to add up the children, answer
// those who ask, and report to the parent just as a site does. A replay has no deadlines.
//
// # Grants
//
// The widths of children's ranges add up in their parent. So the root divides the
// metric's tolerance among its children, and each of those divides its own part, by the
// precision.Policy. A Grant tells a child its allowance, and which keys are in focus:
// those near the threshold further up, which it must keep narrow even if they are light
// where it is. Each of those has a width of its own. A grant shapes only later promises, unless
// it asks the child to amend its last report; round.go tells when. One that is lost or late can
// make an answer wider than its tolerance, which the answer then says, but never wrong.
//
// # Overlap
//
// Two sites may count the same packet. The reports of one tree, whose spec CarriesFlows, also
// have the changes of a sample of flows; see package overlap. Each vertex compares its children's
// samples and passes their merger up. Its Verdict says which children share traffic, and how many
// bytes at most. That goes down in grants to every site beneath it, when it has changed. The host
// of the same vertex in any other tree is one of those sites, and lowers its sums' lo by the verdict.
//
// # Leases
//
// A node that wants a topic sends its host an Ask each second, which takes or renews
// a lease of five. The host sends the latest answer at once, and one for each tick while
// the lease lasts. There is no message to end a lease. If the first answer is far off, the
// host sends a Wait.
//
// # Failover
//
// Gossip is slow to call a node down, so children watch their hosts themselves. A host
// acknowledges every frame within about a second, if only with an empty one. One that leaves
// a frame unacknowledged for two becomes a suspect: its children send their snapshots, and askers
// their asks, to the next in rank, which they have sounded out meanwhile. They go on probing the
// suspect, and return when it answers. A host that no child has reached for as long concludes that
// it cannot be dialled, and follows them. A new host needs nothing from the old one, since the
// children's snapshots are the vertex's whole state.
//
// # Versions
//
// Snapshots and asks carry the hash of the sender's spec. A host with another turns them
// away with a Version, and the sender passes over it in that tree, checking each second
// whether it still differs. Keys may be private, so a keyed metric checks before it sends any.
//
// # Trees of events
//
// A file of rules has a tree too, defined by an EventSpec. It has the same hosts, ticks,
// coverage, leases and failover, but its reports carry each tick's events instead of
// ranges. The engine runs no rule. When such a vertex settles a tick, Step pauses and
// yields what was Gathered; the caller runs its rules, for as long as it sees fit, and
// hands the Batch to Resume. What the caller keeps at a vertex, such as earlier answers
// for a new asker, the engine reaches through an EventHost.
//
// # Memos
//
// Rules have state that snapshots do not restore. A Batch may hold a Memo of the little
// that must outlive the host. The host copies it down to the nodes that report to it,
// and they hand it to whichever host they turn to next, where it comes back as part of
// what is Gathered. The highest version wins.
package aggregate
