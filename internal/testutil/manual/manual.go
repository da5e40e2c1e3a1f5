// Package manual reads the project's Markdown, for the tests that hold it to
// the product. It imports nothing of ours.
package manual

import (
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

// A Page is what can be checked of a Markdown file, in the order of the file.
type Page struct {
	Blocks []Block
	// Links is where its links and images point.
	Links []string
	// Anchors is the names that GitHub gives its headings.
	Anchors []string
}

// A Block is a fenced block of code.
type Block struct{ Language, Text string }

// Read parses a file.
func Read(path string) (Page, error) {
	source, err := os.ReadFile(path)
	if err != nil {
		return Page{}, err
	}
	var page Page
	repeats := map[string]int{}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	err = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.FencedCodeBlock:
			page.Blocks = append(page.Blocks, Block{string(node.Language(source)), string(node.Lines().Value(source))})
		case *ast.Link:
			page.Links = append(page.Links, string(node.Destination))
		case *ast.Image:
			page.Links = append(page.Links, string(node.Destination))
		case *ast.Heading:
			name := anchor(string(node.Lines().Value(source)))
			if repeats[name]++; repeats[name] > 1 {
				name = fmt.Sprintf("%s-%d", name, repeats[name]-1)
			}
			page.Anchors = append(page.Anchors, name)
		}
		return ast.WalkContinue, nil
	})
	return page, err
}

var punctuation = regexp.MustCompile(`[^\pL\pN_ -]`)

func anchor(heading string) string {
	return strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
}
