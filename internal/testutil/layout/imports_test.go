// Package layout_test holds the packages to the directions in which they may
// import each other, and to what they export.
package layout_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/tenure/tenure/"

// Libraries that are confined to their own packages.
const (
	raft       = "github.com/hashicorp/raft"
	memberlist = "github.com/hashicorp/memberlist"
	bbolt      = "go.etcd.io/bbolt"
	sarama     = "github.com/IBM/sarama"
	franz      = "github.com/twmb/franz-go"
	cobra      = "github.com/spf13/cobra"
)

// Each name below stands for a package and all those under it.
var (
	confined = []string{raft, memberlist, bbolt, sarama, franz, cobra}

	// mayLink gives all that a package may link, even indirectly, of this module
	// and of the confined libraries.
	mayLink = map[string][]string{
		"api":           {},
		"ownership":     {"api", "internal/names", "internal/pb", "internal/tree"},
		"fsm":           {"api", "internal/names", "internal/pb", "internal/tree", "ownership", raft},
		"gossip":        {"api", memberlist},
		"client":        {"api", "internal/backoff", "internal/ctxtime", "internal/holder", "internal/names", "internal/pb"},
		"client/mirror": {"api", "client", "internal/backoff", "internal/ctxtime", "internal/holder", "internal/kafka", "internal/names", "internal/pb", "internal/reports", "internal/textfile", sarama},
		"kafkaout":      {"api", "internal/backoff", "internal/ctxtime", "internal/kafka", "internal/textfile", sarama},
		"node": {
			"api", "client", "fsm", "gossip", "kafkaout", "ownership", "node/internal",
			"internal/backoff", "internal/ctxtime", "internal/holder", "internal/jsoncheck", "internal/kafka", "internal/names", "internal/pb", "internal/reports", "internal/rules", "internal/textfile", "internal/tree", "internal/version",
			raft, memberlist, bbolt, sarama,
		},
		// What judges the feed shares no code with what writes it.
		"cluster-test/internal/rig": {"api", "cluster-test/internal", "internal/child", "internal/backoff", "internal/ctxtime", "internal/testutil", franz},
	}

	protocols = []string{"node/internal/httpapi"}

	// core is the packages that meet only in node.
	core = []string{"fsm", "gossip", "kafkaout", "ownership"}
)

type goPackage struct {
	ImportPath, Name, Dir  string
	GoFiles, Imports, Deps []string
}

// load returns the module's packages, with its name dropped from every path.
func load(t *testing.T) map[string]goPackage {
	var out []byte
	for _, dir := range []string{"../../..", "../../../cluster-test"} {
		cmd := exec.Command("go", "list", "-json=ImportPath,Name,Dir,GoFiles,Imports,Deps", "./...")
		cmd.Dir, cmd.Stderr = dir, t.Output()
		listed, err := cmd.Output()
		if err != nil {
			t.Fatal(err)
		}
		out = append(out, listed...)
	}
	packages := make(map[string]goPackage)
	for list := json.NewDecoder(bytes.NewReader(bytes.ReplaceAll(out, []byte(`"`+module), []byte(`"`)))); list.More(); {
		var p goPackage
		if err := list.Decode(&p); err != nil {
			t.Fatal(err)
		}
		// Having read the directory, this test runs again when a file in it changes.
		if _, err := os.ReadDir(p.Dir); err != nil {
			t.Fatal(err)
		}
		packages[p.ImportPath] = p
	}
	return packages
}

func within(path string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return path == root || strings.HasPrefix(path, root+"/") })
}

func TestPackagesLinkOnlyWhatTheyMay(t *testing.T) {
	packages := load(t)
	for name, allowed := range mayLink {
		p, ok := packages[name]
		if !ok {
			t.Errorf("there is no package %s", name)
		}
		for _, dep := range p.Deps {
			_, ours := packages[dep]
			if (ours || within(dep, confined...)) && !within(dep, allowed...) {
				t.Errorf("%s links %s", name, dep)
			}
		}
	}
}

func TestOnlyNodeJoinsTheCore(t *testing.T) {
	for name, p := range load(t) {
		// The placement benchmark times the ownership table by itself.
		if within(name, "node", "cluster-test/placement-bench") || within(name, core...) {
			continue
		}
		for _, imported := range p.Imports {
			if within(imported, core...) {
				t.Errorf("%s imports %s; go through node", name, imported)
			}
		}
	}
}

// A protocol decodes, calls the service and encodes. It has nothing with which to
// decide who may do what or what a request may cost, and no way round the service.
func TestProtocolsLeaveDecisionsToTheService(t *testing.T) {
	packages := load(t)
	for _, imported := range packages["node/internal/service"].Imports {
		if within(imported, "net", "google.golang.org/grpc", "node") {
			t.Errorf("the service imports %s", imported)
		}
	}
	mayImport := []string{"node/internal/service", "node/internal/metrics"}
	decisions := regexp.MustCompile(`Err(Forbidden|Unauthorized|Overloaded)\.Errorf|\.(Reads|Writes)(Type)?\(|\.(CheckToken|Token)\(|\.(Author|ActsFor|Opener) =`)
	for _, name := range protocols {
		p := packages[name]
		if !slices.Contains(p.Imports, "node/internal/service") {
			t.Errorf("%s does not import the service", name)
		}
		for _, imported := range p.Imports {
			if within(imported, "node", "golang.org/x/sync/semaphore", "golang.org/x/time/rate") && !slices.Contains(mayImport, imported) {
				t.Errorf("%s imports %s", name, imported)
			}
		}
		for _, file := range p.GoFiles {
			source, err := os.ReadFile(filepath.Join(p.Dir, file))
			if err != nil {
				t.Fatal(err)
			}
			if found := decisions.Find(source); found != nil {
				t.Errorf("%s/%s has %q; that is the service's to decide", name, file, found)
			}
		}
	}
}

func TestTheProductLinksNoTestCode(t *testing.T) {
	deps := load(t)["cmd/tenure"].Deps
	if !slices.Contains(deps, "node") {
		t.Fatal("cmd/tenure does not link node")
	}
	for _, dep := range deps {
		if within(dep, "cluster-test", "internal/testutil", "node/internal/service/servicetest") {
			t.Errorf("cmd/tenure links %s", dep)
		}
	}
}
