package aggregate

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/treeline-net/treeline/precision"
)

func TestKeyListAgainstAMap(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	// Keys that differ only in length, by a zero byte, or past their ranked bytes.
	texts := []string{"", "\x00", "a", "a\x00", "abcdefg", "abcdefg\x00", "abcdefgh", "abcdefghi", "abcdefgi", "\xff"}
	var list keyList
	twin := map[string]precision.Range{}
	for round := range uint64(2000) {
		var changes []KeyRange
		removing := rng.IntN(2) == 0
		for _, i := range rng.Perm(len(texts))[:rng.IntN(5)] {
			changes = append(changes, KeyRange{texts[i], precision.Exactly(round)})
			if twin[texts[i]] = precision.Exactly(round); removing {
				delete(twin, texts[i])
			}
		}
		list = list.merge(listOf(changes), !removing)
		if !slices.Equal(slices.Sorted(slices.Values(list.texts())), slices.Sorted(maps.Keys(twin))) || slices.ContainsFunc(list, func(k listed) bool { return k.Range != twin[k.text] }) {
			t.Fatalf("round %d: got %v, want %v", round, list, twin)
		}
	}
}
