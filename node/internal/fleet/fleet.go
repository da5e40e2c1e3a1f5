// Package fleet keeps what gateways report of themselves, and says who is current.
//
//	Kafka → reader → table ─┐
//	change log → changes ───┴→ a list
//
// Every node reads the reports for itself. They are advice from outside: they
// enter no log, take bounded memory, and neither the feed nor a write waits for them.
package fleet

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"sync"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/kafka"
	"github.com/tenure/tenure/internal/names"
)

// Config is what a Fleet needs of its node.
type Config struct {
	Kafka api.KafkaConnection
	// View returns the node's newest view.
	View func() *fsm.View
	// Leads says whether this node is the one to set the topic up and to tidy it. Two that do so at once do no harm.
	Leads func() bool
	// Prepare creates or configures the topic.
	Prepare func(context.Context, api.Feed) error
	Logger  *slog.Logger
}

// Fleet is safe for concurrent use. It is kept current only while Run runs.
type Fleet struct {
	config    Config
	connector *kafka.Connector

	mu      sync.Mutex
	table   *table
	changes changes
	// problem is why the table cannot be trusted.
	problem   error
	malformed uint64
}

var errLoading = errors.New("it has yet to read them all")

// New does not touch Kafka.
func New(config Config) *Fleet {
	f := &Fleet{config: config, connector: kafka.NewConnector(config.Kafka), table: newTable(), problem: errLoading}
	if len(config.Kafka.Brokers) == 0 {
		f.problem = errors.New("it was started without --kafka-brokers")
	}
	return f
}

// snapshot is the fleet at one moment.
type snapshot struct {
	table
	changes   changes
	view      *fsm.View
	now       time.Time
	malformed uint64
}

func (f *Fleet) snapshot() (snapshot, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	s := snapshot{table: *f.table, view: f.config.View(), now: time.Now(), malformed: f.malformed}
	switch {
	case s.view.Feed().Topic == "" && len(f.config.Kafka.Brokers) == 0:
		return s, api.ErrConflict.Errorf("gateways report through Kafka, and the feed is off; start the nodes with --kafka-brokers")
	case f.problem != nil:
		return s, api.ErrUnavailable.Errorf("this node cannot say what the gateways report: %v", f.problem)
	}
	f.changes = f.changes.advance(s.view, f.table)
	s.names, s.changes = f.table.names.Copy(), f.changes
	return s, nil
}

// lacks reports whether a gateway has yet to apply its first view, or some change of its keys.
// A change of the routes counts as one, since it can add keys to a view or drop them with no event.
func (s snapshot) lacks(g gateway) bool {
	return (g.AppliedRevision == 0 && s.view.Revision() > 0) || g.AppliedRevision < s.view.RoutesRevision() ||
		s.changes.since(g.AppliedRevision, g.Prefixes)
}

func (s snapshot) state(g gateway) api.GatewayState {
	switch {
	case g.silent(s.now):
		return api.GatewaySilent
	case g.Error != "":
		return api.GatewayFailed
	case s.lacks(g):
		return api.GatewayBehind
	}
	return api.GatewayCurrent
}

// each visits the gateways that are listed, in the order of their names.
func (s snapshot) each(visit func(name string, g gateway, duplicate bool) bool) {
	s.names.Scan(func(name string, instances []gateway) bool {
		instances = listed(instances, s.now)
		for _, g := range instances {
			// However high another cluster's revisions are, they say nothing of this one's.
			if g.Cluster != "" && g.Cluster != s.view.Cluster() {
				g.AppliedRevision, g.FailedRevision = 0, 0
			}
			if !visit(name, g, len(instances) > 1) {
				return false
			}
		}
		return true
	})
}

// Gateways yields each gateway, in the order of their names, and whether it has
// yet to apply some change. Of the list it fills in only what holds for them all.
func (f *Fleet) Gateways() (api.GatewayList, iter.Seq2[api.Gateway, bool], error) {
	s, err := f.snapshot()
	if err != nil {
		return api.GatewayList{}, nil, err
	}
	list := api.GatewayList{Revision: s.view.Revision(), Routes: s.view.Feed().Routes, Malformed: s.malformed, Incomplete: s.incomplete(s.now)}
	return list, func(yield func(api.Gateway, bool) bool) {
		s.each(func(name string, g gateway, duplicate bool) bool {
			return yield(api.Gateway{Name: name, GatewayReport: g.GatewayReport, State: s.state(g), Reported: g.reported.UTC(), Duplicate: duplicate}, s.lacks(g))
		})
	}, nil
}

// Summary is the fleet in numbers.
type Summary struct {
	// Known says that the numbers are true of the whole fleet. They are while the feed is off, since there is none.
	Known      bool
	Counts     api.GatewayCounts
	Duplicates int
	Malformed  uint64
	// Stalled is the longest that a gateway which is behind has gone without applying anything.
	Stalled time.Duration
}

// Summary counts the gateways.
func (f *Fleet) Summary() Summary {
	s, err := f.snapshot()
	if err != nil {
		return Summary{Known: errors.Is(err, api.ErrConflict), Malformed: s.malformed}
	}
	sum := Summary{Known: !s.incomplete(s.now), Malformed: s.malformed}
	s.each(func(_ string, g gateway, duplicate bool) bool {
		state := s.state(g)
		if sum.Counts.Add(state); state == api.GatewayBehind {
			sum.Stalled = max(sum.Stalled, s.now.Sub(g.progressed))
		}
		if duplicate {
			sum.Duplicates++
		}
		return true
	})
	return sum
}

// Forget takes a name off every node's list, until a gateway reports under it again.
func (f *Fleet) Forget(ctx context.Context, name string) error {
	if err := names.Check(name); err != nil {
		return err
	}
	if _, err := f.snapshot(); err != nil {
		return err
	}
	if err := f.erase(ctx, name); err != nil {
		return api.ErrUnavailable.Errorf("cannot forget the gateway %s: %v", name, err)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.table.remove(name)
	return nil
}
