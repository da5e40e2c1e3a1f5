package main

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/chaos/internal/check"
	"github.com/tenure/tenure/cluster-test/chaos/internal/history"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/kafkatest"
	"github.com/tenure/tenure/internal/testutil/released"
)

// A plan describes a run. The seed decides every choice that the run makes, but
// not how the processes interleave.
type plan struct {
	seed            uint64
	nodes           int // 0: by the seed
	brokers         int // 0: one
	duration, bound time.Duration
	faults          []string // nil: all
	// leastRounds are played even if they take longer than the duration.
	leastRounds int
	// released runs the last release's nodes. The clients stay today's.
	released bool
}

const (
	// kafkaTimeout is that of the nodes and of the mirrors.
	kafkaTimeout = 5 * time.Second
	// partitions is how many each data topic has.
	partitions = 2
)

func (p plan) asksFor(fault string) bool { return p.faults == nil || slices.Contains(p.faults, fault) }

// random returns the named stream of the seed, so that no one's draws shift another's.
func (p plan) random(name string) *rand.Rand {
	stream := fnv.New64a()
	stream.Write([]byte(name))
	return rand.New(rand.NewPCG(p.seed, stream.Sum64()))
}

// A run is one cluster's life. Only the goroutine of execute may use its processes and members.
type run struct {
	plan
	*stage
	kafka  *kafkatest.Cluster
	gauge  *rig.Gauge
	record *history.Recorder

	// members is the nodes that should be in the cluster. One more is always spare.
	members []*rig.Node
	// operator is the run's own client, which the network's faults leave alone.
	operator *actor
	// via has a client like it for each node, which speaks to that one alone.
	via map[*rig.Node]*actor
	// old is the members that have yet to be upgraded. upgraded is closed once the cluster has been.
	old      []*rig.Node
	upgraded chan struct{}
	// struck counts the faults of each kind that have been tried.
	struck  tally
	archive archive
	cuts    []tailCut
	// attempts is the writes of awaitWrite that are still on their way.
	attempts sync.WaitGroup
	// hosts lists the hosts of each workload.
	hosts  map[string][]string
	groups groups
	// reached maps the name of each follower to the revision that it has reached.
	reached sync.Map
	// stuck is set once a wait has run out, after which the run hurries to its end.
	stuck bool
}

// execute carries a plan out, judges it, and fails t on a violation. However the
// run ends, report is called with its figures.
func execute(t rig.T, p plan, report func(*figures)) {
	p.nodes = cmp.Or(p.nodes, 5-2*int(p.seed%2))
	p.brokers = cmp.Or(p.brokers, 1)
	kafka, err := kafkatest.OpenCluster(context.Background(), kafkatest.Config{Dir: rig.TempDir(t), Brokers: p.brokers})
	if err != nil {
		t.Fatalf("%v", err)
	}
	t.Cleanup(func() {
		if err := kafka.Close(); err != nil {
			t.Errorf("%v", err)
		}
	})
	r := &run{plan: p, kafka: kafka, hosts: make(map[string][]string), via: make(map[*rig.Node]*actor), struck: tally{}, upgraded: make(chan struct{})}
	config := rig.Config{
		Nodes: p.nodes, Kafka: strings.Join(kafka.Addrs(), ","), Faults: true,
		Flags: []string{"--kafka-partitions", fmt.Sprint(partitions), "--kafka-timeout", kafkaTimeout.String()},
	}
	if p.released {
		config.Program = []string{released.Tenure(t), "serve"}
	}
	r.stage = newStage(t, config, 1, slices.ContainsFunc(faults, func(f fault) bool { return p.asksFor(f.name) && f.traits&needsDisk != 0 }))
	r.members = slices.Clone(r.Nodes[:p.nodes])
	r.chooseBinaries()
	etcdJudge(t)
	for _, n := range r.members {
		n.Start()
	}
	for _, n := range r.members {
		n.WaitReady()
	}

	h := &history.History{
		Seed: p.seed, Nodes: p.nodes, Brokers: p.brokers, Bound: p.bound, Released: p.released, StandIn: !kafka.Brokers[0].Real(),
		LeftOut: make(map[string]string), Silent: make(map[string]time.Duration),
	}
	r.gauge, r.record = rig.StartGauge(t), history.NewRecorder(h)
	r.operator = r.newActor("operator", 0, r.direct())
	for _, n := range r.Nodes {
		r.via[n] = r.newActor("via-"+n.Name, 0, []string{string(n.Endpoint)})
		r.via[n].client = r.via[n].connect(2*callTimeout, string(n.Endpoint))
	}
	defer func() { report(r.judge(h)) }()
	r.perform()
}

func (r *run) perform() {
	r.awaitFeed("the feed to start", r.members[0])
	stopFollowers := r.startWorkloads(follows)
	defer stopFollowers()
	stopDrivers := r.startWorkloads(drives)
	defer stopDrivers()

	defer r.attempts.Wait()
	r.strikeAll()
	r.attempts.Wait()
	r.awaitOwners()
	stopDrivers()
	r.awaitMoves()
	settled := r.awaitFeed("the feed to catch up", r.members[0])
	r.awaitFollowers(settled)
	stopFollowers()
	r.collect(settled)
}

// judge keeps the history first, in case a checker crashes. It goes with the logs if all is well.
func (r *run) judge(h *history.History) *figures {
	for _, stall := range r.gauge.Stalls() {
		h.Stalls = append(h.Stalls, history.Span{From: stall.From.Sub(h.Start), To: stall.To.Sub(h.Start)})
	}
	path := filepath.Join(r.Dir, "history.json")
	r.must(h.Save(path))
	verdicts := append(check.All(h), judgeEtcd(r.t, h, path)...)
	for _, v := range verdicts {
		if v.Err != nil {
			r.t.Errorf("seed %d: %s: %v", r.seed, v.Promise, v.Err)
		}
	}
	if r.t.Failed() {
		r.logf("to judge it again: make chaos-judge HISTORY=%s", path)
	}
	return figuresOf(h, verdicts)
}

func (r *run) logf(format string, args ...any) {
	r.t.Helper()
	r.t.Logf("seed %d at %.1fs: %s", r.seed, r.record.Now().Seconds(), fmt.Sprintf(format, args...))
}

// start starts a node, as a new incarnation of its member.
func (r *run) start(n *rig.Node) {
	r.record.Intend(history.Intent{Reason: api.ReasonRestarted, Name: n.Name})
	n.Start()
}

// stop stops a node in good order.
func (r *run) stop(n *rig.Node) {
	r.record.Intend(history.Intent{Reason: api.ReasonStopped, Name: n.Name})
	n.Stop()
}

// empty wipes a node, which the cluster will then take its member's name from.
func (r *run) empty(n *rig.Node) {
	r.record.Intend(history.Intent{Reason: api.ReasonRemoved, Name: n.Name})
	r.wipe(n)
}

// between returns a random duration.
func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}

func pick[V any](random *rand.Rand, choices []V) V { return choices[random.IntN(len(choices))] }
