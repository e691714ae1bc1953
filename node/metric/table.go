package metric

import (
	"crypto/sha256"
	"fmt"
	"net/netip"
	"os"
	"strings"

	"github.com/oschwald/maxminddb-golang/v2"

	"github.com/treeline-net/treeline/node/config/spelling"
)

// Limits on a key file, which is held in memory.
const (
	MaxGroupFile = 64 << 20
	MaxMMDB      = 512 << 20
)

// unlisted is the key of the addresses that a key file does not know.
const unlisted = "(unlisted)"

// A table is a key file that has been read. One goroutine at a time uses it.
type table struct {
	digest string
	label  func(netip.Addr) string
}

func readTable(name string, info os.FileInfo, lookup string) (*table, error) {
	if most := either[int64](lookup == byGroup, MaxGroupFile, MaxMMDB); !info.Mode().IsRegular() || info.Size() > most {
		return nil, fmt.Errorf("%s is not a plain file of at most %d MiB; use a smaller one", info.Name(), most>>20)
	}
	if lookup == byGroup {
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
	return parseMMDB(info.Name(), data, lookup)
}

// mmdbPaths are where MaxMind and DB-IP, and then IPinfo, keep each lookup.
var mmdbPaths = map[string][][]any{
	byAS:      {{"autonomous_system_number"}, {"asn"}},
	byCountry: {{"country", "iso_code"}, {"country_code"}, {"country"}},
}

// maxRemembered bounds the records of a database whose labels are kept decoded.
const maxRemembered = 1 << 18

func parseMMDB(name string, data []byte, lookup string) (*table, error) {
	db, err := maxminddb.OpenBytes(data)
	if err != nil {
		return nil, fmt.Errorf("%s is not a whole MMDB file; unpack it, or fetch it again", name)
	}
	const mostTried = 10_000
	tried, found := 0, false
	for network := range db.Networks() {
		tried++
		found = labelOf(network, lookup) != unlisted
		if found || tried == mostTried {
			break
		}
	}
	if !found {
		wanted := either(lookup == byAS, "AS numbers", "countries")
		return nil, fmt.Errorf("%s holds no %s; use a database that does", name, wanted)
	}
	remembered := map[uintptr]string{}
	return &table{fmt.Sprintf("%x", sha256.Sum256(data)), func(address netip.Addr) string {
		record := db.Lookup(address)
		if !record.Found() {
			return unlisted
		}
		label, known := remembered[record.Offset()]
		if !known {
			if len(remembered) == maxRemembered {
				clear(remembered)
			}
			label = labelOf(record, lookup)
			remembered[record.Offset()] = label
		}
		return label
	}}, nil
}

func labelOf(record maxminddb.Result, lookup string) string {
	for _, at := range mmdbPaths[lookup] {
		var value any
		if record.DecodePath(&value, at...) != nil {
			continue
		}
		switch text := spelling.Tidy(fmt.Sprint(value)); {
		case lookup == byAS && asLabel.MatchString(text):
			return asLabel.ReplaceAllString(text, "AS$1")
		case lookup == byCountry && countryLabel.MatchString(text):
			return strings.ToUpper(text)
		}
	}
	return unlisted
}
