package rulestest

import "testing"

// New panics if what it wrote does not parse.
func TestASeedGivesOneValidCase(t *testing.T) {
	for seed := range uint64(200) {
		options := Options{Across: seed%2 == 0, Private: true}
		if seed%3 > 0 {
			options.Sites = []string{"jp/kanto/a", "jp/b", "c"}
		}
		if first, again := New(seed, options), New(seed, options); first.String() != again.String() {
			t.Fatalf("seed %d gave\n%v\nand then\n%v", seed, first, again)
		}
	}
}
