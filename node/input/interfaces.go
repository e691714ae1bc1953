package input

import (
	"errors"
	"strings"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/input/live"
	"github.com/treeline-net/treeline/node/site"
	"github.com/treeline-net/treeline/node/site/packet"
)

// OpenInterfaces starts to capture from the interfaces that make up one site.
// Their frames are to be spread over the given number of shards.
func OpenInterfaces(names []string, shards int) (*Input, error) {
	if err := checkShards(shards); err != nil {
		return nil, err
	}
	links, err := live.Open(names)
	if err != nil {
		return nil, err
	}
	source := &interfaces{Capture: links, state: links.Interfaces()}
	return &Input{
		Name: strings.Join(names, ", "), Start: time.Now(), source: source, tap: true, current: true, shards: shards,
	}, nil
}

// Interfaces describes those of a live capture, as of the last tick.
func (in *Input) Interfaces() []live.Interface {
	if source, ok := in.source.(*interfaces); ok {
		return source.state
	}
	return nil
}

type interfaces struct {
	*live.Capture
	state []live.Interface // as of the last look
}

func (i *interfaces) Next(f *packet.Frame) error {
	err := i.Capture.Next(f)
	if errors.Is(err, live.ErrIdle) {
		return errIdle
	}
	return err
}

func (i *interfaces) through() int64 { return i.Drained() - int64(aggregate.Grace) }

// look finds the site blind unless every link that has ever carried a frame was
// up for the whole second. With one direction of a tap gone, the other alone would
// pass for half the traffic and for sessions that go unanswered.
func (i *interfaces) look(to *site.Site, _ aggregate.Tick) (blind string) {
	before, anyUp := i.state, false
	i.state = i.Interfaces()
	// A node that is behind learns of trouble in seconds that it has yet to close.
	present := tickOf(time.Now().UnixNano())
	for n, now := range i.state {
		if dropped := now.Dropped - before[n].Dropped; dropped > 0 {
			to.DropFrames(dropped, now.Largest, present, "frames were lost in the full ring of "+now.Name)
		}
		up := now.Up && before[n].Up && now.Outages == before[n].Outages
		anyUp = anyUp || up
		if !up && now.Frames > 0 {
			blind = "interface " + now.Name + " is down"
		}
	}
	if !anyUp {
		blind = "no interface is up"
	}
	if blind != "" {
		to.Blind(present)
	}
	return blind
}
