package rows

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// awkward has columns that are the same throughout, the same in a page, or near the limits of an encoding.
func awkward(rng *rand.Rand, n int) *Batch {
	b := &Batch{Len: n}
	name, _ := nameNumber("ae0")
	b.Of[Protocol].Same, b.Of[Exporter].Same, b.Of[Src+v6Low].Same = 17, math.MaxUint32, math.MaxUint64
	b.Of[InName].Same, b.Of[PacketsVariance].Same = name, math.Float64bits(2.5)
	for row := range n {
		for c, cell := range map[Column]uint64{
			Start: 1_700_000_000 + rng.Uint64N(1000), OutName: name * rng.Uint64N(2), Src: uint64(rng.Uint32()),
			Bytes: (1<<30 - 1) * rng.Uint64N(2), Packets: (1<<31 - 1) * rng.Uint64N(2), Dst + v6High: rng.Uint64(),
			Flows: uint64(row/PageRows) << 40, BytesVariance: math.Float64bits(float64(rng.IntN(3))),
		} {
			b.Of[c].Spread(n)[row] = cell
		}
	}
	return b
}

func written(t *testing.T, b *Batch) []byte {
	var w Writer
	var out bytes.Buffer
	w.Begin(&out)
	if err := w.Write(b); err != nil {
		t.Fatal(err)
	}
	if _, err := w.End(nil); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

var awkwardLengths = []int{1, 129, 130, 2*PageRows + 1}

func TestEveryCellIsReadAsItWasWritten(t *testing.T) {
	for _, n := range awkwardLengths {
		want := awkward(rand.New(rand.NewPCG(1, 1)), n)
		data := written(t, want)
		f, err := Open(bytes.NewReader(data), int64(len(data)))
		if err != nil {
			t.Fatal(err)
		}
		var got Batch
		err = new(Reader).Each(f, func(page Page) error {
			b, err := page.Load(Every)
			if err == nil {
				got.Append(b)
			}
			return err
		})
		if err != nil || got.Len != n {
			t.Fatalf("read %d rows of %d: %v", got.Len, n, err)
		}
		for c := range Columns {
			for row := range n {
				if got.Of[c].At(row) != want.Of[c].At(row) {
					t.Fatalf("%s of row %d of %d is %d, want %d", c, row, n, got.Of[c].At(row), want.Of[c].At(row))
				}
			}
		}
	}
}

// The Reader takes a uniform page from its bounds, so only another reader shows that it is encoded rightly.
func TestDuckDBDecodesEveryKindOfPage(t *testing.T) {
	if _, err := exec.LookPath("duckdb"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("duckdb is not installed")
	}
	for _, n := range awkwardLengths {
		b, path := awkward(rand.New(rand.NewPCG(1, 1)), n), filepath.Join(t.TempDir(), "rows.parquet")
		if err := os.WriteFile(path, written(t, b), 0o600); err != nil {
			t.Fatal(err)
		}
		var want strings.Builder
		shown := []Column{Start, Protocol, Exporter, Src + v6Low, Src, Bytes, Packets, Dst + v6High, Flows, Sent}
		for row := range n {
			for _, c := range shown {
				fmt.Fprintf(&want, "%d,", b.Of[c].At(row))
			}
			want.WriteString("ae0,2.5\n")
		}
		sql := `SELECT epoch(start)::BIGINT, protocol, exporter_v4, src_v6_low, src_v4, bytes, packets, dst_v6_high,
			flows, sent, in_interface_name, packets_variance FROM '` + path + `'`
		got, err := exec.CommandContext(t.Context(), "duckdb", "-csv", "-noheader", "-c", sql).CombinedOutput()
		if err != nil || strings.ReplaceAll(string(got), "\r", "") != want.String() {
			t.Errorf("of %d rows DuckDB gives (%v)\n%.300s\nwant\n%.300s", n, err, got, want.String())
		}
	}
}
