package clustercmd

import (
	"strings"
	"testing"

	"github.com/treeline-net/treeline/api/treelinev1"
)

func TestAFileNameCannotCommandTheTerminal(t *testing.T) {
	text := inputText(&treelinev1.Input{Source: new("a\x1b[2J.pcap"), State: "failed", Problem: new("cannot read a\x1b[2J.pcap")})
	if strings.Contains(text, "\x1b[2J") || strings.Count(text, `a\x1b[2J.pcap`) != 2 {
		t.Errorf("got %q", text)
	}
}
