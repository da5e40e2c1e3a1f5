package clustertest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/wait"
)

const contenderProgram = "cluster-test/internal/contender"

// An arena is a cluster whose members and workers are contenders: programs that
// own entities through the Go API. They all append what they do to one journal,
// whose order is thus the one clock of them all.
type arena struct {
	observer
	journal  string
	controls map[string]rig.Endpoint
}

func startArena(t *testing.T, cfg rig.Config) *arena {
	t.Helper()
	cfg.Program = []string{rig.Build(t, contenderProgram), "member"}
	c := rig.New(t, cfg)
	a := &arena{observer{t, c}, filepath.Join(c.Dir, "journal"), map[string]rig.Endpoint{}}
	check(t, os.WriteFile(a.journal, nil, 0o600))
	t.Cleanup(func() {
		if text, _ := os.ReadFile(a.journal); t.Failed() {
			t.Logf("the journal:\n%s", text)
		}
	})
	for _, n := range c.Nodes {
		n.Flags = append(n.Flags, a.enrol(n.Name)...)
	}
	c.StartAll()
	return a
}

func (a *arena) enrol(name string) (flags []string) {
	addr := rig.Addr(a.t)
	a.controls[name] = rig.Endpoint("http://" + addr)
	return []string{"--control", addr, "--journal", a.journal}
}

// startWorker starts a worker that tries the given node first.
func (a *arena) startWorker(name string, ttl time.Duration, first *rig.Node) *rig.Process {
	a.t.Helper()
	endpoints := []string{first.Advertise.HTTP}
	for _, n := range a.Except(first) {
		endpoints = append(endpoints, n.Advertise.HTTP)
	}
	worker := a.Spawn(name, append([]string{
		rig.Build(a.t, contenderProgram), "worker", "--name", name, "--ttl", ttl.String(), "--endpoints", strings.Join(endpoints, ","),
	}, a.enrol(name)...)...)
	wait.For(a.t, name+" to take orders", func() error {
		if reply, err := a.controls[name].Do("GET", "/", ""); reply.Status == 0 {
			return err
		}
		return nil
	})
	return worker
}

func (a *arena) order(name, path string) error {
	_, err := a.controls[name].Do("POST", path, "")
	return err
}

// stand has the contenders register for an entity, in this order, and waits for the first to begin.
func (a *arena) stand(entity string, names ...string) {
	a.t.Helper()
	for _, name := range names {
		check(a.t, a.order(name, "/stand/"+entity))
	}
	a.awaitNote(names[0], entity, "begins")
}

// listen gives each contender a listener, and waits until that has heard of the entity.
func (a *arena) listen(entity string, names ...string) {
	a.t.Helper()
	for _, name := range names {
		check(a.t, a.order(name, "/listen"))
		wait.For(a.t, name+" to hear of "+entity, func() error { return wait.Equal(a.heard(name, entity) != "", true) })
	}
}

// A note is a line of the journal. What happened is "begins" or "ends" for a
// RunWhileOwner function, or what a listener heard, such as "(T,T,T,J)".
type note struct {
	line              int
	who, entity, what string
	token             uint64
}

func (a *arena) notes(entity string) (notes []note) {
	a.t.Helper()
	text, err := os.ReadFile(a.journal)
	check(a.t, err)
	lines := strings.Split(string(text), "\n")
	for i, line := range lines[:len(lines)-1] {
		n := note{line: i}
		_, err := fmt.Sscan(line, &n.who, &n.entity, &n.what, &n.token)
		check(a.t, err)
		if n.entity == entity {
			notes = append(notes, n)
		}
	}
	return notes
}

// awaitNote returns the first such note.
func (a *arena) awaitNote(who, entity, what string) (found note) {
	a.t.Helper()
	wait.For(a.t, fmt.Sprintf("the note %q", who+" "+entity+" "+what), func() error {
		notes := a.notes(entity)
		i := slices.IndexFunc(notes, func(n note) bool { return n.who == who && n.what == what })
		if i < 0 {
			return fmt.Errorf("there are only %v", notes)
		}
		found = notes[i]
		return nil
	})
	return found
}

// heard returns all that one contender's listener has heard of the entity.
func (a *arena) heard(who, entity string) string {
	var changes []string
	for _, n := range a.notes(entity) {
		if n.who == who && strings.HasPrefix(n.what, "(") {
			changes = append(changes, n.what)
		}
	}
	return strings.Join(changes, " ")
}

// wantWork checks all the work that was done on an entity, such as "n1 begins, n1 ends, n2 begins".
func (a *arena) wantWork(entity, want string, names ...any) {
	a.t.Helper()
	var work []string
	for _, n := range a.notes(entity) {
		if !strings.HasPrefix(n.what, "(") {
			work = append(work, n.who+" "+n.what)
		}
	}
	if err := wait.Equal(strings.Join(work, ", "), fmt.Sprintf(want, names...)); err != nil {
		a.t.Errorf("the work on %s: %v", entity, err)
	}
}
