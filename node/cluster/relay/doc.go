// Package relay carries the gRPC connections of sites that can only dial out. Such a site has one TCP
// connection, to the gRPC port of its relay, and each call on that is a tunnel: it stands for one
// connection between two nodes. Those shake hands inside it as they would outside, so a relay
// can neither read nor change what it carries. It owns the tunnels, and goes by gossip for who
// carries whom.
//
// To call a node, the site opens a tunnel that names it, and the relay connects that onward. To be
// called, it keeps a few spare tunnels open. A caller opens a tunnel to the site's relay, which joins
// it to a spare one, and the site opens another.
package relay
