package units_test

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/treeline-net/treeline/node/config/units"
)

func TestLocalTimes(t *testing.T) {
	for _, line := range []string{ // zone, now, since, until, and then what they become
		"Asia/Tokyo|2026-05-02T00:00:00Z|21:07||2026-05-01T21:07:00+09:00 ",
		"Asia/Tokyo|2026-05-02T00:00:00Z|9:00| 8:59:30 |2026-05-02T09:00:00+09:00 2026-05-03T08:59:30+09:00",
		"Asia/Tokyo|2026-05-02T00:00:00Z|23:50|00:10|2026-05-01T23:50:00+09:00 2026-05-02T00:10:00+09:00",
		"Asia/Tokyo|2026-05-01T15:05:00Z|23:50|00:10|2026-05-01T23:50:00+09:00 2026-05-02T00:10:00+09:00",
		"Asia/Tokyo|2026-05-02T00:00:00Z|2026-04-01T21:00|21:30|2026-04-01T21:00:00+09:00 2026-04-01T21:30:00+09:00",
		"Asia/Tokyo|2026-05-02T00:00:00Z|21:00|2026-04-01T13:00Z|2026-04-01T21:00:00+09:00 2026-04-01T13:00Z",
		"Asia/Tokyo|2026-05-02T00:00:00Z|7d|21:30|7d 2026-05-01T21:30:00+09:00",
		"Asia/Tokyo|2026-05-02T00:00:00Z|Yesterday 8:00|today|2026-05-01T08:00:00+09:00 2026-05-02T00:00:00+09:00",
		"Asia/Tokyo|2026-05-02T00:00:00Z|2026-04-01|nonsense|2026-04-01T00:00:00+09:00 nonsense",
		"Asia/Tokyo|2026-05-02T00:00:00Z|25:00||no such time",
		"Asia/Tokyo|2026-05-02T00:00:00Z|1h|2026-02-30|no such time",
		"Europe/Berlin|2026-03-29T08:00:00Z|21:07|03:10|2026-03-28T21:07:00+01:00 2026-03-29T03:10:00+02:00",
		"Europe/Berlin|2026-03-29T08:00:00Z|02:30||2026-03-28T02:30:00+01:00 ",
		"Europe/Berlin|2026-03-29T08:00:00Z|today 02:30||never showed",
		"Europe/Berlin|2026-10-25T08:00:00Z|02:30||2026-10-25T02:30:00+01:00 ",
		"Europe/Berlin|2026-10-25T01:10:00Z|02:30|02:05|2026-10-25T02:30:00+02:00 2026-10-25T02:05:00+01:00",
		"Europe/Berlin|2026-10-26T08:00:00Z|2026-10-25 02:30||give 2026-10-25T02:30:00+02:00 or 2026-10-25T02:30:00+01:00",
		"America/Sao_Paulo|2018-11-05T12:00:00Z|2018-11-04||2018-11-04T01:00:00-02:00 ",
	} {
		cells := strings.Split(line, "|")
		zone, _ := time.LoadLocation(cells[0])
		now, _ := time.Parse(time.RFC3339, cells[1])
		from, to, err := units.Localize(cells[2], cells[3], now.In(zone))
		if err == nil && from+" "+to != cells[4] || err != nil && !strings.Contains(err.Error(), cells[4]) {
			t.Errorf("%s: got %q, %q, %v", line, from, to, err)
		}
	}
}
