package ownership

import (
	"slices"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

// Stamp places a command in the log.
type Stamp struct {
	// Revision is the next free one. It is never 0.
	Revision uint64
	// Time is the log's clock.
	Time time.Time
	// Format is the one that the cluster writes. Below 2, the rules and the records are those of format 1.
	Format uint32
}

// Outcome is what a command did.
type Outcome struct {
	// Revisions are the events of consecutive revisions, from Stamp.Revision on.
	// A change that nobody needs to hear of takes a revision with no events.
	// Revisions is nil if nothing changed.
	Revisions [][]api.Event
	// EndedLeases were running and no longer are: they lapsed, were stopped or were superseded.
	EndedLeases []string
}

// Apply carries out one command, with the elections that it causes. An error
// means that the table is unchanged. It is an [*api.Error], which every replica
// gives alike, or else [ErrMissingStrategy].
func (t *Table) Apply(cmd *pb.OwnershipCommand, at Stamp) (Outcome, error) {
	if at.Revision == 0 {
		return Outcome{}, api.ErrInvalid.Errorf("revisions start at 1")
	}
	s := t.newStep(at)
	if err := s.run(cmd); err != nil {
		return Outcome{}, err
	}
	s.runTasks()
	for i, events := range s.out.Revisions {
		if cap(events) > 2*len(events) { // The change log would keep the spare room, and not count it.
			s.out.Revisions[i] = slices.Clone(events)
		}
	}
	return s.out, nil
}

// A step is one command in the course of being applied. Nothing is rolled back,
// so each command makes all its checks before its first change.
type step struct {
	*Table
	at  Stamp
	out Outcome

	// candidateSets remembers who is eligible, so a command settles that before its first election.
	candidateSets candidateSets
	// due is the tasks that the command has caused, and budget how many entities they may still look at.
	due    []task
	budget int
	// opening says that some candidate may now take what it could not.
	opening bool
	// expected is about how many more events there will be. They are large, so their room is made at once.
	expected int
	// nothing stands for any absent entity that is replaced.
	nothing entity
}

func (t *Table) newStep(at Stamp) *step {
	return &step{Table: t, at: at, candidateSets: candidateSets{table: t}, budget: t.stepLimits.command}
}

func (s *step) run(cmd *pb.OwnershipCommand) error {
	switch op := cmd.GetOp().(type) {
	case *pb.OwnershipCommand_JoinMember:
		return s.joinMember(op.JoinMember)
	case *pb.OwnershipCommand_ObserveMember:
		return s.observeMember(op.ObserveMember)
	case *pb.OwnershipCommand_RemoveMember:
		return s.removeMember(op.RemoveMember)
	case *pb.OwnershipCommand_OpenWorker:
		return s.openWorker(op.OpenWorker)
	case *pb.OwnershipCommand_RemoveWorker:
		return s.removeWorker(op.RemoveWorker)
	case *pb.OwnershipCommand_StopLease:
		return s.stopLease(op.StopLease)
	case *pb.OwnershipCommand_ReviveLease:
		return s.reviveLease(op.ReviveLease)
	case *pb.OwnershipCommand_Register:
		return s.register(op.Register)
	case *pb.OwnershipCommand_Withdraw:
		return s.withdraw(op.Withdraw)
	case *pb.OwnershipCommand_Release:
		return s.release(op.Release)
	case *pb.OwnershipCommand_Decline:
		return s.decline(op.Decline)
	case *pb.OwnershipCommand_DeleteEntity:
		return s.deleteEntity(op.DeleteEntity)
	case *pb.OwnershipCommand_SetPolicy:
		return s.setPolicy(op.SetPolicy)
	case *pb.OwnershipCommand_Declare:
		return s.declare(op.Declare)
	case *pb.OwnershipCommand_JoinPool:
		return s.joinPool(op.JoinPool)
	case *pb.OwnershipCommand_LeavePool:
		return s.leavePool(op.LeavePool)
	case *pb.OwnershipCommand_Transfer:
		return s.transfer(op.Transfer)
	case *pb.OwnershipCommand_Drain:
		return s.drain(op.Drain)
	case *pb.OwnershipCommand_Undrain:
		return s.undrain(op.Undrain)
	case *pb.OwnershipCommand_Rebalance:
		return s.rebalance(op.Rebalance)
	case *pb.OwnershipCommand_StopRebalance:
		return s.stopRebalance(op.StopRebalance)
	default:
		return s.endWait(cmd)
	}
}

// endWait runs the command of a [Timer].
func (s *step) endWait(cmd *pb.OwnershipCommand) error {
	switch op := cmd.GetOp().(type) {
	case *pb.OwnershipCommand_EndMoratorium:
		s.endMoratorium(op.EndMoratorium)
	case *pb.OwnershipCommand_LapseLease:
		s.lapseLease(op.LapseLease)
	case *pb.OwnershipCommand_ExpireHandover:
		s.expireHandover(op.ExpireHandover)
	case *pb.OwnershipCommand_ExpireWorker:
		s.expireWorker(op.ExpireWorker)
	case *pb.OwnershipCommand_EndDelay:
		s.endDelay(op.EndDelay)
	case *pb.OwnershipCommand_ResumeBacklog:
		s.resumeBacklog(op.ResumeBacklog)
	case *pb.OwnershipCommand_ResumeDrain:
		s.resumeDrain(op.ResumeDrain)
	case *pb.OwnershipCommand_ResumeRebalance:
		s.resumeRebalance(op.ResumeRebalance)
	case *pb.OwnershipCommand_StartAutoRebalance:
		s.startAutoRebalance(op.StartAutoRebalance)
	default:
		return api.ErrInvalid.Errorf("the ownership command is empty, or from a newer version of Tenure")
	}
	return nil
}

// markChanged records that the table has changed, so that the step takes a revision even if it emits nothing.
func (s *step) markChanged() {
	if s.out.Revisions == nil {
		s.out.Revisions = [][]api.Event{nil}
	}
}

// nextRevision returns the revision that the next event will have. The caller must emit one.
func (s *step) nextRevision() uint64 {
	if n := len(s.out.Revisions); n == 0 || len(s.out.Revisions[n-1]) == api.MaxRevisionEvents {
		s.out.Revisions = append(s.out.Revisions, nil)
	}
	return s.at.Revision + uint64(len(s.out.Revisions)-1)
}

// emit adds an event to the outcome, and returns its revision.
func (s *step) emit(event api.Event) uint64 {
	event.Revision, event.Time = s.nextRevision(), s.at.Time
	events := &s.out.Revisions[len(s.out.Revisions)-1]
	event.Index = len(*events)
	if len(*events) == cap(*events) {
		*events = slices.Grow(*events, max(len(*events), s.expected))
	}
	*events = append(*events, event)
	return event.Revision
}
