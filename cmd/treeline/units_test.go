package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/alert"
	"github.com/treeline-net/treeline/node/config"
	"github.com/treeline-net/treeline/node/config/units"
	"github.com/treeline-net/treeline/node/history"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
	"github.com/treeline-net/treeline/testnet/sim/scenario"
)

// A door is a place where a person types a figure. It gives what the program made of the text.
type door[T any] func(t *testing.T, text string) (T, error)

func throughEach[T comparable](t *testing.T, doors map[string]door[T], taken map[string]T, refused ...string) {
	for name, read := range doors {
		t.Run(name, func(t *testing.T) {
			for text, want := range taken {
				if got, err := read(t, text); got != want || err != nil {
					t.Errorf("%q gives %v, %v; want %v", text, got, err, want)
				}
			}
			for _, text := range refused {
				if got, err := read(t, text); err == nil {
					t.Errorf("%q gives %v; want an error", text, got)
				}
			}
		})
	}
}

// via gives a door the type of what is behind it.
func via[From, To any](read door[From], convert func(From) (To, error)) door[To] {
	return func(t *testing.T, text string) (to To, err error) {
		from, err := read(t, text)
		if err != nil {
			return to, err
		}
		return convert(from)
	}
}

func flagDoor(flag *pflag.Flag) door[string] {
	return func(_ *testing.T, text string) (string, error) {
		err := flag.Value.Set(text)
		return flag.Value.String(), err
	}
}

func commandNamed(name string) *cobra.Command {
	cmd, _, _ := rootCommand().Find([]string{name})
	return cmd
}

// nodeDoors are the three ways to give a node a setting.
func nodeDoors(name string) map[string]door[string] {
	apply := func() (string, error) {
		flags := commandNamed("node").Flags()
		_, err := config.Apply(flags)
		return flags.Lookup(name).Value.String(), err
	}
	return map[string]door[string]{
		"flag": flagDoor(commandNamed("node").Flag(name)),
		"variable": func(t *testing.T, text string) (string, error) {
			t.Setenv("TREELINE_"+strings.ToUpper(strings.ReplaceAll(name, "-", "_")), text)
			return apply()
		},
		"config file": func(t *testing.T, text string) (string, error) {
			path := filepath.Join(t.TempDir(), "t.yaml")
			t.Setenv("TREELINE_CONFIG", path)
			if err := os.WriteFile(path, []byte(name+": "+text), 0o600); err != nil {
				t.Fatal(err)
			}
			return apply()
		},
	}
}

func specDoor[T any](field string, get func(*treelinev1.Spec) T) door[T] {
	return func(_ *testing.T, text string) (none T, err error) {
		specs, err := metric.Read("f", strings.NewReader("name: a\nvalue: bytes\nkey: dst\n"+field+": "+text))
		if err != nil {
			return none, err
		}
		return get(specs[0]), nil
	}
}

func alertDoor[T any](lines string, get func(*treelinev1.AlertRule) T) door[T] {
	return func(_ *testing.T, text string) (none T, err error) {
		const head = "name: a\non: heavy_hitter\nwhen: possibly\nwebhook: http://127.0.0.1:1/\n"
		rules, err := alert.Read("f", strings.NewReader(head+lines+": "+text))
		if err != nil {
			return none, err
		}
		return get(rules[0]), nil
	}
}

func scenarioDoor[T any](form string, get func(*scenario.Scenario) T) door[T] {
	return func(_ *testing.T, text string) (none T, err error) {
		s, err := scenario.Parse("f", strings.NewReader("base: backbone\n"+fmt.Sprintf(form, text)))
		if err != nil {
			return none, err
		}
		return get(s), nil
	}
}

var doorsNow = time.Date(2026, 5, 2, 9, 0, 0, 0, time.UTC)

// sinceDoor is behind both --since and the HTTP parameter, which reach the node as text.
func sinceDoor(_ *testing.T, text string) (time.Duration, error) {
	plan, err := history.Plan(aggregate.Topic{}, &treelinev1.HistoryRequest{Since: text}, doorsNow)
	return doorsNow.Sub(time.Unix(plan.GetSince(), 0)), err
}

func withinDoor(_ *testing.T, text string) (time.Duration, error) {
	const rule = "EVENT A(n int); DERIVE D(a.n) PATTERN SEQ(A a, A b) WITHIN %s;"
	program, err := lang.Parse("f", fmt.Appendf(nil, rule, text))
	if err != nil {
		return 0, err
	}
	return program.Rules[0].Within.Span(), nil
}

