package lang_test

import (
	"fmt"

	"github.com/treeline-net/treeline/node/rules/lang"
)

func ExampleParse() {
	_, err := lang.Parse("edge.rules", []byte(`
DERIVE Lossy(s.client)
PATTERN Session s
WHERE s.download_retransmit > 10;`))
	fmt.Println(err)
	// Output: edge.rules:4:9: unknown field "download_retransmit"; did you mean "download_retransmits"?
}
