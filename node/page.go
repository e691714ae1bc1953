package node

import (
	"net/netip"
	"net/url"
	"strings"

	"github.com/treeline-net/treeline/node/config/setting"
)

// checkPageURL gives --page-url as links begin with it, or "" if there is none.
func checkPageURL(typed string) (string, error) {
	typed = strings.TrimSpace(typed)
	if typed == "" {
		return "", nil
	}
	u, err := url.Parse(typed)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" ||
		u.User != nil || strings.ContainsAny(typed, "?# <>`") {
		return "", setting.Errorf("page-url", "bad --page-url; give the page's address as a browser opens it, "+
			"like https://treeline.example.net/, with no password, ? or #")
	}
	return strings.TrimSuffix(u.String(), "/") + "/", nil
}

// ownPageURL is where the node itself serves the page, or "" if it serves none. reached is
// the address at which its peers reach it.
func (n *Node) ownPageURL(reached netip.Addr) string {
	if n.http == nil {
		return ""
	}
	address := n.HTTPAddress()
	if address.Addr().IsLoopback() {
		return "http://" + address.String() + "/"
	}
	if address.Addr().IsUnspecified() {
		address = netip.AddrPortFrom(reached, address.Port())
	}
	return "https://" + address.String() + "/"
}
