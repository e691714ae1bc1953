// Package admission shares a node's workers among three classes of queries.
//
// Each class has a bounded queue and a weight. A Scheduler decides which query
// starts next. It is a plain value with no clock, so it also runs in virtual
// time. A Gate puts that same scheduler in front of goroutines.
package admission

import (
	"fmt"
	"slices"
	"strings"

	"github.com/treeline-net/treeline/node/config/setting"
	"github.com/treeline-net/treeline/node/config/spelling"
)

// A Class is the urgency of a query. The lesser class is the more urgent.
type Class int

// The classes, and their number.
const (
	Critical Class = iota
	Interactive
	Bulk
	Classes
)

var classNames = [Classes]string{"critical", "interactive", "bulk"}

func (c Class) String() string { return classNames[c] }

// ParseClass reads a class's name, in any letter case.
func ParseClass(name string) (Class, error) {
	if i := slices.Index(classNames[:], spelling.Tidy(name)); i >= 0 {
		return Class(i), nil
	}
	return 0, fmt.Errorf("unknown class %.32q; the classes are %s", name, strings.Join(classNames[:], ", "))
}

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
	Weights [Classes]int
	// Queues are the most queries of each class that may wait.
	Queues [Classes]int
	// NoLending keeps each class to its share, even while other workers are idle.
	NoLending bool
}

// DefaultConfig gives the classes 8, 6 and 2 workers.
func DefaultConfig() Config {
	return Config{Workers: 16, Weights: [Classes]int{4, 3, 1}, Queues: [Classes]int{4096, 2048, 256}}
}

// Validate says what is wrong with the config, or returns nil.
func (c Config) Validate() error {
	if c.Workers < int(Classes) || c.Workers > MaxWorkers {
		return setting.Errorf("workers",
			"bad --workers %d; give from %d, one for each class, to %d", c.Workers, Classes, MaxWorkers)
	}
	for class := range Classes {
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
func (c Config) shares() [Classes]int {
	shares := [Classes]int{1, 1, 1}
	for range c.Workers - int(Classes) {
		poorest := Critical
		for class := range Classes {
			if shares[class]*c.Weights[poorest] < shares[poorest]*c.Weights[class] {
				poorest = class
			}
		}
		shares[poorest]++
	}
	return shares
}
