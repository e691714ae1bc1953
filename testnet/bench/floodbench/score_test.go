package floodbench

import (
	"net/netip"
	"testing"
	"time"

	"github.com/treeline-net/treeline/testnet/surge"
)

func TestScore(t *testing.T) {
	play, err := surge.New(1, time.Minute, "ntp", "syn", "carpet", "ramp", "backup", "tide")
	if err != nil {
		t.Fatal(err)
	}
	ntp, syn, carpet, ramp, backup := play.Scenes[0], play.Scenes[1], play.Scenes[2], play.Scenes[3], play.Scenes[4]
	r := score("", "", play, []alarm{
		{target: ntp.Target, at: ntp.Since + 2*time.Second},
		{target: syn.Target, at: syn.Since - time.Second},
		{target: netip.PrefixFrom(carpet.Target.Addr(), 32), at: carpet.Since + 4*time.Second},
		{target: ramp.Target, at: ramp.Since + 30*time.Second},
		{target: backup.Remote, at: backup.Since},
		{target: play.Usual.Local},
		{target: netip.MustParsePrefix("10.0.0.0/8"), at: play.Length},
	})
	if r.Attacks != 4 || r.Caught != 3 || r.Named != 2 || *r.Median != 3 || *r.Slowest != 4 ||
		r.Innocents != 2 || r.Raised != 1 || r.FalseAlarms != 4 {
		t.Errorf("%+v", r)
	}
}
