package config

import (
	"errors"
	"math"
	"strconv"
	"time"

	"github.com/spf13/pflag"

	"github.com/treeline-net/treeline/node/config/units"
)

// DurationVar is that of pflag, with the spellings of units.Duration.
func DurationVar(flags *pflag.FlagSet, into *time.Duration, name string, byDefault time.Duration, usage string) {
	*into = byDefault
	flags.Var((*duration)(into), name, usage)
}

type duration time.Duration

func (d *duration) Type() string { return "duration" }

func (d *duration) String() string {
	if *d == 0 {
		return "0" // which pflag knows for no default
	}
	if time.Duration(*d)%units.Day == 0 {
		return strconv.FormatInt(int64(time.Duration(*d)/units.Day), 10) + "d"
	}
	return time.Duration(*d).String()
}

func (d *duration) Set(text string) error {
	span, err := units.Duration(text)
	*d = duration(span)
	return err
}

// MegabytesVar adds a flag that takes a number of megabytes, or a size with its unit.
func MegabytesVar(flags *pflag.FlagSet, into *uint32, name string, byDefault uint32, usage string) {
	*into = byDefault
	flags.Var((*megabytes)(into), name, usage)
}

type megabytes uint32

func (m *megabytes) Type() string   { return "megabytes" }
func (m *megabytes) String() string { return strconv.FormatUint(uint64(*m), 10) }

func (m *megabytes) Set(text string) error {
	const megabyte = 1e6
	if count, err := strconv.ParseUint(text, 0, 32); err == nil {
		*m = megabytes(count)
		return nil
	}
	size, err := units.Size(text)
	if err != nil || size < 0 || size > math.MaxUint32*megabyte || math.Mod(size, megabyte) != 0 {
		return errors.New("give a whole number of megabytes, like 500, 60MB or 2GB")
	}
	*m = megabytes(size / megabyte)
	return nil
}

// The annotations by which a flag tells how a file gives its value.
const (
	takesPath  = "config-path"
	takesPairs = "config-pairs"
)

// MarkPaths marks flags that name a file or folder. In a config file, their values are relative to that file.
func MarkPaths(flags *pflag.FlagSet, names ...string) { mark(flags, takesPath, names) }

// MarkPairs marks flags that take a=1,b=2. A config file may give them a mapping.
func MarkPairs(flags *pflag.FlagSet, names ...string) { mark(flags, takesPairs, names) }

func mark(flags *pflag.FlagSet, annotation string, names []string) {
	for _, name := range names {
		if err := flags.SetAnnotation(name, annotation, []string{"true"}); err != nil {
			panic(err) // the program names a flag that it has not added
		}
	}
}

func marked(flag *pflag.Flag, annotation string) bool { return flag.Annotations[annotation] != nil }
