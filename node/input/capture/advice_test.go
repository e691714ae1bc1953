package capture

import (
	"fmt"
	"io"
	"testing"
)

func TestAFilesNameIsNotTakenForAdvice(t *testing.T) {
	r := &Reader{name: "a; b.pcap"}
	for cause, want := range map[error]string{
		damage("bad length"):          "a; b.pcap is damaged after frame 0: bad length",
		io.ErrUnexpectedEOF:           "a; b.pcap is cut short after frame 0",
		fmt.Errorf("%w", errNoHeader): "a; b.pcap: the capture ends inside its file header, before any frame",
	} {
		if got := WithoutAdvice(r.explain(cause)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
