//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"sync/atomic"
	"time"
)

const (
	cells, clientsPerCell = 25, 12 // a cell is a /24

	distance  = 40 * time.Millisecond // the round trip to a client, with empty queues
	frameSize = 1514
	inFlight  = 4096 // the most packets on their way from the clients
)

var server = netip.MustParseAddr("198.51.100.1")

// client deals the clients out to the cells in turn.
func client(i int) netip.Addr { return clientOf(i%cells, i/cells%clientsPerCell) }

func clientOf(cell, i int) netip.Addr {
	return netip.AddrFrom4([4]byte{100, 64, byte(cell), byte(10 + i)})
}

// A bottleneck is a rate with a tail-drop queue before it, on the way to some clients.
type bottleneck struct {
	clients netip.Prefix
	rate    int           // in bit/s, of Ethernet frames
	buffer  time.Duration // how long a queue of full frames can be
}

// A network is three namespaces, with no path to anywhere else:
//
//	servers --(the tap)-- router --(bottlenecks)--> clients
//	                         ^-------(distance)--------'
//
// Downloads stay in the kernel. What the clients send is delayed by this process, since many kernels have no netem.
type network struct {
	servers, router, clients namespace
	sent, arrived            *os.File // the two ends of the distance
	// carried counts the clients' packets, and late those that took twice the distance, for want of a CPU.
	carried, late atomic.Uint64
}

// build sets the network up. The first bottleneck that holds a client is that client's.
func (n *network) build(control string, bottlenecks []bottleneck) (err error) {
	for _, made := range []*namespace{&n.servers, &n.router, &n.clients} {
		*made, err = newNamespace()
		if err != nil {
			return err
		}
	}
	n.sent, err = n.clients.tun("uplink")
	if err != nil {
		return err
	}
	n.arrived, err = n.router.tun("uplink")
	if err != nil {
		return err
	}
	err = errors.Join(
		n.router.set("ipv4/ip_forward", "1"),
		n.router.set("ipv4/conf/all/rp_filter", "0"), n.router.set("ipv4/conf/uplink/rp_filter", "0"),
		n.clients.set("ipv4/conf/all/rp_filter", "0"), n.clients.set("ipv4/conf/default/rp_filter", "0"),
	)
	if err != nil {
		return err
	}
	if err := n.connect(control); err != nil {
		return err
	}
	return n.shape(bottlenecks)
}

func (n *network) connect(control string) error {
	_, router := n.router.batch("ip",
		"link add name wan up type veth peer name wan netns "+n.servers.path(),
		"link add name access up type veth peer name access netns "+n.clients.path(),
		"link set dev uplink up",
		"address add 198.51.100.254/24 dev wan",
		"address add 192.0.2.1/24 dev access",
		"route add 100.64.0.0/16 via 192.0.2.2")
	_, servers := n.servers.batch("ip",
		"link set dev lo up",
		"link set dev wan gso_max_segs 1 up", // so that the tap and the queues get packets as a wire has them
		fmt.Sprintf("address add %v/24 dev wan", server),
		"route add 100.64.0.0/16 via 198.51.100.254 congctl "+control)
	_, clients := n.clients.batch("ip",
		"link set dev lo up",
		"link set dev access up",
		fmt.Sprintf("link set dev uplink txqueuelen %d up", inFlight),
		"address add 192.0.2.2/24 dev access",
		"route add local 100.64.0.0/16 dev lo",
		"route add 198.51.100.0/24 dev uplink")
	return errors.Join(router, servers, clients)
}

func (n *network) shape(bottlenecks []bottleneck) error {
	commands := []string{"qdisc add dev access root handle 100: htb"}
	for i, b := range bottlenecks {
		id := i + 1
		frames := int(b.buffer.Seconds() * float64(b.rate) / 8 / frameSize)
		commands = append(commands,
			fmt.Sprintf("class add dev access parent 100: classid 100:%d htb rate %dbit quantum %d", id, b.rate, frameSize),
			fmt.Sprintf("qdisc add dev access parent 100:%d handle %d: pfifo limit %d", id, id, frames),
			fmt.Sprintf("filter add dev access protocol ip prio %d u32 match ip dst %v flowid 100:%d", id, b.clients, id))
	}
	_, err := n.router.batch("tc", commands...)
	return err
}

// A queue is the kernel's counters of one bottleneck.
type queue struct {
	Handle                string
	Bytes, Packets, Drops uint64
}

// firstQueue reads those of the first bottleneck.
func (n *network) firstQueue() (queue, error) {
	out, err := n.router.batch("tc", "qdisc show dev access")
	if err != nil {
		return queue{}, err
	}
	var queues []queue
	if err := json.Unmarshal(out, &queues); err != nil {
		return queue{}, err
	}
	i := slices.IndexFunc(queues, func(q queue) bool { return q.Handle == "1:" })
	if i < 0 {
		return queue{}, fmt.Errorf("tc shows no queue: %s", out)
	}
	return queues[i], nil
}

// carry takes the clients' packets over the distance, until hangUp.
func (n *network) carry() {
	type flight struct {
		due    time.Time
		packet []byte
	}
	flights := make(chan flight, inFlight)
	go func() {
		defer close(flights)
		buffer := make([]byte, frameSize)
		for {
			size, err := n.sent.Read(buffer)
			if err != nil {
				return
			}
			flights <- flight{time.Now().Add(distance), slices.Clone(buffer[:size])}
		}
	}()
	for f := range flights {
		time.Sleep(time.Until(f.due))
		_, _ = n.arrived.Write(f.packet) // a network may lose a packet
		n.carried.Add(1)
		if time.Since(f.due) > distance {
			n.late.Add(1)
		}
	}
}

// hangUp ends carry.
func (n *network) hangUp() { n.sent.Close() }

// close also takes a network that was built in part.
func (n *network) close() {
	for _, file := range []*os.File{n.arrived, n.servers.file, n.router.file, n.clients.file} {
		file.Close()
	}
}

// kernelHas reports whether TCP can use a congestion control here.
func kernelHas(control string) (bool, error) {
	n, err := newNamespace()
	if err != nil {
		return false, err
	}
	defer n.file.Close()
	if _, err := n.batch("ip", "link set dev lo up"); err != nil {
		return false, err
	}
	_, refused := n.batch("ip", "route add 192.0.2.0/24 dev lo congctl "+control)
	return refused == nil, nil
}
