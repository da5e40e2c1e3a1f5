package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
)

// TestMain lets the lab start this binary as a controller.
func TestMain(m *testing.M) {
	if slices.Contains(os.Args, "-controller") {
		main()
		return
	}
	os.Exit(m.Run())
}

func TestBrokenLinkThenDeadMaster(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	l, err := startLab(ctx)
	if err != nil {
		t.Fatal(err)
	}
	defer l.close()
	settle := func() topology {
		t.Helper()
		topo, err := l.settle(ctx)
		if err != nil {
			for _, name := range controllerNames {
				log, _ := os.ReadFile(filepath.Join(l.dir, name+".log"))
				t.Logf("%s:\n%s", name, log)
			}
			t.Fatal(err)
		}
		return topo
	}
	queue := func(id api.EntityID) map[string]api.Liveness {
		t.Helper()
		entity, err := l.store.Entity(ctx, id)
		if err != nil {
			t.Fatal(err)
		}
		statuses := map[string]api.Liveness{}
		for _, c := range entity.Candidates {
			statuses[c.Name] = c.Status
		}
		return statuses
	}

	before := settle()
	first := l.devices["dev1"].running()
	l.devices["dev1"].cut(first.By)
	broken := settle()
	if second := l.devices["dev1"].running(); second.By == first.By || second.Token <= first.Token {
		t.Errorf("dev1 went from %+v to %+v, want another owner with a larger token", first, second)
	}
	if _, queued := queue(api.EntityID{Type: deviceType, ID: "dev1"})[first.By]; queued {
		t.Errorf("%s is still a candidate for dev1 without a link", first.By)
	}
	if !broken.Devices["dev1"].Connected {
		t.Error("dev1 counts as disconnected although two controllers reach it")
	}
	if broken.Token != before.Token || broken.Devices["dev2"].Owner != before.Devices["dev2"].Owner {
		t.Errorf("one broken link moved more than its device: %+v became %+v", before, broken)
	}

	l.kill(broken.Master)
	if err := l.configure(ctx, "dev2", "hostname renamed"); err != nil {
		t.Fatal(err)
	}
	after := settle()
	if after.Master == broken.Master || after.Token <= broken.Token {
		t.Errorf("the master went from %+v to %+v, want another with a larger token", broken, after)
	}
	if status := queue(masterRole)[broken.Master]; status != api.Unreachable {
		t.Errorf("the dead master's candidacy is %q, want it kept as unreachable", status)
	}
	_, err = l.store.Txn(ctx, api.Txn{
		If:   []api.Condition{api.IfToken(masterRole, broken.Token)},
		Then: []api.Op{api.Put(topologyKey, nil)},
	})
	if !errors.Is(err, api.ErrPreconditionFailed) {
		t.Errorf("a write under the dead master's token: got %v, want it refused", err)
	}
}

func TestDeviceRefusesDeposedOwner(t *testing.T) {
	d, err := startDevice()
	if err != nil {
		t.Fatal(err)
	}
	defer d.listener.Close()
	s, err := dial(t.Context(), d.listener.Addr().String(), "c1")
	if err != nil {
		t.Fatal(err)
	}
	defer s.conn.Close()
	if err := s.call(request{Push: &push{Config: "new", Token: 9}}); err != nil {
		t.Fatal(err)
	}
	err = s.call(request{Push: &push{Config: "old", Token: 8}})
	if err == nil || !strings.Contains(err.Error(), "stale token") || d.running().Config != "new" {
		t.Errorf("a push with an older token: got %v, and the device runs %+v", err, d.running())
	}
}
