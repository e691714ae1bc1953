// Package admission shares a node's workers among three classes of queries.
//
// Each class has a bounded queue and a weight. A Scheduler decides which query
// starts next. It is a plain value with no clock, so it also runs in virtual
// time. A Gate puts that same scheduler in front of goroutines.
package admission

import (
	"github.com/treeline-net/treeline/node/config/priority"
	"github.com/treeline-net/treeline/node/config/setting"
)

// Limits on a Config.
const (
	MaxWorkers = 1024
	MaxWeight  = 1000
	MaxQueue   = 1 << 16
)

// Config says how many queries are served at once, and whose.
type Config struct {
	Workers int
	// Weights divide the workers among the classes, and the turns at a free one.
	Weights [priority.Classes]int
	// Queues are the most queries of each class that may wait.
	Queues [priority.Classes]int
	// NoLending keeps each class to its share, even while other workers are idle.
	NoLending bool
}

// DefaultConfig gives the classes 8, 6 and 2 workers.
func DefaultConfig() Config {
	return Config{Workers: 16, Weights: [priority.Classes]int{4, 3, 1}, Queues: [priority.Classes]int{4096, 2048, 256}}
}

// Validate says what is wrong with the config, or returns nil.
func (c Config) Validate() error {
	if c.Workers < int(priority.Classes) || c.Workers > MaxWorkers {
		return setting.Errorf("workers",
			"bad --workers %d; give from %d, one for each class, to %d", c.Workers, priority.Classes, MaxWorkers)
	}
	for class := range priority.Classes {
		if weight := c.Weights[class]; weight < 1 || weight > MaxWeight {
			return setting.Errorf("weights", "bad --weights %v=%d; give from 1 to %d", class, weight, MaxWeight)
		}
		if queue := c.Queues[class]; queue < 1 || queue > MaxQueue {
			return setting.Errorf("queues", "bad --queues %v=%d; give from 1 to %d", class, queue, MaxQueue)
		}
	}
	return nil
}

// shares gives each class one worker, and then each further one to the class
// that has the fewest for its weight.
func (c Config) shares() [priority.Classes]int {
	shares := [priority.Classes]int{1, 1, 1}
	for range c.Workers - int(priority.Classes) {
		poorest := priority.Critical
		for class := range priority.Classes {
			if shares[class]*c.Weights[poorest] < shares[poorest]*c.Weights[class] {
				poorest = class
			}
		}
		shares[poorest]++
	}
	return shares
}
