package main

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestThePackagedManualHoldsWhatItLinksTo(t *testing.T) {
	copied := regexp.MustCompile(`(?m)^cp -r --parents (.+) "\$work/manual"$`).FindStringSubmatch(readPage(t, ".ci/package"))
	if copied == nil {
		t.Fatal("found no line of .ci/package that copies the manual")
	}
	for _, page := range manualPages(t) {
		prose := inlineCode.ReplaceAllString(fencedBlock.ReplaceAllString(readPage(t, page), ""), "")
		for _, match := range linkTarget.FindAllStringSubmatch(prose, -1) {
			file, _, _ := strings.Cut(match[1], "#")
			holds := func(root string) bool { return strings.HasPrefix(path.Join(path.Dir(page), file)+"/", root+"/") }
			if file != "" && !strings.Contains(file, "://") && !slices.ContainsFunc(strings.Fields(copied[1]), holds) {
				t.Errorf("%s links to %s, which the packages lack", page, file)
			}
		}
	}
}
