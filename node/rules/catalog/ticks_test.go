package catalog

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/placement"
)

// A report spells a text once, but a watcher gets it in every field of every event.
func TestATickIsBoundedOnceItsTextsAreWrittenOut(t *testing.T) {
	var copies []string
	for i := range 30 {
		copies = append(copies, fmt.Sprintf("n.note AS f%d", i))
	}
	c := newCatalog(t)
	must(apply(c, "default", `EVENT Note(note text); DERIVE Wide(`+strings.Join(copies, ", ")+`) PATTERN Note n;
		DERIVE Slim() PATTERN Note;`))
	file := c.Current().Files[0]
	site := file.NewSite("jp/a")
	site.Open(10, true)
	fields := []event.Value{event.TextOf(strings.Repeat("x", event.MaxText)), event.TextOf("jp/a")}
	for range placement.MaxShown {
		site.Push(new(file.Program.Type("Note").New(10*event.Second, fields)))
	}
	out, _ := site.Close()

	tick, shown := file.Describe(&aggregate.Answer{Tick: 10, Events: out.Shown}), map[string]int{}
	for _, ev := range tick.GetEvents() {
		shown[ev.GetType()]++
	}
	if size := proto.Size(tick); size > maxTickBytes || shown["Slim"] != placement.MaxShown || shown["Wide"] == 0 ||
		shown["Wide"]+int(tick.GetLeftOut()) != placement.MaxShown {
		t.Errorf("in %d bytes it shows %v, and leaves out %d", size, shown, tick.GetLeftOut())
	}
}
