package metriccmd

import (
	"io"
	"strings"
	"testing"
)

func TestAMistypedCommandGetsASuggestion(t *testing.T) {
	cmd := Command()
	cmd.SetArgs([]string{"lst"})
	cmd.SetOut(io.Discard)
	cmd.SetErr(io.Discard)
	if err := cmd.Execute(); err == nil || !strings.Contains(err.Error(), `did you mean "list"?`) {
		t.Errorf("got %v, want list to be suggested", err)
	}
}
