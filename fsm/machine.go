package fsm

import (
	"fmt"
	"io"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/ownership"
)

// Machine applies committed entries. It implements [raft.BatchingFSM], and Raft
// calls it from one goroutine. View and Err may be called from any.
type Machine struct {
	strategies []ownership.Strategy
	state      *state
	view       atomic.Pointer[View]

	failure atomic.Pointer[error]
	fail    func(error)
}

// New returns an empty machine. On meeting an entry that it cannot apply, the
// machine calls fail, which must not block, and applies nothing ever after.
// It has the given strategies beside the built-in ones.
func New(fail func(error), strategies ...ownership.Strategy) *Machine {
	m := &Machine{state: newState(strategies...), strategies: strategies, fail: fail}
	m.view.Store(m.state.freeze())
	return m
}

// View returns the state after the last entry that was applied.
func (m *Machine) View() *View { return m.view.Load() }

// Err returns what stopped the machine, or nil. The view of a stopped machine
// is behind the log, whatever a Barrier says.
func (m *Machine) Err() error {
	if err := m.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// Apply implements [raft.FSM].
func (m *Machine) Apply(log *raft.Log) any { return m.ApplyBatch([]*raft.Log{log})[0] }

// ApplyBatch implements [raft.BatchingFSM]. An entry's response is a []*pb.Result,
// one for each of its commands, or nil if the machine has stopped.
func (m *Machine) ApplyBatch(logs []*raft.Log) []any {
	responses := make([]any, len(logs))
	before := m.state.index
	for i, log := range logs {
		if log.Type != raft.LogCommand || m.Err() != nil {
			continue
		}
		entry, err := decodeEntry(log.Data)
		if err != nil {
			m.stop(fmt.Errorf("entry %d of the Raft log %w", log.Index, err))
			continue
		}
		results := m.state.applyEntry(entry, log.Index, log.Term)
		if err := m.state.diverged; err != nil {
			m.stop(fmt.Errorf("entry %d of the Raft log cannot be applied: %w", log.Index, err))
			continue
		}
		responses[i] = results
	}
	if m.state.index != before && m.state.diverged == nil {
		m.publish()
	}
	return responses
}

func (m *Machine) stop(err error) {
	m.failure.Store(&err)
	m.fail(err)
}

// Results returns what an entry's response holds. It is false if the entry was not applied here.
func Results(response any) ([]*pb.Result, bool) {
	results, ok := response.([]*pb.Result)
	return results, ok
}

func (m *Machine) publish() { close(m.view.Swap(m.state.freeze()).superseded) }

// Snapshot implements [raft.FSM].
func (m *Machine) Snapshot() (raft.FSMSnapshot, error) {
	if err := m.Err(); err != nil {
		return nil, err
	}
	return snapshot{m.View()}, nil
}

// Restore implements [raft.FSM]. It changes nothing unless the whole snapshot is sound.
func (m *Machine) Restore(source io.ReadCloser) error {
	defer source.Close()
	restored, err := readSnapshot(source, m.strategies...)
	if err != nil {
		return fmt.Errorf("the snapshot %w", err)
	}
	if err := restored.table.CheckPolicies(); err != nil {
		m.stop(err) // No other snapshot will do better.
		return err
	}
	m.state = restored
	m.publish()
	return nil
}

type snapshot struct{ view *View }

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	if err := s.view.writeSnapshot(sink); err != nil {
		_ = sink.Cancel()
		return err
	}
	return sink.Close()
}

func (snapshot) Release() {}
