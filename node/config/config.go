// Package config sets a command's flags from the environment and from a YAML
// file. The keys are the flags' names, so a new flag needs nothing here.
//
// The command line wins over the environment, and that over the file. A value
// replaces the one beneath it whole: lists are not joined.
//
// The packages beneath it read what people type, for the whole program: units, names, masks and
// files. None of them knows any other part of a node.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/node/config/setting"
	"github.com/treeline-net/treeline/node/config/spelling"
)

const (
	// FileFlag is the flag that names the file. The flag set must have it.
	FileFlag = "config"
	// CommandLine is the origin of a flag that was given as one.
	CommandLine = "command line"

	variablePrefix = "TREELINE_"
)

// Origins says where each flag that is not at its default was set: at
// CommandLine, by a variable, or at a file's name and line.
type Origins map[string]string

// Apply sets the flags that the command line left alone, and marks them as changed.
func Apply(flags *pflag.FlagSet) (Origins, error) {
	origins := Origins{}
	flags.Visit(func(flag *pflag.Flag) { origins[flag.Name] = CommandLine })
	for _, name := range append(keys(flags), FileFlag) {
		text := strings.TrimSpace(os.Getenv(variable(name)))
		if text == "" || origins[name] != "" {
			continue
		}
		origins[name] = variable(name)
		if err := set(flags, name, text); err != nil {
			return nil, fmt.Errorf("%s: %w", variable(name), err)
		}
	}
	if origins[FileFlag] == "" {
		return origins, nil
	}
	return origins, applyFile(flags, origins, flags.Lookup(FileFlag).Value.String())
}

// Strays describes the variables that look like settings, but are none. They are
// no error, since a container platform makes such names for a service called treeline.
func Strays(flags *pflag.FlagSet) []string {
	var known, strays []string
	for _, name := range append(keys(flags), FileFlag) {
		known = append(known, variable(name))
	}
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		upper := strings.ToUpper(name)
		if strings.HasPrefix(upper, variablePrefix) && !slices.Contains(known, name) {
			strays = append(strays, fmt.Sprintf("%s is ignored; %s", name, spelling.Suggest(upper, known)))
		}
	}
	return strays
}

// Locate puts before an error the origin of the setting that it blames, unless that is the command line.
func (o Origins) Locate(err error) error {
	origin := o[setting.Blamed(err)]
	if origin == "" || origin == CommandLine {
		return err
	}
	return fmt.Errorf("%s: %w", origin, err)
}

// keys are the flags that a file may set.
func keys(flags *pflag.FlagSet) (names []string) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Name != FileFlag && flag.Name != "help" {
			names = append(names, flag.Name)
		}
	})
	return names
}

func variable(name string) string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
}

var (
	errSecret = errors.New("this holds a secret or token; " +
		"save that in a private file of its own, and give the file's name")
	comma    = regexp.MustCompile(`\s*,\s*`)
	switches = map[string]string{"yes": "true", "on": "true", "no": "false", "off": "false"}
)

func holdsSecret(text string) bool { return secret.CheckArguments([]string{text}) != nil }

// set gives a flag a value, as a person would write it.
func set(flags *pflag.FlagSet, name, text string) error {
	if holdsSecret(text) {
		return errSecret
	}
	value, wanted := text, ""
	switch flags.Lookup(name).Value.Type() {
	case "bool":
		value, wanted = strings.ToLower(text), "true or false"
		value = cmp.Or(switches[value], value)
	case "stringSlice":
		value = comma.ReplaceAllString(text, ",")
	case "int", "uint32", "uint64":
		value, wanted = inDecimal(text), "a whole number in its range"
	case "megabytes":
		value = inDecimal(text)
	}
	err := flags.Set(name, value)
	switch {
	case err == nil:
		return nil
	case wanted != "":
		return fmt.Errorf("%s cannot be %q; give %s", name, text, wanted)
	}
	return fmt.Errorf("%s cannot be %q; %w", name, text, errors.Unwrap(err))
}

// inDecimal drops a number's leading zeros, or 010 would be eight.
func inDecimal(text string) string {
	number, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return text
	}
	return strconv.FormatInt(number, 10)
}
