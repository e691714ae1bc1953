// Package playback turns flow records back into seconds of traffic.
//
// An exporter holds a flow for up to its active timeout, and then tells of it all at once.
// By then the seconds in which it passed have been answered for. So a [Player] plays each
// record at its own pace from its arrival, taking its traffic as even over its span. Every
// packet counts once, some seconds after it passed, and a steady flow reads steady.
//
// A flow's first record starts a [Margin] after it arrives. Each later one starts where the
// last one ends, so the flow keeps one delay, and the margin takes up the exporter's jitter.
// A record of a moment counts at once, unless its flow is being played. Where flows are very
// many, the light ones take turns, and have a part only every few seconds.
//
// The parts of a record add up to it exactly, with two exceptions, both for old traffic:
//
//   - Of a record that spans over [flow.LongestTimeout], only that much is played. The rest
//     is told of meanwhile as [Second].Unplayed, since the span may come from a wrong clock,
//     unless the record has running totals.
//   - Some exporters give the start of the whole flow in every record. The first that is heard
//     of an old flow then spans far more than the timeout, and would delay the flow by as much.
//     When the next record shows this, what is left of the time before [Player].Since is skipped.
//
// A Player is a plain value, with no goroutine, clock, socket or lock. Times are Unix
// nanoseconds, given by the caller.
package playback
