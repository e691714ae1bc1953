package kept

import (
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/treeline-net/treeline/node/cluster/privacy"
	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/history/kept/rows"
	"github.com/treeline-net/treeline/node/history/kept/scan"
	"github.com/treeline-net/treeline/node/metric/flowkey"
)

var usual = mask.Keeping(24, 48)

func (l *lab) follow(p privacy.Policy) { l.config.Policy = func() privacy.Policy { return p } }

// subscribers keeps a second of 100 bytes from each of three, in whose every address the last byte is odd.
func (l *lab) subscribers() {
	end := netip.MustParseAddrPort
	for _, ends := range [][2]string{
		{"192.0.2.7:9", "198.51.100.1:53"}, {"192.0.2.201:9", "198.51.100.1:53"}, {"[2001:db8:1:2::7]:9", "[2001:db8:9::1]:53"},
	} {
		d := packet(100)
		d.Client, d.Server, d.UpMarks.Known = end(ends[0]), end(ends[1]), flowkey.Addresses&flowkey.Optional
		d.UpRoute = &flowkey.Route{
			SrcNAT: end("203.0.113.5:7"), DstNAT: end("[2001:db8:7::9]:7"),
			SrcTunnel: netip.MustParseAddr("10.0.0.3"), DstTunnel: netip.MustParseAddr("10.0.1.3"),
		}
		l.keeper.Packets(d)
	}
	l.tick()
}

// sees describes the answer to one who expects a mask: the total, and each key that is certain.
func (l *lab) sees(expected mask.Mask, by, where string) string {
	q := question(l, "bytes", by, where, 0, l.now-epoch)
	q.Mask, q.By = expected, q.By.Under(expected) // with no check of the predicate
	a := l.ask(q)
	total := a.Amount(&a.Total.Whole)
	words := []string{fmt.Sprintf("%d..%d", total.Lo, total.Hi)}
	for _, key := range slices.Sorted(maps.Keys(a.Keys)) {
		if amount := a.Amount(&a.Keys[key].Whole); amount.Lo > 0 {
			words = append(words, fmt.Sprintf("%s=%d..%d", q.By.Kind().Format(key), amount.Lo, amount.Hi))
		}
	}
	return strings.Join(words, " ")
}

// wholeOnDisk counts the cells of addresses whose last byte is set, in all the folder's files.
func (l *lab) wholeOnDisk() (found int) {
	files, replaced, _ := list(l.claim.folder)
	for _, f := range append(files, replaced...) {
		err := f.read(l.claim.folder, nil, func(table *rows.File, _ *notes) error {
			return new(rows.Reader).Each(table, func(page rows.Page) error {
				b, err := page.Load(rows.Every)
				for c := range rows.Every.All() {
					isAddress := strings.HasSuffix(c.String(), "_v4") || strings.HasSuffix(c.String(), "_v6_low")
					for row := 0; isAddress && row < b.Len; row++ {
						found += int(b.Of[c].At(row) & 1)
					}
				}
				return err
			})
		})
		if err != nil {
			l.Fatal(err)
		}
	}
	return found
}

func TestNoQuestionGetsBeneathTheSitesMask(t *testing.T) {
	l := newLab(t)
	l.subscribers()
	l.Flush()
	l.subscribers() // which is in no file
	if got := l.sees(mask.None, "", `src == "192.0.2.7"`); got != "200..200" || l.wholeOnDisk() != 18 {
		t.Fatalf("with no mask: got %s, and %d whole addresses", got, l.wholeOnDisk())
	}

	l.follow(privacy.Policy{Mask: usual})
	check := func(when string) {
		for _, c := range []struct {
			expected        mask.Mask
			by, where, want string
		}{
			{usual, "src", "", "600..600 2001:db8:1::/48=200..200 192.0.2.0/24=400..400"},
			{usual, "src_nat,dst_tunnel", "", "600..600 203.0.113.0/24 | 10.0.1.0/24=600..600"},
			{usual, "flow", "ip_version == 6", "200..200 udp [2001:db8:1::/48]:9 > [2001:db8:9::/48]:53=200..200"},
			{usual, "", `flow == "udp 192.0.2.0/24:9 > 198.51.100.0/24:53"`, "400..400"},
			{usual, "", `src == "192.0.2.7"`, "0..0"}, // as for any other, once the check is passed over
			{mask.Keeping(16, 32), "src", "", "600..600 2001:db8::/32=200..200 192.0.0.0/16=400..400"},
			// One who has not heard of the mask learns no more, and nothing false.
			{mask.None, "src", "", "600..600"},
			{mask.None, "src_nat", "", "600..600"},
			{mask.None, "src_group", "", "600..600"},
			{mask.None, "src_prefix", `src in "192.0.0.0/16"`, "400..400 192.0.2.0/24=400..400"},
			{mask.None, "", `src == "192.0.2.7"`, "0..400"},
			{mask.None, "", `src == "192.0.2.8"`, "0..400"},
			{mask.None, "", `src == "2001:db8:1:2::7"`, "0..200"},
			{mask.None, "", `src_nat == "203.0.113.5"`, "0..600"},
		} {
			if got := l.sees(c.expected, c.by, c.where); got != c.want {
				t.Errorf("%s, by %q where %s under %v: got %s, want %s", when, c.by, c.where, c.expected, got, c.want)
			}
		}
	}
	check("before any rewrite")
	if exposed := l.Status().Exposed; exposed != 1 {
		t.Errorf("%d files are said to be exposed, want 1", exposed)
	}

	// A kill may leave the old file beside the one that was made of it.
	old := filepath.Join(l.claim.folder, l.files[0].name)
	whole, _ := os.ReadFile(old)
	l.Flush()
	l.Upkeep(t.Context())
	if found := l.wholeOnDisk(); found != 0 || l.Status().Exposed != 0 || MaskOf(l.data) != usual {
		t.Errorf("%d whole addresses are on the disk, in a folder with the mask %v", found, MaskOf(l.data))
	}
	check("after the rewrite")
	if err := os.WriteFile(old, whole, 0o600); err != nil {
		t.Fatal(err)
	}
	l.kill()
	check("once the mask is lifted")
	if found := l.wholeOnDisk(); found != 0 {
		t.Errorf("%d whole addresses are on the disk after a kill", found)
	}
}

