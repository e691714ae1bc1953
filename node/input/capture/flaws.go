package capture

import "github.com/treeline-net/treeline/precision"

const (
	optionDropCount      = 4 // of a frame: those lost since the one before
	optionInterfaceDrops = 5 // of an interface's statistics: totals so far
	optionSystemDrops    = 7
)

// Drops counts the frames that a capture says it missed. Only pcapng can say so.
type Drops struct {
	Frames uint64
	Known  bool // some count was stated, even if 0
}

// Flaws is what a capture shows of its own making.
type Flaws struct {
	Drops Drops
	// Undated counts the frames stamped outside the years 1970 to 2242. Each
	// takes the time of the frame before it.
	Undated uint64
}

func (f Flaws) plus(other Flaws) Flaws {
	return Flaws{f.Drops.plus(other.Drops), f.Undated + other.Undated}
}

func (p *pcapng) flaws() Flaws { return Flaws{p.drops(), p.undated} }

func (d Drops) plus(other Drops) Drops {
	return Drops{precision.Sum(d.Frames, other.Frames), d.Known || other.Known}
}

// drops adds up the sections so far. An interface may state the same losses
// both with its frames and in its statistics, so the larger count stands.
func (p *pcapng) drops() Drops {
	total := p.earlierDrops
	for _, d := range p.devices {
		total = total.plus(Drops{max(d.framesSay.Frames, d.statisticsSay.Frames), d.framesSay.Known || d.statisticsSay.Known})
	}
	return total
}

// addStatistics passes over a block that makes no sense, as it costs no frame.
func (p *pcapng) addStatistics(body []byte) {
	const header = 12
	if len(body) < header || uint64(p.order.uint32(body)) >= uint64(len(p.devices)) {
		return
	}
	options := body[header:]
	if stated := p.stated(options, optionInterfaceDrops).plus(p.stated(options, optionSystemDrops)); stated.Known {
		p.devices[p.order.uint32(body)].statisticsSay = stated
	}
}

func (p *pcapng) stated(options []byte, wanted uint16) Drops {
	for len(options) >= optionHeader {
		code, value, rest, ok := p.option(options)
		if ok && code == wanted && len(value) == 8 {
			return Drops{p.order.uint64(value), true}
		}
		options = rest
	}
	return Drops{}
}
