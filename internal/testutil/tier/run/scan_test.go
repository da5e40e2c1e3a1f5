package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestEveryTestIsInSomeTier(t *testing.T) {
	for _, tc := range []struct {
		name, source, slow string
		hasQuick           bool
	}{
		{"unmarked", `func TestA(t T) { t.Slow() }`, "", true},
		{"marked", `func TestMain(m M) {}; func TestA(t T) { tier.Slow(t) }`, "TestA", false},
		{"one of each", `func TestA(t T) { tier.Slow(t) }; func TestB(t T) {}`, "TestA", true},
		{"through helpers", `func TestA(t T) { a(t).b() }; func a(t T) { c := b(t) }; func b(t T) { a(t); tier.Slow(t) }`, "TestA", false},
		{"through a method", `func TestA(t T) { x.a(t) }; func TestB(t T) { a(t) }; func (X) a(t T) { tier.Slow(t) }`, "TestA", true},
		{"through a table", `func TestA(t T) { run(cases) }; var cases = []F{func(t T) { tier.Slow(t) }}`, "TestA", true},
		{"in a subtest", `func TestA(t T) { t.Run("", func(t T) { tier.Slow(t) }) }`, "TestA", true},
		{"less when short", `func TestA(t T) { n := rounds(testing.Short()) }`, "TestA", true},
		{"alone", `func TestA(t T) { tier.Alone(t); a(t) }; func TestB(t T) { a(t) }; func a(t T) { tier.Slow(t) }`, "TestB TestA", false},
		{"in a branch", `func TestA(t T) { if big { tier.Slow(t) } }`, "TestA", true},
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "a_test.go"), []byte("package a; "+tc.source), 0o600); err != nil {
			t.Fatal(err)
		}
		if s, err := scanPackage(dir); err != nil || strings.Join(append(s.slow, s.alone...), " ") != tc.slow || s.hasQuick != tc.hasQuick {
			t.Errorf("%s: got %+v, %v", tc.name, s, err)
		}
	}
}

func TestTheQuickTierCompilesNoBrowserAndNoEtcd(t *testing.T) {
	t.Chdir("../../../..")
	suites, err := scan(".")
	if err != nil {
		t.Fatal(err)
	}
	quick := quickPackages(suites, "cluster-test")
	if !slices.Contains(quick, "./.") {
		t.Fatalf("the main job is not among %v", quick)
	}
	deps, err := exec.Command("go", append([]string{"list", "-C", "cluster-test", "-test", "-deps"}, quick...)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	if heavy := regexp.MustCompile(`(?m)^(github.com/chromedp/|go.etcd.io/etcd/(client|server)/).*`).Find(deps); heavy != nil {
		t.Errorf("one of %v needs %s; keep such tests in a package that has only slow ones", quick, heavy)
	}
}
