package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/treeline-net/treeline/"

// layers are the top-level folders. Each may import only itself and those after it.
var layers = []string{"cmd", "testnet", "node", "api", "aggregate", "dht", "precision"}

// parts are the folders of node, in the same kind of order. The wiring in node itself is above them all.
var parts = []string{
	"serve", "alert", "query", "history", "offline", "input", "site", "metric", "rules", "cluster", "config", "sleep",
}

// plainValues are the packages whose code holds no goroutine, clock, socket or lock.
// A name that ends in a slash stands for all those beneath it too.
var plainValues = []string{
	"aggregate/", "dht/", "precision/", "api/wire/", "node/site/flow/", "node/site/congestion/", "node/alert/judge/",
	"node/rules", "node/rules/cases/", "node/rules/event/", "node/rules/lang/", "node/rules/placement/",
	"node/site/playback/",
}

func eachSource(t *testing.T, visit func(name string, file *ast.File)) {
	root, visited := os.DirFS("../.."), 0
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || path.Ext(name) != ".go" || name[0] == '.' {
			return err
		}
		source, err := fs.ReadFile(root, name)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.SkipObjectResolution)
		if err == nil {
			visit(name, file)
			visited++
		}
		return err
	})
	if err != nil || visited == 0 {
		t.Fatalf("read %d files: %v", visited, err)
	}
}

func layerOf(name string) int { return slices.Index(layers, strings.Split(name, "/")[0]) }

func TestImportsPointDown(t *testing.T) {
	eachSource(t, func(name string, file *ast.File) {
		if layerOf(name) < 0 {
			t.Errorf("%s is outside the folders %v", name, layers)
		}
		for _, spec := range file.Imports {
			if imported, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module); ours && layerOf(imported) < layerOf(name) {
				t.Errorf("%s imports %s, which is above it", name, imported)
			}
		}
	})
}

func TestThePartsOfANodeImportOnlyThoseBelow(t *testing.T) {
	partOf := func(folder string) int { return slices.Index(parts, strings.Split(folder+"/", "/")[1]) }
	eachSource(t, func(name string, file *ast.File) {
		folder := path.Dir(name)
		if !strings.HasPrefix(folder, "node/") {
			return
		}
		if partOf(folder) < 0 {
			t.Errorf("%s is outside the parts %v", name, parts)
		}
		if strings.HasSuffix(name, "_test.go") { // a test may drive a part through those above it
			return
		}
		for _, spec := range file.Imports {
			imported, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module)
			if ours && layerOf(imported) == layerOf(name) && partOf(imported) < partOf(folder) {
				t.Errorf("%s imports %s, which is above it", name, imported)
			}
		}
	})
}

func TestTheCoreIsPlainValues(t *testing.T) {
	forbiddenImports := []string{"context", "net", "os", "sync", "sync/atomic", "log", "log/slog", "math/rand", "math/rand/v2"}
	clocks := []string{"Now", "Since", "Until", "Sleep", "After", "AfterFunc", "NewTimer", "NewTicker", "Tick"}
	eachSource(t, func(name string, file *ast.File) {
		within := func(folder string) bool {
			return path.Dir(name) == folder || strings.HasSuffix(folder, "/") && strings.HasPrefix(name, folder)
		}
		forTests := strings.HasSuffix(name, "_test.go") || strings.HasSuffix(path.Dir(name), "test")
		if forTests || !slices.ContainsFunc(plainValues, within) {
			return
		}
		ast.Inspect(file, func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.ImportSpec:
				if slices.Contains(forbiddenImports, strings.Trim(node.Path.Value, `"`)) {
					t.Errorf("%s imports %s", name, node.Path.Value)
				}
			case *ast.GoStmt, *ast.ChanType:
				t.Errorf("%s has a goroutine or a channel", name)
			case *ast.SelectorExpr:
				if pkg, ok := node.X.(*ast.Ident); ok && pkg.Name == "time" && slices.Contains(clocks, node.Sel.Name) {
					t.Errorf("%s calls time.%s", name, node.Sel.Name)
				}
			}
			return true
		})
	})
}