func expiresDoor(t *testing.T, text string) (time.Duration, error) {
	path := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(path, []byte(secret.New().Reveal()), 0o600); err != nil {
		t.Fatal(err)
	}
	var printed strings.Builder
	root := rootCommand()
	root.SetOut(&printed)
	root.SetErr(new(strings.Builder))
	root.SetArgs([]string{"token", "create", "--secret-file", path, "--expires", text})
	asked := time.Now().Truncate(time.Second)
	err := root.Execute()
	token, unreadable := secret.ParseToken(printed.String())
	return token.Expires.Sub(asked).Truncate(10 * time.Minute), errors.Join(err, unreadable)
}

func TestADurationMeansTheSameEverywhere(t *testing.T) {
	seconds := func(count uint32) time.Duration { return time.Duration(count) * time.Second }
	doors := map[string]door[time.Duration]{
		"since": sinceDoor, "rule": withinDoor, "token": expiresDoor,
		"alert": alertDoor("over: 20%\nfor", func(r *treelinev1.AlertRule) time.Duration { return seconds(r.GetForS()) }),
		"scenario": scenarioDoor("duration: %s", func(s *scenario.Scenario) time.Duration {
			return time.Duration(s.Duration)
		}),
	}
	for name, read := range nodeDoors("window") {
		doors[name] = via(read, units.Duration)
	}
	for _, cmd := range descendants(rootCommand()) {
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if flag.Value.Type() == "duration" {
				doors[cmd.CommandPath()+" --"+flag.Name] = via(flagDoor(flag), units.Duration)
			}
		})
	}
	throughEach(t, doors, map[string]time.Duration{
		"1d": units.Day, "1 D": units.Day, "24h": units.Day, "0.5d 1h30m": 810 * time.Minute,
	}, "600", "1w", "1 day")

	// A spec's window is too short for a whole day.
	doors["spec"] = specDoor("window", func(s *treelinev1.Spec) time.Duration { return seconds(s.GetWindowS()) })
	throughEach(t, doors, map[string]time.Duration{"0d10m": 10 * time.Minute, "600 S": 10 * time.Minute}, "600")
}

func TestATimeMeansTheSameEverywhere(t *testing.T) {
	eventDoor := func(_ *testing.T, text string) (time.Duration, error) {
		at, err := event.ParseTime(text)
		return doorsNow.Sub(time.UnixMicro(int64(at))), err
	}
	throughEach(t, map[string]door[time.Duration]{"since": sinceDoor, "event": eventDoor}, map[string]time.Duration{
		"2026-05-01T09:00:00Z": units.Day, "2026-05-01 18:00+09:00": units.Day, "2026-05-01 09:00:00 utc": units.Day,
	}, "2026-05-01 09:00", "2026-05-01")
}

func TestAShareMeansTheSameEverywhere(t *testing.T) {
	throughEach(t, map[string]door[float64]{
		"flag":     via(flagDoor(commandNamed("query").Flag("require-coverage")), units.Percent),
		"spec":     specDoor("threshold", (*treelinev1.Spec).GetThreshold),
		"alert":    alertDoor("over", (*treelinev1.AlertRule).GetOverShare),
		"scenario": scenarioDoor("flows: {local: %s}", func(s *scenario.Scenario) float64 { return float64(s.Flows.Local) }),
	}, map[string]float64{"20%": 0.2, "0.7 %": 0.007, "1e1%": 0.1}, "-1%", "101%", "nan%")
}

func TestSizesAndRatesMeanTheSameEverywhere(t *testing.T) {
	sizes := nodeDoors("history-mb")
	sizes["scenario"] = scenarioDoor("flows: {largest: %s}", func(s *scenario.Scenario) string {
		return fmt.Sprint(s.Flows.Largest / 1e6)
	})
	throughEach(t, sizes, map[string]string{"60MB": "60", "60 mb": "60", "0.06GB": "60"}, "60M", "60MiB", "-60MB")

	throughEach(t, map[string]door[float64]{
		"speed": scenarioDoor("flows: {speed: %s}", func(s *scenario.Scenario) float64 { return 8 * float64(s.Flows.Speed) }),
		"bandwidth": scenarioDoor("links: {bandwidth: %s}", func(s *scenario.Scenario) float64 {
			return float64(*s.Links.Bandwidth)
		}),
	}, map[string]float64{"8Mbit/s": 8e6, "8 Mbps": 8e6}, "8", "8Mbit")
}
