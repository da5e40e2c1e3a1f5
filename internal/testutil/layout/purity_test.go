package layout_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"testing"
)

// Every replica must reach the same state from the same log, so the code that
// applies it has no clock, no chance, no I/O of its own and no goroutines.
func TestTheStateMachineIsPure(t *testing.T) {
	impureImports := []string{"os", "net", "syscall", "log", "io/fs", "math/rand", "crypto/rand", "hash/maphash", "golang.org/x/sys"}
	impureCalls := []string{
		"time.Now", "time.Since", "time.Until", "time.Sleep", "time.After", "time.AfterFunc", "time.Tick", "time.NewTimer", "time.NewTicker", "time.Local",
		"fmt.Print", "fmt.Printf", "fmt.Println",
	}
	packages := load(t)
	for _, name := range []string{"ownership", "fsm", "internal/names"} {
		p := packages[name]
		if len(p.GoFiles) == 0 {
			t.Errorf("there is no package %s", name)
		}
		for _, imported := range p.Imports {
			// Only fsm reads and writes snapshots, and shares views with other goroutines.
			if within(imported, impureImports...) || name != "fsm" && within(imported, "io", "sync", "context") {
				t.Errorf("%s imports %s", name, imported)
			}
		}
		files := token.NewFileSet()
		for _, file := range p.GoFiles {
			syntax, err := parser.ParseFile(files, filepath.Join(p.Dir, file), nil, parser.SkipObjectResolution)
			if err != nil {
				t.Fatal(err)
			}
			for node := range ast.Preorder(syntax) {
				switch node := node.(type) {
				case *ast.GoStmt:
					t.Errorf("%s starts a goroutine", files.Position(node.Pos()))
				case *ast.SelectorExpr:
					if pkg, ok := node.X.(*ast.Ident); ok && slices.Contains(impureCalls, pkg.Name+"."+node.Sel.Name) {
						t.Errorf("%s uses %s.%s", files.Position(node.Pos()), pkg.Name, node.Sel.Name)
					}
				}
			}
		}
	}
}
