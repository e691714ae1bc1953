package kept

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

func TestDuckDBReadsTheFilesAsTheManualSays(t *testing.T) {
	if _, err := exec.LookPath("duckdb"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("duckdb is not installed")
	}
	page, err := os.ReadFile("../../../docs/reference/kept-flows.md")
	if err != nil {
		t.Fatal(err)
	}
	l := newLab(t)
	run := func(sql string) string {
		cmd := exec.CommandContext(t.Context(), "duckdb", "-csv", "-noheader", "-c", strings.ReplaceAll(sql, "evening/", ""))
		cmd.Dir = l.data
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v: %s", sql, err, out)
		}
		return strings.TrimSpace(strings.ReplaceAll(string(out), "\r", ""))
	}

	six := packet(700)
	six.Client, six.Server = netip.MustParseAddrPort("[fd00::1]:1"), netip.MustParseAddrPort("[fd00:1::ffff:0:0:2]:2")
	l.keeper.Packets(six)
	l.keeper.Packets(numbered(1, 55))
	l.file()
	examples := regexp.MustCompile("(?s)\nduckdb -c \"(.*?)\".*```sql\n(.*?)```").FindStringSubmatch(string(page))
	const want = "17,53,1055\n17,2,700\n198.51.100.1,1000\nfd00:0001:0000:0000:ffff:0000:0000:0002,700"
	if got := run(examples[1] + ";" + examples[2]); got != want {
		t.Errorf("the examples give\n%s\nwant\n%s", got, want)
	}

	// Files of every grade make one table, and a row's cells stay together.
	l.must(l.do(t.Context(), job{files: l.files, action: remove}))
	var bytes, product, named uint64
	for _, f := range l.fill(rand.New(rand.NewPCG(1, 1))) {
		bytes += f.counts["bytes"]
		product += f.counts["packets"] * uint64(f.path.Protocol)
		if f.path.Via().InName == "ae0" {
			named += f.counts["bytes"]
		}
	}
	l.Flush()
	if got := run(`SELECT sum(bytes) FROM 'flows/*.parquet' WHERE in_interface_name = 'ae0'`); got != fmt.Sprint(named) {
		t.Errorf("an interface has %s, want %d", got, named)
	}
	l.must(l.do(t.Context(), job{files: l.files[:2], action: coarsen}))
	got := run(`SELECT sum(bytes), sum(packets * protocol),
		max(epoch(start) + seconds)::BIGINT, max(dst_as), count(DISTINCT f) = count(*) FROM 'flows/*.parquet' f`)
	if want := fmt.Sprintf("%d,%d,%d,4200000000,true", bytes, product, l.now); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
