package nodecmd

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/treeline-net/treeline/node/config/priority"
	"github.com/treeline-net/treeline/node/query/admission"
)

// admissionFlags registers the flags by which a node shares its workers.
func admissionFlags(flags *pflag.FlagSet, config *admission.Config) {
	*config = admission.DefaultConfig()
	flags.IntVar(&config.Workers, "workers", config.Workers, "how many queries are served at once")
	flags.Var((*byClass)(&config.Weights), "weights", "each query class's part of the workers, as `class=n,...`")
	flags.Var((*byClass)(&config.Queues), "queues", "the most queries that may wait, as `class=n,...`")
	flags.BoolVar(&config.NoLending, "no-lending", false,
		"keep each query class to its own workers, even while others are idle")
}

// byClass is a number for each class. The classes that a flag does not name keep theirs.
type byClass [priority.Classes]int

func (b *byClass) Type() string { return "class=n" }

func (b *byClass) String() string {
	var pairs []string
	for class := range priority.Classes {
		pairs = append(pairs, fmt.Sprintf("%v=%d", class, b[class]))
	}
	return strings.Join(pairs, ",")
}

func (b *byClass) Set(text string) error {
	for pair := range strings.SplitSeq(text, ",") {
		name, number, _ := strings.Cut(pair, "=")
		n, err := strconv.Atoi(strings.TrimSpace(number))
		if err != nil {
			return fmt.Errorf("give classes and whole numbers, like %v", b)
		}
		class, err := priority.ParseClass(name)
		if err != nil {
			return err
		}
		b[class] = n
	}
	return nil
}
