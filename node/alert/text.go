package alert

import (
	"fmt"
	"strings"
	"unicode"
)

// maxText is the most bytes of a post's text, but for its last line. Mattermost takes 16,383 characters.
const maxText = 12_000

// inert takes away what Slack or Mattermost would act on even in a block of code: its end,
// Slack's <links> and <!mentions>, and an @mention, which a space of no width breaks.
var inert = strings.NewReplacer("`", "'", "<", "‹", ">", "›", "&", "＆", "@", "@\u200b")

// chatText is a post for a person in a chat. All that users or traffic may have put in a notice stands
// in a block of code, where neither chat reads markup.
func chatText(notices []notice) string {
	var text strings.Builder
	for told, n := range notices {
		block := "```\n" + plainLine(strings.ToUpper(n.Status)+" "+n.Labels["alertname"]+": "+n.Summary)
		if n.Explanation != nil && n.Status == firingStatus {
			block += plainLine(*n.Explanation)
		}
		block += "```\n"
		if n.Link != nil {
			block += *n.Link + "\n"
		}
		if text.Len()+len(block) > maxText && told > 0 {
			fmt.Fprintf(&text, "and %d more", len(notices)-told)
			break
		}
		text.WriteString(block)
	}
	return strings.TrimSuffix(text.String(), "\n")
}

func plainLine(text string) string {
	const maxLine = 2000 // characters
	printable := func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}
	return inert.Replace(fmt.Sprintf("%.*s", maxLine, strings.Map(printable, text))) + "\n"
}
