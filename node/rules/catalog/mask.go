package catalog

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/treeline-net/treeline/node/config/mask"
)

// textsAndComments finds both, so that neither is taken for the start of the other.
var textsAndComments = regexp.MustCompile(`"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|--.*`)

// CheckUnder refuses a file that names an address which no event can have under a cluster's mask.
func CheckUnder(cluster mask.Mask, name, source string) error {
	for i, line := range strings.Split(source, "\n") {
		for _, found := range textsAndComments.FindAllString(line, -1) {
			if err := cluster.CheckText(found); err != nil && !strings.HasPrefix(found, "--") {
				return fmt.Errorf("%s:%d: %w", name, i+1, err)
			}
		}
	}
	return nil
}
