package clustertest

import (
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/internal/faultnet"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

const memberTTL = 3 * time.Second

// This test times a failover, so it runs alone.
func TestPlainHTTPAndKafkaShowACrashAReturnAndALeave(t *testing.T) {
	broker := sharedKafka.Broker(t).Addr()
	o := observe(t, rig.Config{Kafka: broker})
	feed := rig.Consume(t, broker, o.Topic+".ownership")
	n1, n2, n3 := o.Node("n1"), o.Node("n2"), o.Node("n3")
	o.register(n3, "e", "n1", "n2", "n3")
	first := o.awaitEntity(n3, "e", "n1 [n1 n2 n3]")
	granted := func(token uint64) func(api.Event) bool {
		return func(e api.Event) bool { return e.Type == api.EventOwnerChanged && e.FencingToken == token }
	}
	feed.AwaitEvent("the first grant", granted(first.FencingToken))

	before, err := n3.Status()
	check(t, err)
	killed := time.Now()
	n1.Kill()
	second := o.awaitEntity(n3, "e", "n2 [n1? n2 n3]")
	o.wantLaterGrant(first, second, api.ReasonUnreachable)
	o.awaitMember(n3, "n1", unreachableVoter)
	after, err := n3.Status()
	check(t, err)
	// The promise allows for one election. Each further one, on a starved machine, may delay the lapse.
	limit := 5*time.Second + memberTTL*time.Duration(max(0, int(after.Term-before.Term)-1))
	if took := feed.AwaitEvent("the second grant", granted(second.FencingToken)).Time.Sub(killed); took > limit {
		t.Errorf("the entity moved after %v; want within %v", took, limit)
	}

	n1.Start()
	o.awaitMember(n3, "n1", aliveVoter)
	o.awaitEntity(n3, "e", "n2 [n1 n2 n3]")

	o.must(n2, "POST", "/v1/members/n1/leave", "")
	check(t, wait.Equal(n1.Wait(), 0))
	o.awaitMember(n3, "n1", removedMember)
	o.awaitEntity(n3, "e", "n2 [n2 n3]")
	o.wantSameGrant(n3, second)

	feed.AwaitEvent("the leave", func(e api.Event) bool { return e.Type == api.EventCandidateRemoved })
	var steps []string
	for _, r := range feed.Read() {
		if e := r.Event; e.Revision >= first.FencingToken && (e.Name == "n1" || e.EntityID == "e") {
			steps = append(steps, fmt.Sprint(e.Type, " ", e.Candidate, e.Owner, e.Status))
		}
	}
	want := []string{
		"CANDIDATE_ADDED n1", "OWNER_CHANGED n1", "CANDIDATE_ADDED n2", "CANDIDATE_ADDED n3",
		"MEMBER_CHANGED unreachable", "OWNER_CHANGED n2",
		"MEMBER_CHANGED alive",
		"MEMBER_CHANGED unreachable", // It ends its lease before it goes.
		"MEMBER_CHANGED removed", "CANDIDATE_REMOVED n1",
	}
	if !slices.Equal(steps, want) {
		t.Errorf("Kafka shows\n%q, want\n%q", steps, want)
	}
}

func TestAnUnreachableMemberKeepsItsPlacesUntilItRestartsOrIsRemoved(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	a := startArena(t, rig.Config{Faults: true})
	n1, n2, n3 := a.Node("n1"), a.Node("n2"), a.Node("n3")
	a.stand("e1", "n1", "n3", "n2")
	a.stand("e2", "n3", "n2")
	a.stand("e3", "n3", "n1", "n2")
	a.stand("e4", "n3")
	a.register(n1, "lasting", "n1", "n3")
	e1, e4 := a.awaitEntity(n1, "e1", "n1 [n1 n3 n2]"), a.awaitEntity(n1, "e4", "n3 [n3]")

	t.Log("n3 is cut off: it is skipped, and stays in every queue")
	heal := a.Net.Isolate(faultnet.AllPlanes, "n3")
	a.awaitEntity(n1, "e1", "n1 [n1 n3? n2]")
	e2, e3 := a.awaitEntity(n1, "e2", "n2 [n3? n2]"), a.awaitEntity(n1, "e3", "n1 [n3? n1 n2]")
	a.awaitEntity(n1, "e4", "- [n3?]")
	nothingElseMoved := func() {
		t.Helper()
		for _, e := range []api.Entity{e1, e2, e3} {
			a.wantSameGrant(n1, e)
		}
	}

	t.Log("the partition heals: n3 gets only what nobody else owns")
	heal()
	a.wantLaterGrant(e4, a.awaitEntity(n1, "e4", "n3 [n3]"), api.ReasonReturned)
	a.register(n1, "e2", "n1")
	a.awaitEntity(n1, "e2", "n2 [n3 n2 n1]")
	a.must(n1, "DELETE", "/v1/entities/device/e2/candidates/n1", "")
	nothingElseMoved()
	// Both gossip and the lease reported it.
	check(t, wait.Equal(a.verdicts(n1, "n3", e4.FencingToken), "unreachable alive"))

	t.Log("n3 restarts: it leaves the queues that it joined through the Go API")
	n3.Restart()
	n3.WaitReady()
	a.awaitEntity(n1, "e1", "n1 [n1 n2]")
	a.awaitEntity(n1, "e2", "n2 [n2]")
	a.awaitEntity(n1, "e3", "n1 [n1 n2]")
	a.awaitEntity(n1, "lasting", "n1 [n1 n3]")
	for _, id := range []string{"e1", "e2", "e3"} {
		check(t, a.order("n3", "/stand/"+id))
	}
	nothingElseMoved()

	t.Log("n2 dies, and is removed: only then is it gone from the queues")
	n2.Kill()
	a.wantLaterGrant(e2, a.awaitEntity(n1, "e2", "n3 [n2? n3]"), api.ReasonUnreachable)
	a.must(n1, "DELETE", "/v1/members/n2", "")
	a.awaitMember(n1, "n2", removedMember)
	a.awaitEntity(n1, "e1", "n1 [n1 n3]")
	a.awaitEntity(n1, "e2", "n3 [n3]")
	a.awaitEntity(n1, "e3", "n1 [n1 n3]")
}

func TestACleanStopMovesEntitiesWithoutWaitingForTheLease(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	a := startArena(t, rig.Config{})
	leader, follower, other := a.roles()
	m1, m2, m3 := leader.Name, follower.Name, other.Name
	worker := a.startWorker("w", time.Minute, follower)
	a.stand("e1", m2, m1)
	a.stand("e2", m1, m3)
	a.stand("e3", "w", m3)
	e1, e2, e3 := a.awaitEntity(other, "e1", "%s [%[1]s %s]", m2, m1), a.awaitEntity(other, "e2", "%s [%[1]s %s]", m1, m3), a.awaitEntity(other, "e3", "w [w %s]", m3)

	// Had a lease run out, the reason would be "unreachable".
	worker.Stop()
	a.wantLaterGrant(e3, a.awaitEntity(other, "e3", "%s [%[1]s]", m3), api.ReasonStopped)
	a.awaitNote(m3, "e3", "begins")
	a.wantWork("e3", "w begins, w ends, %s begins", m3)

	leader.Stop()
	a.wantLaterGrant(e2, a.awaitEntity(other, "e2", "%s [%s? %[1]s]", m3, m1), api.ReasonStopped)
	a.awaitNote(m3, "e2", "begins")
	a.wantWork("e2", "%s begins, %[1]s ends, %s begins", m1, m3)
	a.awaitEntity(other, "e1", "%s [%[1]s %s?]", m2, m1)
	a.wantSameGrant(other, e1)
	a.awaitMember(other, m1, unreachableVoter)
}

func TestEntitiesAndPoliciesOutliveARestartOfTheWholeCluster(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	a := startArena(t, rig.Config{})
	n1 := a.Node("n1")
	a.must(n1, "PUT", "/v1/policies/device", `{"strategy":"least-loaded"}`)
	a.register(n1, "lasting", "n3", "n1", "n2")
	check(t, a.order("n1", "/stand/mixed"))
	a.register(n1, "mixed", "n2")
	before := a.awaitEntity(n1, "lasting", "n3 [n3 n1 n2]")

	a.KillAll()
	a.StartAll()
	policy, err := rig.JSON[api.Policy](n1.Do("GET", "/v1/policies/device", ""))
	check(t, err)
	check(t, wait.Equal(policy.Strategy, api.StrategyLeastLoaded))
	a.awaitEntity(n1, "mixed", "n2 [n2]")
	wait.For(t, "a new grant, since no process inherits a token", func() error {
		after, err := rig.JSON[api.Entity](n1.Do("GET", "/v1/entities/device/lasting", ""))
		if err == nil && (after.State != api.Owned || after.FencingToken <= before.FencingToken || !slices.Equal(after.Candidates, before.Candidates)) {
			err = fmt.Errorf("the entity was %+v, and is %+v", before, after)
		}
		return err
	})
}

func TestTheLeaderAndTheNextInLineDieTogether(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	o := observe(t, rig.Config{Nodes: 5})
	leader, second, third := o.roles()
	o.register(third, "e", leader.Name, second.Name, third.Name)
	leader.Signal(syscall.SIGKILL)
	second.Kill()
	leader.Wait()
	o.awaitEntity(third, "e", "%s [%s? %s? %[1]s]", third.Name, leader.Name, second.Name)
}

func TestLoadsAndSelectionDelaysSurviveALeaderChange(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	o := observe(t, rig.Config{})
	leader, busy, idle := o.roles()
	o.register(idle, "load1", busy.Name)
	o.register(idle, "load2", busy.Name)
	const delay = 5 * time.Second
	o.must(idle, "PUT", "/v1/policies/device", fmt.Sprintf(`{"strategy":"least-loaded","delay":%q}`, delay))
	began := time.Now()
	o.register(idle, "lone", busy.Name)
	o.register(idle, "gathered", busy.Name, idle.Name)
	o.awaitEntity(idle, "gathered", "- [%s %s]", busy.Name, idle.Name)

	leader.Kill()
	o.awaitEntity(idle, "gathered", "%s [%s %[1]s]", idle.Name, busy.Name)
	o.awaitEntity(idle, "lone", "%s [%[1]s]", busy.Name)
	if waited := time.Since(began); waited < delay {
		t.Errorf("the first owner was chosen after %v, within the delay of %v", waited, delay)
	}
}
