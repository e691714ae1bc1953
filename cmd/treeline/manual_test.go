package main

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

var (
	repository = os.DirFS("../..")

	fencedBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```")
	inlineCode  = regexp.MustCompile("`([^`]+)`")
	linkTarget  = regexp.MustCompile(`(?:\]\(|src=")([^)"\s]+)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)
	quotedText  = regexp.MustCompile(`'[^']*'|"[^"]*"`)
	// commandLine finds the arguments of treeline where a shell would run it.
	commandLine = regexp.MustCompile(`(?m)(?:^|[|;] )\s*(?:sudo (?:-u \w+ )?|\w+=\S+ )*(?:(?:\./)?treeline|go run \./cmd/treeline) ([^|;#>&\n]*)`)
)

func readPage(t *testing.T, name string) string {
	t.Helper()
	text, err := fs.ReadFile(repository, name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func pagesLike(t *testing.T, pattern string) []string {
	pages, err := fs.Glob(repository, pattern)
	if err != nil || len(pages) == 0 {
		t.Fatalf("found no pages like %s: %v", pattern, err)
	}
	return pages
}

func manualPages(t *testing.T) []string {
	return slices.Concat(pagesLike(t, "*.md"), pagesLike(t, "docs/*.md"), pagesLike(t, "docs/*/*.md"))
}

// operatorPages are the pages by task.
func operatorPages(t *testing.T) []string {
	return pagesLike(t, "docs/*.md")
}

func TestOperatorsPagesShowOutputAndNoTests(t *testing.T) {
	commandWithOutput := regexp.MustCompile(`(?m)^\$ .+\n[^$\x60]`)
	for _, name := range operatorPages(t) {
		page := readPage(t, name)
		if !commandWithOutput.MatchString(page) {
			t.Errorf("%s shows no command with its output", name)
		}
		if strings.Contains(page, "go test") {
			t.Errorf("%s runs a test; that belongs in the design notes or the benchmarks", name)
		}
	}
}

func anchors(page string) (names []string) {
	for _, match := range heading.FindAllStringSubmatch(fencedBlock.ReplaceAllString(page, ""), -1) {
		names = append(names, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}

func TestManualLinksResolve(t *testing.T) {
	for _, page := range manualPages(t) {
		prose := inlineCode.ReplaceAllString(fencedBlock.ReplaceAllString(readPage(t, page), ""), "")
		for _, match := range linkTarget.FindAllStringSubmatch(prose, -1) {
			file, anchor, _ := strings.Cut(match[1], "#")
			if strings.Contains(file, "://") {
				continue
			}
			target := page
			if file != "" {
				target = path.Join(path.Dir(page), file)
			}
			if _, err := fs.Stat(repository, target); err != nil {
				t.Errorf("%s links to %s: %v", page, match[1], err)
			} else if anchor != "" && !slices.Contains(anchors(readPage(t, target)), anchor) {
				t.Errorf("%s links to %s, which has no such heading", page, match[1])
			}
		}
		if strings.HasPrefix(page, "docs/") && !strings.Contains(readPage(t, "README.md"), "]("+page+")") {
			t.Errorf("the README does not list %s", page)
		}
	}
}

// typedLines gives what a person would type of a fenced block: no output, and no comment.
func typedLines(kind, text string) (lines []string) {
	for line := range strings.Lines(strings.ReplaceAll(text, "\\\n", " ")) {
		line, prompted := strings.CutPrefix(strings.TrimSpace(line), "$ ")
		if kind == "sh" || kind == "console" && prompted {
			line, _, _ = strings.Cut(line, " #")
			lines = append(lines, line)
		}
	}
	return lines
}

// commandLines gives the arguments of each treeline command in a page's code.
func commandLines(page string) (lines [][]string) {
	var code []string
	for _, block := range fencedBlock.FindAllStringSubmatch(page, -1) {
		code = append(code, typedLines(block[1], block[2])...)
	}
	for _, span := range inlineCode.FindAllStringSubmatch(fencedBlock.ReplaceAllString(page, ""), -1) {
		code = append(code, strings.ReplaceAll(span[1], "\n", " "))
	}
	for _, text := range code {
		for _, match := range commandLine.FindAllStringSubmatch(quotedText.ReplaceAllString(text, "TEXT"), -1) {
			lines = append(lines, strings.Fields(match[1]))
		}
	}
	return lines
}

// findCommand fails unless the arguments name a real command, and flags that it has.
func findCommand(args []string) (*cobra.Command, error) {
	root := rootCommand()
	root.InitDefaultCompletionCmd()
	root.InitDefaultVersionFlag()
	cmd, rest, err := root.Find(args)
	if err != nil {
		return nil, err
	}
	cmd.InitDefaultHelpFlag()
	// A word in capitals stands for any.
	if cmd.HasSubCommands() && len(rest) > 0 && rest[0][0] != '-' && rest[0] != strings.ToUpper(rest[0]) {
		if err := cmd.ValidateArgs(rest[:1]); err != nil {
			return nil, err
		}
	}
	for _, word := range rest {
		name, _, _ := strings.Cut(word, "=")
		long, isLong := strings.CutPrefix(name, "--")
		isShort := len(name) == 2 && name[0] == '-' && name[1] >= 'A'
		if isLong && long != "" && cmd.Flag(long) == nil || isShort && cmd.Flags().ShorthandLookup(name[1:]) == nil {
			return nil, fmt.Errorf("%s has no flag %s", cmd.CommandPath(), name)
		}
	}
	return cmd, nil
}

func TestManualNamesRealCommands(t *testing.T) {
	const wrong = "`treeline nide`, `treeline config chock`\n```sh\ncat a | treeline node \\\n --sight a\nsudo -u a treeline query a -z\n```\n"
	refused := 0
	for _, args := range commandLines(wrong) {
		if _, err := findCommand(args); err != nil {
			refused++
		}
	}
	if refused != 4 {
		t.Errorf("found %d of 4 planted mistakes", refused)
	}
	for _, page := range manualPages(t) {
		for _, args := range commandLines(readPage(t, page)) {
			if _, err := findCommand(args); err != nil {
				t.Errorf("%s: treeline %s: %v", page, strings.Join(args, " "), err)
			}
		}
	}
}
