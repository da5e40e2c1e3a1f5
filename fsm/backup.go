package fsm

import (
	"fmt"
	"io"
	"time"
)

// WriteBackup writes a snapshot without what a restore discards. [Machine.LoadBackup] reads it.
func (v *View) WriteBackup(w io.Writer) error {
	bare := View{contents: v.contents}
	bare.dropPast()
	return bare.writeSnapshot(w)
}

// LoadBackup is [Machine.Restore] for a backup. Its error completes a sentence that names the backup.
func (m *Machine) LoadBackup(r io.Reader) error {
	loaded, err := readSnapshot(r)
	if err != nil {
		return err
	}
	m.state = loaded
	m.publish()
	return nil
}

// dropPast forgets the changes and the requests up to the present revision.
func (c *contents) dropPast() {
	c.log, c.requests = changeLog{}, newWindow()
	c.log.floor, c.requests.floor = c.revision, c.revision
	c.history = newHistory(moment{c.revision, c.now})
}

// Summary says what a state holds.
type Summary struct {
	Cluster  string
	Revision uint64
	// Time is that of the last entry that was applied.
	Time           time.Time
	Keys, Entities int
}

// Summary counts what the view holds.
func (v *View) Summary() Summary {
	return Summary{Cluster: v.cluster, Revision: v.revision, Time: timeOf(v.now), Keys: v.keys.Len(), Entities: v.table.Len()}
}

// Verify reads a snapshot or a backup to its end and checks every checksum, in constant memory.
func Verify(r io.Reader) (Summary, error) {
	f := newFrameReader(r)
	h, err := readHeader(f)
	if err != nil {
		return Summary{}, err
	}
	summary := Summary{Cluster: h.Cluster, Revision: h.Revision, Time: timeOf(h.Time)}
	for ; f.frame != nil && f.frame.GetEnd() == 0; f.advance() {
		if f.frame.GetKey() != nil {
			summary.Keys++
		} else if f.frame.GetOwnership().GetEntity() != nil {
			summary.Entities++
		}
	}
	return summary, f.end()
}

// Founding says how an old state becomes a new cluster's.
type Founding struct {
	// Index is the state's place in the new Raft log.
	Index uint64
	Now   time.Time
	// MinRevision is for when Now is behind the clock by which the old revisions were lifted.
	MinRevision uint64
	// HoldersStopped lets the new cluster grant at once.
	HoldersStopped bool
}

// Refound makes the machine's state that of a new cluster, which has no id yet. Raft must not be using the machine.
//
// The old cluster may have gone on after this state was taken from it. So the
// revision is lifted to the time in microseconds, which no cluster's writes can
// outrun, and revisions and fencing tokens never repeat. The feed keeps its
// settings and loses its checkpoint, so it finds the old topics another cluster's.
func (m *Machine) Refound(f Founding) error {
	s := m.state
	lifted := max(uint64(max(f.Now.UnixMicro(), 0)), f.MinRevision)
	if lifted > maxLift {
		return fmt.Errorf("the revision cannot be lifted to %d, above %d; check --min-revision and the clock", lifted, uint64(maxLift))
	}
	if lifted <= s.revision {
		return fmt.Errorf("the revision %d is ahead of the clock and of --min-revision, so whatever the old cluster issued after it would be issued again; "+
			"check the clock, or give a --min-revision above every revision that the old cluster reached", s.revision)
	}
	s.now = max(s.now, f.Now.UnixNano())
	wait := time.Duration(s.settings.MaxWorkerTtl)
	if f.HoldersStopped {
		wait = 0
	}
	if err := s.table.Refound(s.stamp(), wait); err != nil {
		return err
	}
	s.revision++
	var leased []*version
	for v := range s.scan("", "") {
		if v.lease != "" {
			leased = append(leased, v)
		}
	}
	s.deleteAll(leased)
	s.keyLeases = newKeyLeases()

	s.cluster, s.index, s.revision = "", f.Index, max(s.revision, lifted)
	s.checkpoint, s.takeover, s.frozenTable = nil, "", nil
	s.silences = newSilences[string]()
	s.dropPast()
	s.eviction = newEviction()
	m.publish()
	return nil
}
