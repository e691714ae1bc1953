package cli

import (
	"strings"

	"github.com/spf13/pflag"

	"github.com/treeline-net/treeline/node/input/netflow"
)

// AddSamplingRate adds --sampling-rate to a command that reads flow exports.
func AddSamplingRate(flags *pflag.FlagSet, rates *netflow.Rates) {
	flags.Var(ratesValue{rates}, "sampling-rate",
		"with --flows: `[exporter=]N`, for one packet in N; alone it is for exporters that state no rate, "+
			"and after an address or prefix it overrides theirs; may be repeated")
}

// ratesValue is a pflag.SliceValue, so that a config file can give it a list.
type ratesValue struct{ *netflow.Rates }

func (v ratesValue) String() string           { return strings.Join(v.List(), ",") }
func (v ratesValue) Type() string             { return "rates" }
func (v ratesValue) GetSlice() []string       { return v.List() }
func (v ratesValue) Append(item string) error { return v.Set(item) }

func (v ratesValue) Replace(items []string) error {
	*v.Rates = netflow.Rates{}
	for _, item := range items {
		if err := v.Set(item); err != nil {
			return err
		}
	}
	return nil
}
