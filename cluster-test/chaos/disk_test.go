package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

// A storeTest is a cluster, and the keys whose writes it has acknowledged.
type storeTest struct {
	*stage
	acknowledged []string
}

func startStoreTest(t *testing.T, nodes int, needsDisks bool) *storeTest {
	t.Parallel()
	s := &storeTest{stage: newStage(t, rig.Config{Nodes: nodes}, 0, true)}
	if needsDisks && s.noDisks != nil {
		rig.Lacks(t, s.noDisks)
	}
	s.StartAll()
	return s
}

func valueOf(key string) string { return "<" + key + strings.Repeat(".", 1000) + ">" }

func (s *storeTest) tryPut(n *rig.Node, key string, patience time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	_, err := n.DoContext(ctx, http.MethodPut, "/v1/kv"+key, valueOf(key))
	if err == nil {
		s.acknowledged = append(s.acknowledged, key)
	}
	return err
}

func (s *storeTest) put(n *rig.Node, key string) {
	s.t.Helper()
	wait.For(s.t, "a write through "+n.Name, func() error { return s.tryPut(n, key, 5*time.Second) })
}

// expectAllOn waits for each node to hold every acknowledged write.
func (s *storeTest) expectAllOn(nodes ...*rig.Node) {
	s.t.Helper()
	for _, n := range nodes {
		var list api.List
		wait.For(s.t, "a read through "+n.Name, func() (err error) {
			list, err = ask[api.List](n, "/v1/kv?prefix=/")
			return err
		})
		held := make(map[string]string)
		for _, item := range list.Items {
			held[item.Key] = string(item.Value)
		}
		for _, key := range s.acknowledged {
			if held[key] != valueOf(key) {
				s.t.Errorf("%s has %q for %s, whose write was acknowledged", n.Name, held[key], key)
			}
		}
	}
}

func (s *storeTest) expectExit(n *rig.Node, seen string, advice *regexp.Regexp) {
	s.t.Helper()
	if status, said := n.Wait(), n.Log()[len(seen):]; status <= 0 || !advice.MatchString(said) {
		s.t.Fatalf("%s exited with status %d, and said:\n%s", n.Name, status, said)
	}
}

func TestADamagedReplicaStopsAndSaysHowToReplaceIt(t *testing.T) {
	tier.Slow(t)
	s := startStoreTest(t, 3, false)
	bit := rand.Int()
	t.Logf("flipping bit %d", bit)
	for i, damage := range []func(*rig.Node) bool{
		func(n *rig.Node) bool { return s.flipInLog(n, valueOf(s.acknowledged[len(s.acknowledged)-1]), bit) },
		func(n *rig.Node) bool { return s.flipInSnapshot(n, bit) },
	} {
		victim := s.Leader()
		wait.For(t, "a snapshot", func() error {
			s.put(victim, fmt.Sprint("/before/", len(s.acknowledged)))
			status, err := victim.Status()
			return errors.Join(err, wait.Equal(status.SnapshotIndex > 0, true))
		})
		s.put(victim, fmt.Sprint("/last/", i))
		victim.Kill()
		if !damage(victim) {
			t.Fatal("there was nothing to damage")
		}
		seen := victim.Log()
		victim.Start()
		s.expectExit(victim, seen, damageAdvice)

		others := s.Except(victim)
		s.put(others[0], fmt.Sprint("/meanwhile/", i))
		s.expectAllOn(others...)
		s.wipe(victim)
		s.StartAll()
		s.expectAllOn(victim)
	}
}

func TestANodeWhoseDiskIsFullAcknowledgesNothing(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	// With one node it is the leader's own disk. With three, a follower's word is needed for a majority.
	for _, nodes := range []int{1, 3} {
		t.Run(fmt.Sprint(nodes, " nodes"), func(t *testing.T) {
			s := startStoreTest(t, nodes, true)
			leader := s.Leader()
			s.put(leader, "/before")
			victim := leader
			if followers := s.Except(leader); nodes > 1 {
				victim = followers[0]
				followers[1].Kill()
			}
			seen := victim.Log()
			s.disks[victim].Fill()
			if err := s.tryPut(leader, "/while-full", 3*time.Second); err == nil {
				t.Error("a write was acknowledged that no majority could store")
			}
			s.expectExit(victim, seen, fullDiskAdvice)

			s.disks[victim].Heal()
			s.StartAll()
			s.put(victim, "/after")
			s.expectAllOn(s.Nodes...)
		})
	}
}

func TestALeaderWhoseDiskHangsIsReplaced(t *testing.T) {
	tier.Slow(t)
	s := startStoreTest(t, 3, true)
	old := s.Leader()
	s.put(old, "/before")
	s.disks[old].Stall()
	others := s.Except(old)
	s.put(others[0], "/while-hung")
	s.Leader(others...)
	if s.disks[old].Hits() == 0 {
		t.Error("no sync was held")
	}

	s.disks[old].Heal()
	s.put(old, "/after")
	s.expectAllOn(s.Nodes...)
}

func TestNodesWhoseDisksAreAllSlowElectALeader(t *testing.T) {
	tier.Slow(t)
	s := startStoreTest(t, 3, true)
	old := s.Leader()
	s.put(old, "/before")
	others := s.Except(old)
	for _, n := range others {
		s.disks[n].Slow(160 * time.Millisecond)
	}
	old.Kill()
	s.put(others[0], "/while-slow")
	for _, n := range others {
		if s.disks[n].Hits() == 0 {
			t.Errorf("no sync of %s was slowed", n.Name)
		}
		s.disks[n].Heal()
	}
	s.expectAllOn(others...)
}
