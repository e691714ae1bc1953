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

	"github.com/treeline-net/treeline/api"
)

// The addresses that a node uses unless it is told otherwise, besides
// api.DefaultAddress for gRPC.
const (
	DefaultGossip = "127.0.0.1:7401"
	DefaultHTTP   = "127.0.0.1:7402"
)

var examples = map[string]string{"--listen": api.DefaultAddress, "--gossip": DefaultGossip, "--join": DefaultGossip, "--http": DefaultHTTP}

// addresses are a config's, checked.
type addresses struct {
	listen, gossip, http netip.AddrPort // http may be absent
	advertise            netip.Addr     // absent if peers use the two above
	seeds                []string
}

func (c *Config) addresses() (a addresses, err error) {
	if a.listen, err = c.bindAddress("--listen", c.Listen); err != nil {
		return a, err
	}
	if a.gossip, err = c.bindAddress("--gossip", c.Gossip); err != nil {
		return a, err
	}
	if c.HTTP != "" {
		if a.http, err = c.bindAddress("--http", c.HTTP); err != nil {
			return a, err
		}
	}
	if collide(a.listen, a.gossip) || collide(a.listen, a.http) || collide(a.gossip, a.http) {
		return a, fmt.Errorf("two of listen (%s), gossip (%s) and http (%s) have one port; give each its own", c.Listen, c.Gossip, cmp.Or(c.HTTP, "none"))
	}
	for _, text := range c.Join {
		host, port, err := c.split("--join", text)
		if err != nil {
			return a, err
		}
		if a.gossip.Addr().IsLoopback() && !onLoopback(host) {
			return a, unreachableGossip("--join", text, a.gossip)
		}
		a.seeds = append(a.seeds, net.JoinHostPort(host, strconv.Itoa(int(port))))
	}
	a.advertise, err = c.advertised(a)
	return a, err
}

// collide says whether two listeners would need the same port.
func collide(a, b netip.AddrPort) bool {
	return a.Port() != 0 && a.Port() == b.Port() && (a.Addr() == b.Addr() || a.Addr().IsUnspecified() || b.Addr().IsUnspecified())
}

// split parses a flag's host and port. Without a secret a node trusts whoever
// reaches it, so then nothing beyond this machine may.
func (c *Config) split(flag, text string) (string, uint16, error) {
	host, portText, err := net.SplitHostPort(strings.TrimSpace(text))
	port, badPort := strconv.ParseUint(portText, 10, 16)
	if err != nil || badPort != nil {
		return "", 0, fmt.Errorf("%s %q is no address; give a host and a port, like %s", flag, text, examples[flag])
	}
	if strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	if !onLoopback(host) && c.SecretFile == "" {
		return "", 0, needsSecret(flag, text)
	}
	return host, uint16(port), nil
}

func onLoopback(host string) bool {
	ip, _ := netip.ParseAddr(host)
	return ip.IsLoopback()
}

func unreachableGossip(flag, text string, gossip netip.AddrPort) error {
	return fmt.Errorf("%s %s is not on loopback, but no other machine can reach --gossip %s; move that and --listen off loopback too", flag, text, gossip)
}

func needsSecret(flag, text string) error {
	return fmt.Errorf(`%s %s is not on loopback, which takes a cluster secret; make one with "treeline keygen", and give it to every node with --secret-file`, flag, text)
}

func (c *Config) bindAddress(flag, text string) (netip.AddrPort, error) {
	host, port, err := c.split(flag, text)
	if err != nil {
		return netip.AddrPort{}, err
	}
	ip, err := netip.ParseAddr(cmp.Or(host, "0.0.0.0"))
	if err != nil {
		return netip.AddrPort{}, fmt.Errorf("%s %s names no IP address; give one of this machine's, or 0.0.0.0 for all", flag, text)
	}
	return netip.AddrPortFrom(ip.Unmap(), port), nil
}

// advertised is the address at which peers reach both gRPC and gossip, if that is
// not simply where each listens.
func (c *Config) advertised(a addresses) (netip.Addr, error) {
	listen, gossip := a.listen.Addr(), a.gossip.Addr()
	switch ip, err := netip.ParseAddr(strings.TrimSpace(c.Advertise)); {
	case listen.IsLoopback() && !gossip.IsLoopback():
		return ip, fmt.Errorf("other machines could gossip with this node but not reach --listen %s; move that off loopback too", a.listen)
	case c.Advertise == "" && gossip.IsLoopback() && listen.IsUnspecified():
		return gossip, nil
	case c.Advertise == "" && (listen.IsUnspecified() || gossip.IsUnspecified()):
		return onlyAddress()
	case c.Advertise == "":
		return netip.Addr{}, nil
	case err != nil || ip.IsUnspecified():
		return ip, fmt.Errorf("--advertise %q is no IP address; give the one at which other nodes reach this machine, without a port", c.Advertise)
	case !ip.IsLoopback() && c.SecretFile == "":
		return ip, needsSecret("--advertise", c.Advertise)
	case !ip.IsLoopback() && gossip.IsLoopback():
		return ip, unreachableGossip("--advertise", c.Advertise, a.gossip)
	default:
		return ip.Unmap(), nil
	}
}

// onlyAddress is the machine's address, where there is no choice to make.
func onlyAddress() (netip.Addr, error) {
	assigned, err := net.InterfaceAddrs()
	var candidates []netip.Addr
	for _, address := range assigned {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil && prefix.Addr().IsGlobalUnicast() {
			candidates = append(candidates, prefix.Addr())
		}
	}
	if err != nil || len(candidates) != 1 {
		return netip.Addr{}, fmt.Errorf("this machine has the addresses %v; say at which one other nodes reach it, with --advertise", candidates)
	}
	return candidates[0], nil
}

func listen(flag string, address netip.AddrPort) (net.Listener, error) {
	config := net.ListenConfig{Control: limitUnread}
	config.SetMultipathTCP(false) // which lacks those limits
	listener, err := config.Listen(context.Background(), "tcp", address.String())
	if err != nil {
		return nil, cannotListen(flag, address, err)
	}
	return listener, nil
}

func cannotListen(flag string, address netip.AddrPort, err error) error {
	// The innermost cause is last, and memberlist keeps nothing but its text.
	text := err.Error()
	cause := errors.New(strings.TrimSpace(text[strings.LastIndexByte(text, ':')+1:]))
	return fmt.Errorf("cannot listen on %s: %w; choose another address with %s", address, cause, flag)
}

func addressOf(listener net.Listener) netip.AddrPort {
	address := listener.Addr().(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(address.Addr().Unmap(), address.Port())
}
