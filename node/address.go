package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"syscall"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/node/config/setting"
)

// The addresses that a node uses unless it is told otherwise, besides
// api.DefaultAddress for gRPC.
const (
	DefaultGossip = "127.0.0.1:7401"
	DefaultHTTP   = "127.0.0.1:7402"
)

// examples has a good value for each setting that takes a host and a port.
var examples = map[string]string{
	"listen": api.DefaultAddress, "gossip": DefaultGossip, "join": DefaultGossip, "http": DefaultHTTP,
	"dial-out": "192.0.2.1:7400",
}

// addresses are a config's, checked.
type addresses struct {
	listen, gossip, http netip.AddrPort // http may be absent
	advertise            netip.Addr     // absent if peers use the two above
	seeds                []string
	dialsOut             bool // then gossip is absent
}

func (c *Config) addresses() (a addresses, err error) {
	a.listen, err = c.bindAddress("listen", c.Listen)
	if err != nil {
		return a, err
	}
	a.dialsOut = len(c.DialOut) > 0
	if !a.dialsOut {
		a.gossip, err = c.bindAddress("gossip", c.Gossip)
	}
	if err != nil {
		return a, err
	}
	if c.HTTP != "" {
		a.http, err = c.bindAddress("http", c.HTTP)
		if err != nil {
			return a, err
		}
	}
	if collide(a.listen, a.gossip) || collide(a.listen, a.http) || collide(a.gossip, a.http) {
		const form = "two of listen (%s), gossip (%s) and http (%s) have one port; give each its own"
		return a, fmt.Errorf(form, c.Listen, c.Gossip, cmp.Or(c.HTTP, "none"))
	}
	name, seeds := "join", c.Join
	if a.dialsOut {
		name, seeds = "dial-out", c.DialOut
	}
	if a.dialsOut && len(c.Join) > 0 {
		return a, setting.Errorf("join", "--dial-out takes the place of --join; give only one of them")
	}
	for _, text := range seeds {
		host, port, err := c.split(name, text)
		if err != nil {
			return a, err
		}
		if a.gossip.Addr().IsLoopback() && !onLoopback(host) {
			return a, unreachableGossip("join", text, a.gossip)
		}
		a.seeds = append(a.seeds, net.JoinHostPort(host, strconv.Itoa(int(port))))
	}
	if !a.dialsOut {
		a.advertise, err = c.advertised(a)
	}
	return a, err
}

// collide says whether two listeners would need the same port.
func collide(a, b netip.AddrPort) bool {
	samePort := a.Port() != 0 && a.Port() == b.Port()
	return samePort && (a.Addr() == b.Addr() || a.Addr().IsUnspecified() || b.Addr().IsUnspecified())
}

// split parses the host and port of the named setting. Without a secret a node trusts whoever
// reaches it, so then nothing beyond this machine may.
func (c *Config) split(name, text string) (string, uint16, error) {
	host, portText, err := net.SplitHostPort(strings.TrimSpace(text))
	port, badPort := strconv.ParseUint(portText, 10, 16)
	if err != nil || badPort != nil {
		const form = "--%s %q is no address; give a host and a port, like %s"
		return "", 0, setting.Errorf(name, form, name, text, examples[name])
	}
	if strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	if !onLoopback(host) && !c.identity().Has() {
		return "", 0, needsSecret(name, text)
	}
	return host, uint16(port), nil
}

func onLoopback(host string) bool {
	ip, _ := netip.ParseAddr(host)
	return ip.IsLoopback()
}

func unreachableGossip(name, text string, gossip netip.AddrPort) error {
	const form = "--%s %s is not on loopback, but no other machine can reach --gossip %s; " +
		"move that and --listen off loopback too"
	return setting.Errorf(name, form, name, text, gossip)
}

func needsSecret(name, text string) error {
	const form = "--%s %s is not on loopback, which takes a cluster secret; " +
		`make one with "treeline keygen", and give the node an --invitation-file from "treeline invite", ` +
		"or the secret itself with --secret-file"
	return setting.Errorf(name, form, name, text)
}

func (c *Config) bindAddress(name, text string) (netip.AddrPort, error) {
	host, port, err := c.split(name, text)
	if err != nil {
		return netip.AddrPort{}, err
	}
	ip, err := netip.ParseAddr(cmp.Or(host, "0.0.0.0"))
	if err != nil {
		const form = "--%s %s names no IP address; give one of this machine's, or 0.0.0.0 for all"
		return netip.AddrPort{}, setting.Errorf(name, form, name, text)
	}
	return netip.AddrPortFrom(ip.Unmap(), port), nil
}

// advertised is the address at which peers reach both gRPC and gossip, if that is
// not simply where each listens.
func (c *Config) advertised(a addresses) (netip.Addr, error) {
	listen, gossip := a.listen.Addr(), a.gossip.Addr()
	ip, err := netip.ParseAddr(strings.TrimSpace(c.Advertise))
	switch {
	case listen.IsLoopback() && !gossip.IsLoopback():
		const form = "other machines could gossip with this node but not reach --listen %s; move that off loopback too"
		return ip, setting.Errorf("listen", form, a.listen)
	case c.Advertise == "" && gossip.IsLoopback() && listen.IsUnspecified():
		return gossip, nil
	case c.Advertise == "" && (listen.IsUnspecified() || gossip.IsUnspecified()):
		return onlyAddress()
	case c.Advertise == "":
		return netip.Addr{}, nil
	case err != nil || ip.IsUnspecified():
		const form = "--advertise %q is no IP address; " +
			"give the one at which other nodes reach this machine, without a port"
		return ip, setting.Errorf("advertise", form, c.Advertise)
	case !ip.IsLoopback() && !c.identity().Has():
		return ip, needsSecret("advertise", c.Advertise)
	case !ip.IsLoopback() && gossip.IsLoopback():
		return ip, unreachableGossip("advertise", c.Advertise, a.gossip)
	default:
		return ip.Unmap(), nil
	}
}

// onlyAddress is the machine's address, where there is no choice to make.
func onlyAddress() (netip.Addr, error) {
	assigned, err := net.InterfaceAddrs()
	var candidates []netip.Addr
	for _, address := range assigned {
		prefix, err := netip.ParsePrefix(address.String())
		if err == nil && prefix.Addr().IsGlobalUnicast() {
			candidates = append(candidates, prefix.Addr())
		}
	}
	if err != nil || len(candidates) != 1 {
		const form = "this machine has the addresses %v; say at which one other nodes reach it, with --advertise"
		return netip.Addr{}, fmt.Errorf(form, candidates)
	}
	return candidates[0], nil
}

func listen(name string, address netip.AddrPort) (net.Listener, error) {
	config := net.ListenConfig{Control: limitUnread}
	config.SetMultipathTCP(false) // which lacks those limits
	listener, err := config.Listen(context.Background(), "tcp", address.String())
	if err != nil {
		return nil, cannotListen(name, address, err)
	}
	return listener, nil
}

func cannotListen(name string, address netip.AddrPort, err error) error {
	if cause, ok := errors.AsType[syscall.Errno](err); ok {
		err = cause
	}
	return setting.Errorf(name, "cannot listen on %s: %w; choose another address with --%s", address, err, name)
}

func addressOf(listener net.Listener) netip.AddrPort {
	address := listener.Addr().(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(address.Addr().Unmap(), address.Port())
}
