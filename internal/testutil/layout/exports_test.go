package layout_test

import (
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var writeExports = flag.Bool("write-exports", false, "rewrite "+exportsFile)

const exportsFile = "testdata/exports.txt"

// frozen is the packages that the docs show to users.
var frozen = []string{"api", "client", "client/mirror", "node", "ownership"}

// Of ownership, they show only what a strategy needs.
var forStrategies = regexp.MustCompile(`^(Strategy|Contender)\b`)

// Whatever a release has exported from them stays as it is, so the listing only grows.
func TestTheExportedAPIIsAsListed(t *testing.T) {
	var exported []string
	for name, p := range load(t) {
		if !slices.Contains(frozen, name) {
			continue
		}
		for _, file := range p.GoFiles {
			syntax, err := parser.ParseFile(token.NewFileSet(), filepath.Join(p.Dir, file), nil, parser.SkipObjectResolution)
			if err != nil {
				t.Fatal(err)
			}
			for _, line := range exports(syntax) {
				if name != "ownership" || forStrategies.MatchString(line) {
					exported = append(exported, name+": "+line)
				}
			}
		}
	}
	slices.Sort(exported)
	if *writeExports {
		if err := os.WriteFile(exportsFile, []byte(strings.Join(exported, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	text, err := os.ReadFile(exportsFile)
	if err != nil {
		t.Fatal(err)
	}
	listed := strings.Split(strings.TrimSpace(string(text)), "\n")
	for _, line := range listed {
		if !slices.Contains(exported, line) {
			t.Errorf("gone or changed, which breaks the programs that use it: %s", line)
		}
	}
	for _, line := range exported {
		if !slices.Contains(listed, line) {
			t.Errorf("new; if it is to be kept for good, run go test ./internal/testutil/layout -write-exports: %s", line)
		}
	}
}

// exports returns a line for each exported declaration, field and method.
func exports(file *ast.File) (lines []string) {
	ast.FileExports(file)
	dropParameterNames(file)
	for _, decl := range file.Decls {
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			if decl.Recv == nil {
				lines = append(lines, decl.Name.Name+" "+types.ExprString(decl.Type))
			} else if receiver := types.ExprString(decl.Recv.List[0].Type); token.IsExported(strings.TrimPrefix(receiver, "*")) {
				lines = append(lines, "("+receiver+")."+decl.Name.Name+" "+types.ExprString(decl.Type))
			}
		case *ast.GenDecl:
			for _, spec := range decl.Specs {
				switch spec := spec.(type) {
				case *ast.TypeSpec:
					lines = append(lines, describeType(spec)...)
				case *ast.ValueSpec:
					lines = append(lines, describeValues(decl.Tok, spec)...)
				}
			}
		}
	}
	return lines
}

// dropParameterNames removes what no caller can depend on.
func dropParameterNames(file *ast.File) {
	for node := range ast.Preorder(file) {
		signature, ok := node.(*ast.FuncType)
		if !ok {
			continue
		}
		for _, list := range []*ast.FieldList{signature.Params, signature.Results} {
			if list == nil {
				continue
			}
			var unnamed []*ast.Field
			for _, field := range list.List {
				unnamed = append(unnamed, slices.Repeat([]*ast.Field{{Type: field.Type}}, max(1, len(field.Names)))...)
			}
			list.List = unnamed
		}
	}
}

// describeType gives each field of a struct a line, since a struct may gain
// fields. An interface has one line, since it may not gain methods.
func describeType(spec *ast.TypeSpec) []string {
	name := spec.Name.Name
	fields, ok := spec.Type.(*ast.StructType)
	if !ok {
		if spec.Assign.IsValid() {
			return []string{name + " type = " + types.ExprString(spec.Type)}
		}
		return []string{name + " type " + types.ExprString(spec.Type)}
	}
	lines := []string{name + " type struct"}
	for _, field := range fields.Fields.List {
		what := types.ExprString(field.Type)
		if field.Tag != nil {
			what += " " + field.Tag.Value
		}
		if field.Names == nil {
			lines = append(lines, name+" embeds "+what)
		}
		for _, id := range field.Names {
			lines = append(lines, name+"."+id.Name+" "+what)
		}
	}
	return lines
}

func describeValues(kind token.Token, spec *ast.ValueSpec) (lines []string) {
	for i, id := range spec.Names {
		line := id.Name + " " + kind.String()
		if spec.Type != nil {
			line += " " + types.ExprString(spec.Type)
		}
		if kind == token.CONST && i < len(spec.Values) {
			line += " = " + types.ExprString(spec.Values[i])
		}
		lines = append(lines, line)
	}
	return lines
}
