package clustertest

import (
	"errors"
	"regexp"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/internal/faultnet"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

// withEachKindOfOwner runs a scenario on one cluster for the leader, a follower
// and a worker in turn. The owner works on an entity that has the name of its
// role, and the heir, a member, is next in the queue.
func withEachKindOfOwner(t *testing.T, cfg rig.Config, scenario func(a *arena, entity string, owner *rig.Process, heir *rig.Node)) {
	a := startArena(t, cfg)
	worker := a.startWorker("w", memberTTL, a.Nodes[0])
	everyone := append(rig.Names(a.Nodes), "w")
	a.stand("first", "w")
	a.listen("first", everyone...)
	for _, role := range []string{"leader", "follower", "worker"} {
		leader, follower, heir := a.roles()
		owner := map[string]*rig.Process{"leader": leader.Process, "follower": follower.Process, "worker": worker}[role]
		t.Logf("the %s %s owns, and %s is next", role, owner.Name, heir.Name)
		a.stand(role, owner.Name, heir.Name)
		a.awaitNote(owner.Name, role, "(F,T,T)")
		scenario(a, role, owner, heir)
		a.awaitEntity(heir, role, "%s [%s %[1]s]", heir.Name, owner.Name)
	}
}

// An owner that was away hears of its jeopardy and of its loss, and never that it still owns.
var jeopardyThenLoss = regexp.MustCompile(`^\(F,T,T\) \(T,T,T,J\) \(T,F,[TF]\)( \(F,F,T\))?$`)

// An owner has a tenth of its TTL in which to stop, so this test runs alone.
func TestAnOwnerThatIsCutOffStopsBeforeItsSuccessorBegins(t *testing.T) {
	tier.Slow(t)
	withEachKindOfOwner(t, rig.Config{Faults: true}, func(a *arena, entity string, owner *rig.Process, heir *rig.Node) {
		a.stand(entity+"-bystander", heir.Name, owner.Name)
		bystander := a.awaitEntity(heir, entity+"-bystander", "%s [%[1]s %s]", heir.Name, owner.Name)

		heal := a.Net.Isolate(faultnet.AllPlanes, owner.Name)
		begun, told := a.awaitNote(heir.Name, entity, "begins"), a.awaitNote(heir.Name, entity, "(F,T,T)")
		if warned := a.awaitNote(owner.Name, entity, "(T,T,T,J)"); warned.line > min(begun.line, told.line) || warned.token >= begun.token {
			t.Errorf("%v must come before %v and %v, with a smaller token", warned, begun, told)
		}

		heal()
		wait.For(t, owner.Name+" to hear of its loss", func() error {
			if heard := a.heard(owner.Name, entity); !jeopardyThenLoss.MatchString(heard) {
				return errors.New("it has heard " + heard)
			}
			return nil
		})
		a.wantWork(entity, "%s begins, %[1]s ends, %s begins", owner.Name, heir.Name)
		a.wantSameGrant(heir, bystander)
	})
}

func TestAnOwnerThatWasFrozenHasItsFencedWriteRefused(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	withEachKindOfOwner(t, rig.Config{}, func(a *arena, entity string, owner *rig.Process, heir *rig.Node) {
		check(t, a.order(owner.Name, "/write/"+entity))
		owner.Freeze()
		a.awaitNote(heir.Name, entity, "begins")
		check(t, a.order(heir.Name, "/write/"+entity))

		owner.Thaw()
		if err := a.order(owner.Name, "/write/"+entity); !errors.Is(err, api.ErrPreconditionFailed) {
			t.Errorf("the write under the old token: got %v, want it refused", err)
		}
		check(t, wait.Equal(string(a.must(heir, "GET", "/v1/kv/"+entity, "").Body), heir.Name))
		a.awaitNote(owner.Name, entity, "ends")
		a.awaitEntity(heir, entity, "%s [%s %[1]s]", heir.Name, owner.Name)
		a.wantWork(entity, "%s begins, %s begins, %[1]s ends", owner.Name, heir.Name)
	})
}

// coveredOutage is how long a cluster can be without a leader before a 3 s lease
// is in jeopardy. Its holder trusts it for 2.7 s. The last renewal may be 0.5 s
// old when the leader fails, and the next may be sent 0.5 s after there is a new one.
const coveredOutage = 1700 * time.Millisecond

// This test needs a quick election, so it runs alone. One that the machine held up must
// move nothing either, but may rightly pause the work, and then the scenario is played again.
func TestAnElectionAloneMovesNothingAndCancelsNoWork(t *testing.T) {
	tier.Slow(t)
	const attempts = 5
	for name, fail := range map[string]func(*rig.Process){"the leader dies": (*rig.Process).Kill, "the leader falls silent": (*rig.Process).Freeze} {
		for attempt, judged := 0, false; !judged && !t.Failed(); attempt++ {
			if attempt == attempts {
				t.Fatalf("when %s, the machine stalled during %d elections in a row", name, attempts)
			}
			judged = true // unless -run leaves it out
			t.Run(name, func(t *testing.T) { judged = playElection(t, fail) })
		}
	}
}

// playElection reports false if work was paused by an election that only the machine's stalls made longer than coveredOutage.
func playElection(t *testing.T, fail func(*rig.Process)) (judged bool) {
	a, gauge := startArena(t, rig.Config{}), rig.StartGauge(t)
	leader, follower, other := a.roles()
	a.startWorker("w", 3*time.Second, leader)
	owners := []string{follower.Name, other.Name, "w"}
	for _, owner := range owners {
		a.stand("of-"+owner, owner)
	}
	a.stand("of-leader", leader.Name, other.Name)

	failed := time.Now()
	fail(leader.Process)
	a.awaitWritable(other)
	outage := time.Since(failed)
	// This takes a whole TTL of the new term, so any lease that was not renewed in it has ended too.
	a.awaitNote(other.Name, "of-leader", "begins")
	for _, owner := range owners {
		entity := a.awaitEntity(other, "of-"+owner, "%s [%[1]s]", owner)
		check(t, wait.Equal(entity.FencingToken, a.awaitNote(owner, "of-"+owner, "begins").token))
	}
	for _, owner := range owners {
		if work := a.notes("of-" + owner); len(work) > 1 && outage > coveredOutage {
			stalled := gauge.Stalled(failed, outage)
			if outage-stalled > coveredOutage {
				t.Fatalf("the election took %v, of which the machine stalled for only %v, so %s had to pause", outage, stalled, owner)
			}
			t.Logf("nothing moved, but the machine stalled for %v of the election's %v, so %s was right to pause", stalled, outage, owner)
			return false
		}
		a.wantWork("of-"+owner, "%s begins", owner)
	}
	return true
}
