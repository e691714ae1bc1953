package main

import (
	"bytes"
	"compress/gzip"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/treeline-net/treeline/node/site/packet/packettest"
)

// TestMain lets scripts run the real program, as "exec treeline".
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"treeline": main})
}

// TestScripts runs testdata/script. With UPDATE_SCRIPTS=1, it rewrites the
// files in them that a cmp finds to differ.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		UpdateScripts:       os.Getenv("UPDATE_SCRIPTS") != "",
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", "atexit_sleep_ms=0") // or each exec takes a second
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"capture": scriptCapture,
			"cut":     scriptCut,
			"poke":    scriptPoke,
		},
	})
}

func scriptUsage(ts *testscript.TestScript, negated bool, args []string, form string) {
	if negated || len(args) != len(strings.Fields(form))-1 {
		ts.Fatalf("usage: %s", form)
	}
}

func scriptNumber(ts *testscript.TestScript, text string) int {
	n, err := strconv.Atoi(text)
	ts.Check(err)
	return n
}

// scriptCapture writes the pcap of a transcript (see packettest.Parse), gzipped if its name says so.
func scriptCapture(ts *testscript.TestScript, negated bool, args []string) {
	scriptUsage(ts, negated, args, "capture TRANSCRIPT FILE")
	c, err := packettest.Parse(ts.ReadFile(args[0]))
	ts.Check(err)
	file := c.Pcap()
	if strings.HasSuffix(args[1], ".gz") {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, err := w.Write(file)
		ts.Check(err)
		ts.Check(w.Close())
		file = packed.Bytes()
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), file, 0o600))
}

// scriptCut takes bytes off the end of a file.
func scriptCut(ts *testscript.TestScript, negated bool, args []string) {
	scriptUsage(ts, negated, args, "cut FILE BYTES")
	ts.Check(os.Truncate(ts.MkAbs(args[0]), int64(len(ts.ReadFile(args[0]))-scriptNumber(ts, args[1]))))
}

// scriptPoke changes one byte of a file.
func scriptPoke(ts *testscript.TestScript, negated bool, args []string) {
	scriptUsage(ts, negated, args, "poke FILE OFFSET VALUE")
	file := []byte(ts.ReadFile(args[0]))
	file[scriptNumber(ts, args[1])] = byte(scriptNumber(ts, args[2]))
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), file, 0o600))
}
