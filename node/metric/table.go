package metric

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gaissmai/bart"
	"github.com/oschwald/maxminddb-golang/v2"

	"github.com/treeline-net/treeline/node/spelling"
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
	data, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	if lookup == byGroup {
		return parseGroups(info.Name(), string(data))
	}
	return parseMMDB(info.Name(), data, lookup)
}

// asTyped takes out what editors and spreadsheets add to a file, and people do not see.
var asTyped = strings.NewReplacer("\ufeff", "", "\u00a0", " ", "\r\n", "\n", "\r", "\n")

// parseGroups reads lines of a prefix and its group's name. The digest is of their
// meaning, so copies that were saved or sorted differently still agree.
func parseGroups(name, text string) (*table, error) {
	const separators = ",; \t"
	groups, number, first := map[netip.Prefix]string{}, 0, true
	for line := range strings.Lines(asTyped.Replace(text)) {
		number++
		// In another encoding, Tidy would make one name of any two that are as long.
		isText := utf8.ValidString(line) && !strings.Contains(line, "\x00")
		if line = strings.Trim(spelling.Tidy(line), separators); line == "" || line[0] == '#' {
			continue
		}
		split := strings.IndexAny(line+" ", separators)
		group := strings.Trim(line[split:], separators+`"`)
		prefix, err := parsePrefix(strings.Trim(line[:split], `"`))
		heading := first && err != nil && !strings.ContainsAny(line, "0123456789:\x00")
		switch first = false; {
		case heading:
			continue
		case !isText:
			err = errors.New("this is not UTF-8 text; save it as that")
		case err != nil:
		case !validLabel(group) || strings.ContainsAny(group, `,;"#`):
			err = fmt.Errorf(`write a prefix and one name, like "192.0.2.0/24 acme", in UTF-8; a name has up to %d bytes, and none of , ; " #`, maxLabel)
		case groups[prefix] != "" && groups[prefix] != group:
			err = fmt.Errorf("%s is already in the group %q; remove one of the two lines", prefix, groups[prefix])
		}
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, number, err)
		}
		groups[prefix] = group
	}
	if len(groups) == 0 {
		return nil, fmt.Errorf(`%s names no group; write lines like "192.0.2.0/24 acme"`, name)
	}
	prefixes, digest := new(bart.Table[string]), sha256.New()
	for _, prefix := range slices.SortedFunc(maps.Keys(groups), netip.Prefix.Compare) {
		prefixes.Insert(prefix, groups[prefix])
		fmt.Fprintln(digest, prefix, groups[prefix])
	}
	return &table{fmt.Sprintf("%x", digest.Sum(nil)), func(address netip.Addr) string {
		group, found := prefixes.Lookup(address)
		return either(found, group, unlisted)
	}}, nil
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
		if tried, found = tried+1, labelOf(network, lookup) != unlisted; found || tried == mostTried {
			break
		}
	}
	if !found {
		return nil, fmt.Errorf("%s holds no %s; use a database that does", name, either(lookup == byAS, "AS numbers", "countries"))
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
