package traffic_test

import (
	"bytes"
	"fmt"
	"time"

	"github.com/treeline-net/treeline/testnet/traffic"
)

func Example() {
	start := time.Date(2012, 8, 2, 10, 30, 0, 0, time.UTC)
	end := start.Add(5 * time.Second)
	g := traffic.New(traffic.Config{Seed: 1, Start: start, Settings: traffic.Steady(traffic.Calm(100)), History: time.Minute})

	var pcap bytes.Buffer
	if err := g.WriteUntil(&pcap, end); err != nil {
		panic(err)
	}
	totals, err := traffic.Sum(start, end, g)
	if err != nil {
		panic(err)
	}
	fmt.Println(totals.Flows, "flows, of which", totals.Sessions, "are TCP")
	// Output: 527 flows, of which 459 are TCP
}
