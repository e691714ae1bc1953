package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const referencePage = "docs/reference/commands.md"

const referenceOpening = `<!-- Generated from the commands by "go generate ./cmd/treeline". Edit their help texts, not this page. -->

# Commands and flags

This page holds what each command prints for ` + "`--help`" + `. A command exits with 0 if it succeeds, and with 1 if not.
` + "`treeline completion --help`" + ` says how to make your shell complete commands and names.

`

var writeReference = flag.Bool("write-reference", false, "write "+referencePage+" anew")

func TestTheCommandReferenceIsCurrent(t *testing.T) {
	want := reference(rootCommand())
	if *writeReference {
		if err := os.WriteFile("../../"+referencePage, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if readPage(t, referencePage) != want {
		t.Errorf("%s is stale; run: go generate ./cmd/treeline", referencePage)
	}
}

func reference(root *cobra.Command) string {
	var page strings.Builder
	page.WriteString(referenceOpening)
	writeContents(&page, root)
	for _, cmd := range descendants(root) {
		writeCommand(&page, cmd)
	}
	return strings.TrimSpace(page.String()) + "\n"
}

func children(parent *cobra.Command) []*cobra.Command {
	return slices.DeleteFunc(slices.Clone(parent.Commands()), func(cmd *cobra.Command) bool { return cmd.Hidden })
}

func descendants(parent *cobra.Command) (all []*cobra.Command) {
	for _, cmd := range children(parent) {
		all = append(all, cmd)
		all = append(all, descendants(cmd)...)
	}
	return all
}

func writeContents(page *strings.Builder, parent *cobra.Command) {
	if len(children(parent)) == 0 {
		return
	}
	page.WriteString("| Command | What it does |\n|---|---|\n")
	for _, cmd := range children(parent) {
		anchor := strings.ReplaceAll(cmd.CommandPath(), " ", "-")
		fmt.Fprintf(page, "| [%s](#%s) | %s |\n", cmd.Name(), anchor, prose(cmd.Short))
	}
	page.WriteString("\n")
}

func writeCommand(page *strings.Builder, cmd *cobra.Command) {
	fmt.Fprintf(page, "## %s\n\n```text\n%s\n```\n\n", cmd.CommandPath(), cmd.UseLine())
	if cmd.Long == "" {
		fmt.Fprintf(page, "%s.\n\n", prose(cmd.Short))
	}
	for paragraph := range strings.SplitSeq(cmd.Long, "\n\n") {
		if strings.HasPrefix(paragraph, "  ") {
			fmt.Fprintf(page, "```text\n%s\n```\n\n", unindent(paragraph))
		} else if paragraph != "" {
			fmt.Fprintf(page, "%s\n\n", prose(paragraph))
		}
	}
	if cmd.Example != "" {
		fmt.Fprintf(page, "```sh\n%s\n```\n\n", unindent(cmd.Example))
	}
	writeFlags(page, cmd)
	writeContents(page, cmd)
}

func writeFlags(page *strings.Builder, cmd *cobra.Command) {
	if !cmd.HasAvailableLocalFlags() {
		return
	}
	page.WriteString("| Flag | Meaning | Default |\n|---|---|---|\n")
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		takes, meaning := pflag.UnquoteUsage(f)
		name := strings.TrimSpace("--" + f.Name + " " + takes)
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		byDefault := ""
		if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, f.DefValue) {
			byDefault = "`" + f.DefValue + "`"
		}
		fmt.Fprintf(page, "| `%s` | %s | %s |\n", name, prose(meaning), byDefault)
	})
	page.WriteString("\n")
}

func unindent(block string) string {
	return strings.ReplaceAll(strings.TrimPrefix(block, "  "), "\n  ", "\n")
}

var (
	markup        = regexp.MustCompile(`[\\*<|~\[]|(?m:^- )`)
	flagInProse   = regexp.MustCompile(`--[a-z]+(?:-[a-z]+)*`)
	quotedCommand = regexp.MustCompile(`"(treeline [a-z ]+)"`)
)

// prose turns plain text into Markdown, with its flags and commands set as code.
func prose(text string) string {
	text = markup.ReplaceAllString(text, `\$0`)
	text = flagInProse.ReplaceAllString(text, "`$0`")
	return quotedCommand.ReplaceAllString(text, "`$1`")
}
