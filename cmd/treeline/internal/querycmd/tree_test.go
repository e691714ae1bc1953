package querycmd

import (
	"strings"
	"testing"

	"github.com/treeline-net/treeline/api/treelinev1"
)

func TestBranches(t *testing.T) {
	var vertices []*treelinev1.Vertex
	for _, level := range []uint32{0, 1, 2, 3, 2, 1, 2, 3, 3} {
		vertices = append(vertices, &treelinev1.Vertex{Level: level})
	}
	const want = "|├ |│ ├ |│ │ └ |│ └ |└ |  └ |    ├ |    └ "
	if got := strings.Join(branches(vertices), "|"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