func TestFlowsKeepTheMaskThatTheyWereSeenUnder(t *testing.T) {
	l := newLab(t)
	l.follow(privacy.Policy{Mask: usual})
	l.subscribers()
	l.follow(privacy.Policy{})
	if got := l.sees(mask.None, "src", ""); got != "300..300" {
		t.Errorf("got %s", got)
	}
	l.Flush()
	if found := l.wholeOnDisk(); found != 0 {
		t.Errorf("%d whole addresses are on the disk", found)
	}
	for range 2 * fanIn {
		l.subscribers()
		l.Flush()
	}
	l.Upkeep(t.Context())
	if got := l.sees(mask.None, "", `src == "192.0.2.7"`); got != "3000..3200" || len(l.files) > fanIn {
		t.Errorf("got %s from %d files", got, len(l.files))
	}
}

func TestANodeThatIsUnsureStoresNoAddressAndRewritesNothing(t *testing.T) {
	l := newLab(t)
	l.subscribers()
	l.Flush()
	l.follow(privacy.Policy{Unsure: true})
	l.subscribers()
	l.Flush()
	l.Upkeep(t.Context())
	if got := l.sees(mask.None, "src", ""); got != "600..600" || l.wholeOnDisk() != 18 {
		t.Errorf("got %s, and %d whole addresses", got, l.wholeOnDisk())
	}
	l.follow(privacy.Policy{})
	if got := l.sees(mask.None, "", `ip_version == 4 and src == "192.0.2.7"`); got != "100..300" || MaskOf(l.data) != mask.None {
		t.Errorf("got %s", got)
	}
	inZone := question(t, "bytes", "", "", 0, 2)
	inZone.Sampling = &scan.Sampling{}
	if a := l.ask(inZone); a.Total.Whole.Counts[0].Lo != 300 || a.Total.Whole.Counts[0].Hi != 600 {
		t.Errorf("rows that another site may share count as %v", a.Total.Whole.Counts[0])
	}
}

func TestKeepingTurnedOff(t *testing.T) {
	l := newLab(t)
	l.file()
	l.follow(privacy.Policy{Keeping: privacy.Off})
	l.file()
	l.Upkeep(t.Context())
	l.expect("bytes", 0, 20, 0, 0, Gap{Span{0, 20}, TurnedOff})
	l.follow(privacy.Policy{})
	l.file()
	l.expect("bytes", 0, 30, 2000, 2000, Gap{Span{10, 20}, NotKept})

	l.follow(privacy.Policy{Keeping: privacy.Deleted})
	l.Upkeep(t.Context())
	if files, _, _ := list(l.claim.folder); len(files) > 0 {
		t.Errorf("%d files are left", len(files))
	}
}

func TestAnImportHasAMaskAndTheNextTakesIt(t *testing.T) {
	l := &lab{TB: t, data: t.TempDir(), now: epoch}
	for _, given := range []mask.Mask{usual, mask.None} {
		im, err := NewImport(l.data)
		if err != nil {
			t.Fatal(err)
		}
		im.Mask = im.Mask.Join(given)
		l.keeper = im.Begin()
		l.subscribers()
		l.now += 10
		if err := im.Commit(); err != nil || im.Close() != nil {
			t.Fatal(err)
		}
	}
	l.start()
	defer l.Close()
	if found := l.wholeOnDisk(); found != 0 || len(l.files) != 2 || MaskOf(l.data) != usual {
		t.Errorf("%d whole addresses are in %v", found, l.files)
	}
}
