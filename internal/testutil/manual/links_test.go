package manual

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestEveryRelativeLinkResolves(t *testing.T) {
	links := 0
	check(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != root && (entry.Name() == "bin" || entry.Name() == "node_modules" || entry.Name()[0] == '.'):
			return fs.SkipDir
		case filepath.Ext(path) != ".md":
			return nil
		}
		page, err := Read(path)
		for _, link := range page.Links {
			links++
			if err := resolve(path, link); err != nil {
				t.Errorf("%s links to %s: %v", path, link, err)
			}
		}
		return err
	}))
	if links == 0 {
		t.Error("no link was found")
	}
}

func TestTheREADMEListsEveryPage(t *testing.T) {
	readme, err := Read(filepath.Join(root, "README.md"))
	check(t, err)
	pages, err := os.ReadDir(filepath.Join(root, "docs"))
	check(t, err)
	for _, page := range pages {
		if !page.IsDir() && !slices.Contains(readme.Links, "docs/"+page.Name()) {
			t.Errorf("the README leaves out docs/%s", page.Name())
		}
	}
}

func resolve(from, link string) error {
	target, err := url.Parse(link)
	if err != nil || target.IsAbs() {
		return err
	}
	path := from
	if target.Path != "" {
		path = filepath.Join(filepath.Dir(from), target.Path)
	}
	if _, err := os.Stat(path); err != nil || target.Fragment == "" || !strings.HasSuffix(path, ".md") {
		return err
	}
	page, err := Read(path)
	if err == nil && !slices.Contains(page.Anchors, target.Fragment) {
		return fmt.Errorf("the page has only the anchors %v", page.Anchors)
	}
	return err
}
