package netflow

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/treeline-net/treeline/node/config/spelling"
)

// Rates is the sampling rates that an operator gives. The zero value gives none.
type Rates struct {
	// Default is the rate of exporters that state none, or an absurd one. With 0
	// they are taken to be unsampled, unless they show some sign of sampling.
	Default uint32
	// Forced is the rates that replace whatever the exporters in a prefix state.
	Forced map[netip.Prefix]uint32
}

// Set adds a list with commas, such as "100,192.0.2.1=1000".
func (r *Rates) Set(list string) error {
	for i, item := range strings.Split(list, ",") {
		if i > 0 && !strings.Contains(item, "=") { // as in 1,000
			return errors.New("write a rate with no comma, like 1000; in a list, a bare number comes first")
		}
		if err := r.add(strings.TrimSpace(item)); err != nil {
			return err
		}
	}
	return nil
}

func (r *Rates) add(item string) error {
	exporter, number, forced := strings.Cut(item, "=")
	if !forced {
		number = item
	}
	rate, err := strconv.ParseUint(strings.TrimSpace(number), 10, 32)
	if err != nil || forced && rate == 0 {
		return fmt.Errorf("%q is no rate; give 1000 for one packet in 1,000, or 192.0.2.1=1000 for one exporter", item)
	}
	if !forced {
		r.Default = uint32(rate)
		return nil
	}
	prefix, err := spelling.Prefix(strings.TrimSpace(exporter))
	if err != nil {
		return fmt.Errorf("%q names no exporter; give an address or a prefix, like 192.0.2.1=1000", item)
	}
	if earlier := r.Forced[prefix]; earlier != 0 && earlier != uint32(rate) {
		return fmt.Errorf("%v is given both %d and %d; remove one", prefix, earlier, rate)
	}
	if r.Forced == nil {
		r.Forced = map[netip.Prefix]uint32{}
	}
	r.Forced[prefix] = uint32(rate)
	return nil
}

// List gives the items that Set would take to make r.
func (r *Rates) List() (items []string) {
	if r.Default != 0 {
		items = append(items, fmt.Sprint(r.Default))
	}
	for _, prefix := range slices.SortedFunc(maps.Keys(r.Forced), netip.Prefix.Compare) {
		items = append(items, fmt.Sprintf("%v=%d", prefix, r.Forced[prefix]))
	}
	return items
}

// forced is the rate of the longest prefix that holds the address, or 0.
func (r *Rates) forced(address netip.Addr) (rate uint32) {
	longest := -1
	for prefix, given := range r.Forced {
		if prefix.Bits() > longest && prefix.Contains(address.WithZone("")) {
			longest, rate = prefix.Bits(), given
		}
	}
	return rate
}
