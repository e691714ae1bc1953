// Package congestion judges a site, and each of its areas, by what its clients meet with.
//
// Congestion is many subscribers suffering, so a verdict is a poll. For each of five signs a
// client has one vote in the window, however much it sends: a capped score of its latest samples,
// which replaces its earlier vote. A poll learns in calm how its votes usually fall. It is raised
// when their mean is far above that, further than chance could bring it, and not just for a moment.
// A large rise that holds for some seconds is judged on its own votes, without waiting for the window.
//
// Each area has its own polls. The site has two for each sign. In one, a client counts by how far
// it is above its own area's baseline, so that a changing mix of near and far clients moves
// nothing. In the other it counts as it is, which serves while few areas have a baseline.
//
// Two more signs, the utilisation each way, need neither votes nor baselines. A full link adds
// weight to what clients say, and speaks for them where they cannot be heard.
//
// A client votes, and founds an area, only once it has completed a round trip, which a flood's spoofed
// sources do not. Closing a second visits only the areas that had traffic in the window, and no client.
//
// A Detector is a plain value, with no goroutine, clock, socket or lock, and sees nothing but
// the deltas of flows. Times are Unix nanoseconds, given by the caller.
package congestion
