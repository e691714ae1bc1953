// Package netflow reads what routers say about their traffic: NetFlow v1, v5, v7
// and v9, IPFIX and sFlow v5.
//
// It owns all that is known of each exporter: its templates, sampling rates and
// sequence numbers, and which of its packets another exporter has reported too. It
// knows no metric, tick or peer. Only a [Collector] does I/O, on its one UDP socket.
// A [Decoder] is a plain value for one goroutine, which turns datagrams into [Record]s.
// It has no clock: the caller gives each datagram's time, in Unix nanoseconds.
//
// # The way of a datagram
//
// A datagram comes from a Collector, or from a capture by way of [Decoder.AddFrame],
// which puts IP fragments together. [Decoder.Add] finds its format and its exporter,
// by the sender's address, and reads its header (format.go). An exporter may run
// several streams, one for each port, format and observation domain. Six stages follow.
// Together they make each packet that the routers saw count once, at its right weight.
//
// 1. Copies. A UDP relay may deliver a datagram twice, even from two addresses. One whose
// bytes have been seen before goes no further (copies.go), and senders that deliver the
// same datagrams are treated as one exporter from then on (relays.go).
//
// 2. Sequence numbers. The datagram's number is held against those before it in its
// stream. Numbers that were skipped count as lost if they have not come a second later
// (sequence.go). An exporter may number its records, so this stage ends after they are read.
//
// 3. Templates. NetFlow v9 and IPFIX send the layout of their records apart from the
// records (netflow.go, template.go). A template maps the elements that matter to fields
// (fields.go, vendors.go). Records that have overtaken their template wait a few seconds
// for it (overtaking.go). The older versions of NetFlow have one fixed layout, and sFlow
// carries the headers of sampled packets (sflow.go, headers.go).
//
// 4. Counters. A record's counters become the traffic that it adds, in each direction
// (counters.go). A running total loses what its flow's last record had (totals.go), and a
// firewall's teardown what its updates had (firewall.go). The outgoing counters mean the
// reverse direction on some devices only, and the records show which (outgoing.go). A record
// that gives the start of its whole flow spans only the time since the last (spans.go).
//
// 5. Rates. The record gets its sampling rate. One that the operator forces comes first
// (rates.go), then the record's own (rating.go), then the narrowest that the exporter has
// stated in an option record (sampling.go, lookup.go), then the operator's default. A record
// that may be sampled at a rate that is not known is marked Unrated (waiting.go). An sFlow
// sample also stands for those that its agent dropped, or that were lost (drops.go).
//
// 6. Overlap. A router's two sides (sides.go), or two routers on one path (overlap.go,
// matching.go), may report the same packets in different records. The part of a record
// that has been counted already is marked, and [Record.Delta] leaves it out.
//
// Beside these stages, a record's flags, interfaces and the like are read (marks.go), and its
// interfaces get the names that the exporter has sent for them (routes.go). sFlow's counter
// samples give how full each port is, for [Decoder.Links] (links.go).
//
// The record then goes to [Config].OnRecord. Any stage may leave a [Note] for the operator
// on what it had to assume. Stated rates outlive a restart as a [Memory], and
// [Decoder.Hindsight] applies them to the start of a capture on a second reading.
//
// # From records to the traffic
//
// A sampled record has a variance (variance.go). All else that lies between the records and
// the traffic is gathered for [Decoder.Doubt] (doubt.go): the weight of one sample, what lost
// datagrams may have held (loss.go), and what two samplers may both have counted (rivals.go).
//
// # Adding an export format
//
// In format.go, add a constant and its name, and a case to formatOf, begins and header.
// Write the reader in a file of its own, and call it from Decoder.decode; readFixed in
// netflow.go is the shortest model. The reader sets d.position.records and calls
// trackSequence once. Then, for each record, it fills d.record and calls emit with the
// rate that the record states. If the format always numbers datagrams, say so in
// beginSequence. Copies, rates and overlap then work for it unchanged. Package netflowtest
// is the place for code that builds such datagrams for tests.
//
// A vendor's element in v9 or IPFIX needs only an entry in vendors.go.
package netflow
