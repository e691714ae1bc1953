// Package spelling reads names, prefixes and lines as people type them, and helps one who has mistyped.
package spelling

import (
	"fmt"
	"strings"
)

// Tidy gives a name as it is kept, whatever letter case and spaces a person typed.
func Tidy(typed string) string { return strings.ToLower(strings.TrimSpace(typed)) }

// Suggest names the choice that was probably meant, or else all of them.
func Suggest(typed string, choices []string) string {
	return suggest(typed, choices, func(choice string) string { return choice })
}

// SuggestAnyCase is Suggest, blind to letter case.
func SuggestAnyCase(typed string, choices []string) string {
	return suggest(strings.ToLower(typed), choices, strings.ToLower)
}

func suggest(typed string, choices []string, compared func(string) string) string {
	best, least := "", min(len(typed)/3, 2)+1
	for _, choice := range choices {
		if d := distance(typed, compared(choice)); d < least {
			best, least = choice, d
		}
	}
	if best != "" {
		return fmt.Sprintf("did you mean %q?", best)
	}
	return "choose from " + strings.Join(choices, ", ")
}

// distance is the fewest letters to add, drop or change to turn a into b.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
