// Package flood finds floods: traffic that its receiver does not take part in, far above that
// receiver's usual rate. Everything in it is a plain value, with no goroutine, clock or socket.
//
// At each site a [Detector] is given every flow's delta. It sets aside the traffic of conversations,
// adds up the rest by destination, and learns what is usual for each address and prefix. Each second
// it lists the targets that have risen, with their rates above the usual. It lists far less than a
// flood, since other sites may have the rest, and in calm it lists next to nothing.
//
// The built-in metric "floods" adds those rises up every zone. [Rises] reads one answer of it, of a
// zone or a site, joins the rises that are parts of one target, and gives those over the least rate.
// A [Tracker] follows them from answer to answer, and says when an attack begins and ends.
//
// A [Watch] is a site's Detector and Tracker together. docs/reference/floods.md has the rules
// as an operator sees them.
package flood
