package catalog

import (
	"log/slog"
	"os"
	"testing"

	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/cluster/store"
	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/cases"
	"github.com/treeline-net/treeline/node/rules/lang"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newCatalog(t *testing.T) *Catalog {
	s := must(store.Open(t.TempDir(), "jp/a"))
	t.Cleanup(func() { _ = s.Close() })
	return New(must(ledger.Open(s)), slog.New(slog.DiscardHandler))
}

func TestDefaultRulesOnCongestion(t *testing.T) {
	file := must(os.Open("testdata/default.cases"))
	defer file.Close()
	for _, c := range must(cases.Read("default.cases", file, func(string) (*lang.Program, error) { return lang.Parse(DefaultName, []byte(DefaultSource)) })) {
		if result := must(c.Run(rules.Options{})); !result.Passed() {
			t.Errorf("%s: %v", c.Name, result.Rows)
		}
	}
}
