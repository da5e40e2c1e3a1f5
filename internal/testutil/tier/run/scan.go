package main

import (
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
)

// A suite is the tests of one package.
type suite struct {
	dir string
	// alone names the tests that can reach tier.Alone, and slow the others that can reach tier.Slow.
	alone, slow []string
	// hasQuick says whether any test has something to do under -short.
	hasQuick bool
}

// scan returns the suites below root, whatever their modules.
func scan(root string) (suites []suite, _ error) {
	err := filepath.WalkDir(root, func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		if name := entry.Name(); dir != root && (name == "testdata" || name == "bin" || name[0] == '.' || name[0] == '_') {
			return fs.SkipDir
		}
		s, err := scanPackage(dir)
		if s.hasQuick || s.slow != nil || s.alone != nil {
			suites = append(suites, s)
		}
		return err
	})
	return suites, err
}

const slow, alone = "tier.Slow", "tier.Alone"

var testName = regexp.MustCompile(`^(Test|Fuzz|Example)([^a-z]|$)`)

func scanPackage(dir string) (suite, error) {
	paths, err := filepath.Glob(filepath.Join(dir, "*_test.go"))
	if err != nil {
		return suite{}, err
	}
	// Both map a declaration to the names in it. always has only those that its top-level statements call.
	ever, always := make(references), make(references)
	ever["testing.Short"] = []string{slow} // A test that does less under -short has more to do without.
	var tests []string
	for _, path := range paths {
		if applies, err := build.Default.MatchFile(dir, filepath.Base(path)); err != nil {
			return suite{}, err
		} else if !applies {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return suite{}, err
		}
		ast.Inspect(file, func(node ast.Node) bool {
			switch decl := node.(type) {
			case *ast.FuncDecl:
				name := decl.Name.Name
				if decl.Recv != nil {
					name = "." + name
				} else if testName.MatchString(name) && name != "TestMain" {
					tests = append(tests, name)
				}
				ever[name] = append(ever[name], mentions(decl.Body)...)
				always[name] = append(always[name], directCalls(decl.Body)...)
			case *ast.ValueSpec:
				for _, name := range decl.Names {
					ever[name.Name] = append(ever[name.Name], mentions(decl)...)
				}
			default:
				return true
			}
			return false
		})
	}
	s := suite{dir: dir}
	for _, test := range tests {
		if ever.reach(test, alone, map[string]bool{}) {
			s.alone = append(s.alone, test)
		} else if ever.reach(test, slow, map[string]bool{}) {
			s.slow = append(s.slow, test)
		}
		s.hasQuick = s.hasQuick || !always.reach(test, slow, map[string]bool{})
	}
	return s, nil
}

// references knows a method only by its name, as ".name".
type references map[string][]string

// reach reports whether a name leads to a marker.
func (r references) reach(name, marker string, seen map[string]bool) bool {
	if seen[name] {
		return false
	}
	seen[name] = true
	return name == marker || slices.ContainsFunc(r[name], func(next string) bool { return r.reach(next, marker, seen) })
}

func mentions(root ast.Node) (names []string) {
	ast.Inspect(root, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.Ident:
			names = append(names, node.Name)
		case *ast.SelectorExpr:
			names = append(append(names, selected(node)), mentions(node.X)...)
			return false
		}
		return true
	})
	return names
}

// directCalls returns the functions that a body calls outside of any branch, loop or closure.
func directCalls(body *ast.BlockStmt) (names []string) {
	for _, statement := range body.List {
		ast.Inspect(statement, func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.BlockStmt:
				return false
			case *ast.CallExpr:
				switch callee := node.Fun.(type) {
				case *ast.Ident:
					names = append(names, callee.Name)
				case *ast.SelectorExpr:
					if name := selected(callee); name == slow || name == alone {
						names = append(names, slow)
					}
				}
			}
			return true
		})
	}
	return names
}

func selected(e *ast.SelectorExpr) string {
	if x, ok := e.X.(*ast.Ident); ok && (x.Name == "tier" || x.Name == "testing") {
		return x.Name + "." + e.Sel.Name
	}
	return "." + e.Sel.Name
}
