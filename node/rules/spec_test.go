package rules_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/cases"
)

// TestSpecification holds every kind of plan to the cases in testdata.
func TestSpecification(t *testing.T) {
	files, err := filepath.Glob("testdata/*.cases")
	if err != nil || len(files) == 0 {
		t.Fatalf("found no cases: %v", err)
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		all, err := cases.Read(file, bytes.NewReader(text), nil)
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range all {
			t.Run(filepath.Base(file)+"/"+c.Name, func(t *testing.T) {
				for _, options := range []rules.Options{{}, {NoPushDown: true}, {NoSharing: true}} {
					result, err := c.Run(options)
					if err != nil || !result.Passed() {
						t.Errorf("%s:%d fails with %+v: %v %v", file, c.Line, options, err, result.Costs)
						for _, row := range result.Rows {
							t.Log(row.Mark, &row.Event)
						}
					}
				}
			})
		}
	}
}
