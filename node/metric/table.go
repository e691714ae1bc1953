package metric

import (
	"crypto/sha256"
	"fmt"
	"net/netip"
	"os"

	"github.com/oschwald/maxminddb-golang/v2"

	"github.com/treeline-net/treeline/node/metric/field"
)

// Limits on a key file, which is held in memory.
const (
	MaxGroupFile = 64 << 20
	MaxMMDB      = 512 << 20
)

// A table is a key file that has been read. One goroutine at a time uses it.
type table struct {
	digest string
	gives  field.Files
}

// readTable reads a file of groups, or else an MMDB file, for some lookups.
func readTable(name string, info os.FileInfo, wanted field.Lookups) (*table, error) {
	most := either[int64](wanted == field.Group, MaxGroupFile, MaxMMDB)
	if !info.Mode().IsRegular() || info.Size() > most {
		return nil, fmt.Errorf("%s is not a plain file of at most %d MiB; use a smaller one", info.Name(), most>>20)
	}
	if wanted == field.Group {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return parseGroups(info.Name(), file)
	}
	data, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	return parseMMDB(info.Name(), data, wanted)
}

// These are where MaxMind and DB-IP, and then IPinfo, keep each lookup.
var (
	asPaths      = [][]any{{"autonomous_system_number"}, {"asn"}}
	asNamePaths  = [][]any{{"autonomous_system_organization"}, {"as_name"}, {"name"}}
	countryPaths = [][]any{{"country", "iso_code"}, {"country_code"}, {"country"}}
)

// parseMMDB gives those of the wanted lookups that the file has.
func parseMMDB(name string, data []byte, wanted field.Lookups) (*table, error) {
	db, err := maxminddb.OpenBytes(data)
	if err != nil {
		return nil, fmt.Errorf("%s is not a whole MMDB file; unpack it, or fetch it again", name)
	}
	t := &table{digest: fmt.Sprintf("%x", sha256.Sum256(data))}
	t.gives.Splits = func(prefix netip.Prefix) bool { return db.Lookup(prefix.Addr()).Prefix().Bits() > prefix.Bits() }
	if wanted&field.AS != 0 {
		t.gives.AS = lookupIn(db, asPaths, field.ParseAS)
	}
	if wanted&field.ASName != 0 && t.gives.AS != nil {
		t.gives.ASName = asNamesIn(db)
	}
	if wanted&field.Country != 0 {
		t.gives.Country = orUnlisted(lookupIn(db, countryPaths, field.ParseCountry))
	}
	if t.gives.AS == nil && t.gives.Country == nil {
		lacking := either(wanted&field.AS != 0, "AS numbers", "countries")
		return nil, fmt.Errorf("%s holds no %s; use a database that does", name, lacking)
	}
	return t, nil
}

// maxRemembered bounds the records of a database whose values are kept decoded, and the names of its ASes.
const maxRemembered = 1 << 18

// lookupIn is nil if the database has no such values.
func lookupIn[T any](db *maxminddb.Reader, paths [][]any, parse func(string) (T, bool)) func(netip.Addr) (T, bool) {
	const mostTried = 10_000
	tried, found := 0, false
	for network := range db.Networks() {
		tried++
		_, found = valueOf(network, paths, parse)
		if found || tried == mostTried {
			break
		}
	}
	if !found {
		return nil
	}
	type result struct {
		value  T
		listed bool
	}
	remembered := map[uintptr]result{}
	return func(address netip.Addr) (value T, listed bool) {
		record := db.Lookup(address)
		if !record.Found() {
			return value, false
		}
		r, known := remembered[record.Offset()]
		if !known {
			if len(remembered) == maxRemembered {
				clear(remembered)
			}
			r.value, r.listed = valueOf(record, paths, parse)
			remembered[record.Offset()] = r
		}
		return r.value, r.listed
	}
}

func orUnlisted(lookup func(netip.Addr) (string, bool)) func(netip.Addr) string {
	if lookup == nil {
		return nil
	}
	return func(address netip.Addr) string {
		label, listed := lookup(address)
		return either(listed, label, field.Unlisted)
	}
}

func valueOf[T any](record maxminddb.Result, paths [][]any, parse func(string) (T, bool)) (value T, ok bool) {
	for _, at := range paths {
		var stored any
		if record.DecodePath(&stored, at...) != nil || stored == nil {
			continue
		}
		if value, ok := parse(fmt.Sprint(stored)); ok {
			return value, true
		}
	}
	return value, false
}

// asNamesIn reads the whole database, which is by address, so that an exporter's numbers have names too.
// An AS has the name of its first network.
func asNamesIn(db *maxminddb.Reader) func(uint32) string {
	names, seen := map[uint32]string{}, map[uintptr]bool{}
	for network := range db.Networks() {
		if seen[network.Offset()] {
			continue
		}
		if len(seen) < maxRemembered {
			seen[network.Offset()] = true
		}
		number, listed := valueOf(network, asPaths, field.ParseAS)
		if listed && names[number] == "" && len(names) < maxRemembered {
			name, _ := valueOf(network, asNamePaths, func(text string) (string, bool) { return text, text != "" })
			names[number] = field.Name(field.ASKey(number) + " " + name)
		}
	}
	return func(number uint32) string {
		if name, named := names[number]; named {
			return name
		}
		return field.ASKey(number)
	}
}
