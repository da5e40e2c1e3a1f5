package ownership

import (
	"fmt"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

// A moratorium is a time in which nothing is granted, because holders that the
// table has never heard of may still trust the leases of the cluster it came from.
type moratorium struct {
	wait  time.Duration // 0 if there is none
	since uint64
}

// Refound makes the table that of a new cluster. Every lease ends, and so every
// grant. The members go. The workers stay, unreachable, with their lasting
// candidacies. It emits no events: whoever follows the table must start again.
//
// Unless wait is 0, nothing is granted for that long, or for the longest TTL in the table.
func (t *Table) Refound(at Stamp, wait time.Duration) error {
	longest := max(wait, t.moratorium.wait)
	var commands []*pb.OwnershipCommand
	for _, l := range t.leases.Scan {
		longest = max(longest, l.ttl)
		commands = append(commands, &pb.OwnershipCommand{Op: &pb.OwnershipCommand_StopLease{StopLease: &pb.LeaseRef{Name: l.name, Lease: l.lease}}})
	}
	for _, m := range t.members.Scan {
		commands = append(commands, &pb.OwnershipCommand{Op: &pb.OwnershipCommand_RemoveMember{RemoveMember: &pb.RemoveMember{Id: m.id}}})
	}
	// It begins here, so that what one lease gives up does not go to the next.
	t.moratorium = moratorium{longest, at.Revision}
	for _, cmd := range commands {
		if _, err := t.Apply(cmd, at); err != nil {
			return err
		}
	}
	for t.backlog.since != 0 {
		s := t.newStep(at)
		s.resumeBacklog(&pb.Resume{Since: t.backlog.since})
		s.runTasks()
	}
	t.members.Clear()
	t.retired.Clear()
	// However old the table is, each worker gets its whole remove_after to come back.
	for _, w := range t.workers.Values() {
		w.downSince, w.downAt = at.Revision, at.Time.UnixNano()
		t.workers.Set(w.name, w)
	}
	if wait == 0 {
		t.moratorium = moratorium{}
	}
	return nil
}

// Moratorium returns how long the cluster must have had a leader before the table grants anything, or 0.
func (t *Table) Moratorium() time.Duration { return t.moratorium.wait }

func (m moratorium) timer() Timer {
	return Timer{
		Key:     fmt.Sprintf("moratorium/%d", m.since),
		After:   m.wait,
		Command: &pb.OwnershipCommand{Op: &pb.OwnershipCommand_EndMoratorium{EndMoratorium: &pb.Moratorium{Since: m.since}}},
	}
}

func (m moratorium) record() *pb.OwnershipRecord {
	return &pb.OwnershipRecord{Kind: &pb.OwnershipRecord_Moratorium{Moratorium: &pb.Moratorium{Since: m.since, Wait: int64(m.wait)}}}
}

func (s *step) endMoratorium(cmd *pb.Moratorium) {
	if s.moratorium.wait == 0 || s.moratorium.since != cmd.GetSince() {
		return
	}
	s.moratorium = moratorium{}
	s.markChanged()
	for _, name := range append(s.members.Keys(), s.workers.Keys()...) {
		if s.status(name) == api.Alive {
			s.offer(name, api.ReasonReturned)
		}
	}
}
