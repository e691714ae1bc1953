package catalog

import "time"

// Allowance is the time in each second that a site's rules may take, and apart from
// that those of the vertices that a node hosts. Each shares a goroutine with the
// metrics, whose reports are waited for twice as long.
const Allowance = 250 * time.Millisecond

// A Pacer divides the Allowance equally among the files that have much to do. It is
// for one goroutine.
type Pacer struct {
	now func() time.Time

	second int64
	spent  map[uint64]time.Duration // in that second, by each such file
	rivals int                      // how many there were in the one before

	file  uint64    // that is running
	since time.Time // its time before this is in spent
}

// NewPacer returns one that reads the time from now.
func NewPacer(now func() time.Time) *Pacer {
	return &Pacer{now: now, spent: map[uint64]time.Duration{}}
}

// Begin comes before each stretch of a file's work.
func (p *Pacer) Begin(file uint64) {
	p.file, p.since = file, p.now()
	if second := p.since.Unix(); second != p.second {
		p.second, p.rivals = second, len(p.spent)
		clear(p.spent)
	}
}

// Overdue is asked only of a file that has much to do.
func (p *Pacer) Overdue() bool {
	now := p.now()
	p.spent[p.file] += now.Sub(p.since)
	p.since = now
	return p.spent[p.file] > Allowance/time.Duration(max(p.rivals, len(p.spent)))
}
