package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/chaos/internal/history"
	"github.com/tenure/tenure/cluster-test/internal/rig"
)

// A fault is one kind of trouble.
type fault struct {
	name   string
	traits trait
	// strike causes it, arranges its end with [round.later], and says what it did.
	// It returns "" if it missed. Faults in the network end with the round.
	strike func(*round) string
}

type trait uint8

const (
	// A fault that stacks can strike a cluster that is already in trouble.
	stacks trait = 1 << iota
	// A fault that strikes alone has nothing stacked on it.
	alone
	needsDisk
	needsApacheKafka
	needsBrokers
)

var faults = []fault{
	{"kill", stacks, killOne},
	{"kill-all", 0, killAll},
	{"freeze", stacks, freezeOne},
	{"freeze-all", 0, freezeAll},
	{"restart", 0, restartGently},
	{"wipe", 0, wipeOne},
	{"join-and-remove", 0, joinAndRemove},
	{"leave-and-join", 0, leaveAndJoin},
	{"restart-alone", alone, restartAlone},
	{"quick-elections", alone, electQuickly},
	{"snapshot-freeze", alone, duringSnapshot(freezeSender)},
	{"snapshot-kill", alone, duringSnapshot(killEitherEnd)},
	{"snapshot-partition", alone, duringSnapshot(isolateSender)},
	{rollingUpgrade, 0, upgradeOne},

	{"frozen-worker", 0, freezeWorker},
	{"trimmed-log", 0, trimChangeLog},
	{"burst", 0, burst},

	{"partition", stacks, partition},
	{"one-way-partition", stacks, partitionOneWay},
	{"bridge-partition", stacks, partitionWithBridge},
	{"cut-clients", stacks, cutClients},
	{"cut-worker", stacks, cutWorker},
	{"cut-kafka", stacks, cutKafka},
	{"delay", stacks, delay},
	{"lost-reply", stacks, loseWriteReply},
	{"lost-kafka-reply", stacks, loseKafkaReply},

	{"kafka-restart", 0, restartKafka},
	{"kafka-rolling-restart", needsBrokers, restartBrokersInTurn},
	{"kafka-freeze", needsBrokers | alone, freezeBroker},
	{"kafka-lost-tail", needsApacheKafka | alone, loseTail},
	{"publisher-stop", alone, stopPublisher},
	{"reroute", stacks, reroute},

	{"full-disk", needsDisk, fillDisk},
	{"stalled-fsync", needsDisk | alone, stallDisk},
	{"power-cut", needsDisk, cutPowerOfOne},
	{"power-cut-all", needsDisk, cutPowerOfAll},
	{"crash-in-vote", needsDisk | alone, crashInVote},
	{"crash-in-append", needsDisk, crashInAppend},
	{"rolled-back", alone, rollBack},
	{"flipped-log-bit", 0, damageLog},
	{"flipped-snapshot-bit", 0, damageSnapshot},
}

func checkFaultNames(names []string) error {
	var known []string
	for _, f := range faults {
		known = append(known, f.name)
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return fmt.Errorf("no fault is named %q; choose from %v", name, known)
		}
	}
	return nil
}

// strikeAll runs rounds for the plan's duration, after those of an upgrade.
func (r *run) strikeAll() {
	all, stackable := &deck{random: r.random("faults")}, &deck{random: r.random("stacked faults")}
	var upgrade fault
	for _, f := range faults {
		whyNot := r.whyNot(f)
		r.record.Update(func(h *history.History) { h.LeftOut[f.name] = cmp.Or(whyNot, "it did not strike in the time given") })
		switch {
		case whyNot != "":
		case f.name == rollingUpgrade:
			upgrade = f
		case f.traits&stacks != 0:
			stackable.faults = append(stackable.faults, f)
			fallthrough
		default:
			all.faults = append(all.faults, f)
		}
	}

	began, rounds := r.record.Now(), 0
	next := func() *round {
		rounds++
		return &round{run: r, random: r.random(fmt.Sprint("round ", rounds)), healthy: slices.Clone(r.members)}
	}
	next().hold(time.Second) // for the workloads to get going
	for len(r.old) > 0 && !r.stuck {
		next().play(upgrade, stackable)
	}
	r.awaitUpgraded()
	for played := 0; !r.stuck && (played < r.leastRounds || r.record.Now()-began < r.duration); played++ {
		if len(all.faults) == 0 {
			next().hold(time.Second)
		} else {
			next().play(all.deal(), stackable)
		}
	}
	r.record.Update(func(h *history.History) { h.Duration = r.record.Now() - began })
}

// whyNot says why the run leaves a fault out, or returns "".
func (r *run) whyNot(f fault) string {
	switch {
	case !r.asksFor(f.name):
		return "not asked for"
	case f.name == rollingUpgrade:
		return r.whyNoUpgrade()
	case f.traits&needsDisk != 0 && r.noDisks != nil:
		return r.noDisks.Error()
	case f.traits&needsApacheKafka != 0 && !r.kafka.Brokers[0].Real():
		return "it needs Apache Kafka"
	case f.traits&needsBrokers != 0 && r.brokers == 1:
		return "it needs three brokers"
	}
	return ""
}

// A deck deals each fault once before it deals any again.
type deck struct {
	random *rand.Rand
	faults []fault
	dealt  int
}

func (d *deck) deal() fault {
	if d.dealt %= len(d.faults); d.dealt == 0 {
		d.random.Shuffle(len(d.faults), func(i, j int) { d.faults[i], d.faults[j] = d.faults[j], d.faults[i] })
	}
	d.dealt++
	return d.faults[d.dealt-1]
}

// A round is a fault, up to two more on top of it, and the recovery from them. It
// starts with all members serving, so that it can take one's data and lose nothing.
type round struct {
	*run
	random *rand.Rand
	// healthy is the members whose processes the round has left alone.
	healthy []*rig.Node
	// disturbed names the nodes whose traffic with the others it has cut or delayed.
	disturbed []string
	// noticing is how long the product may take to notice its fault.
	noticing time.Duration
	endings  []func()
}

func (r *round) play(first fault, stackable *deck) {
	stacked := pick(r.random, []int{0, 1, 1, 2})
	if first.traits&alone != 0 || len(stackable.faults) == 0 {
		stacked = 0
	}
	pause, hold := between(r.random, 0, time.Second), between(r.random, time.Second/2, 3*time.Second)
	r.strike(first)
	for range stacked {
		time.Sleep(pause)
		r.strike(stackable.deal())
	}
	r.hold(hold)

	r.Net.Heal()
	for _, end := range slices.Backward(r.endings) {
		end()
	}
	r.awaitMembers(first.name)
	_ = r.compareHashes(0) // Under load only some will have stopped at the same entry.
}

func (r *round) strike(f fault) {
	at := r.record.Now()
	detail := f.strike(r)
	r.struck[f.name]++
	if detail == "" {
		r.logf("%s missed", f.name)
		return
	}
	r.logf("%s: %s", f.name, detail)
	r.record.Update(func(h *history.History) {
		h.Faults = append(h.Faults, history.Fault{Kind: f.name, Detail: detail, At: at})
		delete(h.LeftOut, f.name)
	})
}

// later has end called when the round ends, after those that are arranged after it.
func (r *round) later(end func()) { r.endings = append(r.endings, end) }

// leader returns the member that a healthy one takes for the leader, or nil.
func (r *round) leader() *rig.Node {
	for _, n := range r.healthy {
		if status, _ := ask[api.Status](n, "/v1/status"); status.Leader != "" {
			return r.Node(status.Leader)
		}
	}
	return nil
}

// victim returns one of the nodes: the leader more often than not, if that is among them.
func (r *round) victim(among []*rig.Node) *rig.Node {
	anyone, aimed := pick(r.random, among), r.random.IntN(2) == 0
	if leader := r.leader(); aimed && slices.Contains(among, leader) {
		return leader
	}
	return anyone
}

// take marks the nodes as no longer healthy, so that no stacked fault touches their processes.
func (r *round) take(nodes ...*rig.Node) {
	r.healthy = without(r.healthy, nodes...)
}

// takeVictim takes a healthy node, or returns nil if there is none. The first fault of a round always gets one.
func (r *round) takeVictim() *rig.Node {
	if len(r.healthy) == 0 {
		return nil
	}
	n := r.victim(r.healthy)
	r.take(n)
	return n
}

// inTurn returns each number below n in turn, as a kind of fault is tried again, in this run or with the next seed.
func (r *round) inTurn(kind string, n int) int { return (int(r.seed%uint64(n)) + r.struck[kind]) % n }

// soon reports whether a fault that needs traffic is hit within a few seconds.
func soon(hit func() bool) bool {
	for deadline := time.Now().Add(3 * time.Second); !hit(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

func closed(c <-chan struct{}) func() bool {
	return func() bool {
		select {
		case <-c:
			return true
		default:
			return false
		}
	}
}

func without(nodes []*rig.Node, left ...*rig.Node) []*rig.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *rig.Node) bool { return slices.Contains(left, n) })
}
