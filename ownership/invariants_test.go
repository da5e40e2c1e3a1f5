package ownership

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

// invariantChecker applies commands to a table, and checks every promise after each.
type invariantChecker struct {
	t        failer
	table    *Table
	revision uint64
	now      time.Time
	format   uint32

	heard   listener                // the fold of every event so far
	tokens  map[api.EntityID]uint64 // the largest ever granted
	asked   map[api.EntityID]uint64 // the revision of the last OWNER_RELEASING
	changed map[string]uint64       // what each lease's Changed should be
	stopped map[string]bool         // the leases whose holders are known not to act
	timers  []seenTimer             // every one that ever stood, oldest first
}

func newInvariantChecker(t failer) *invariantChecker {
	return &invariantChecker{
		t: t, table: New(last{}), stopped: map[string]bool{}, now: epoch, format: 2, heard: newListener(),
		tokens: map[api.EntityID]uint64{}, asked: map[api.EntityID]uint64{}, changed: map[string]uint64{},
	}
}

// An appliedCommand is one command with all that the checks need to know of it.
type appliedCommand struct {
	cmd    command
	timer  *seenTimer // the one that gave the command, if any
	before *Table
	Outcome
}

func (r *invariantChecker) stamp() Stamp {
	return Stamp{Revision: r.revision + 1, Time: r.now, Format: r.format}
}

func (r *invariantChecker) apply(cmd command) (Outcome, error) {
	m := appliedCommand{cmd: cmd, before: r.table.Clone()}
	if i := slices.IndexFunc(r.timers, func(t seenTimer) bool { return t.Command == cmd }); i >= 0 {
		m.timer = &r.timers[i]
	}
	was := fingerprint(m.before)
	out, err := r.table.Apply(cmd, r.stamp())
	m.Outcome = out

	if fingerprint(m.before) != was {
		r.t.Fatalf("%v changed a clone", cmd)
	}
	if changed := fingerprint(r.table) != was; changed != (out.Revisions != nil) || changed && err != nil {
		r.t.Fatalf("%v: the table changed = %v, with the outcome %v and the error %v", cmd, changed, out, err)
	}
	if _, ok := errors.AsType[*api.Error](err); err != nil && !ok {
		r.t.Fatalf("%v: the error is a %T", cmd, err)
	}
	r.checkEvents(m)
	r.revision += uint64(len(out.Revisions))
	if err == nil {
		r.noteStops(m)
	}
	r.checkOneOwner(m)
	r.checkWaves(m)
	r.checkLeases(m)
	r.checkTimers(m)
	r.checkLateTimers()
	r.checkTimersSettleEverything()
	checkIndexes(r.t, r.table)

	public := fmt.Sprint(err, out.Revisions, r.table.Members(), slices.Collect(r.table.Workers("")),
		slices.Collect(r.table.Entities(Filter{})), slices.Collect(r.table.Events()))
	if strings.Contains(public, leaseMark) {
		r.t.Fatalf("a lease id was shown: %s", public)
	}
	return out, err
}

// checkEvents checks the numbering, the tokens, and that the events tell the whole story.
func (r *invariantChecker) checkEvents(m appliedCommand) {
	for i, events := range m.Revisions {
		for j, e := range events {
			if e.Revision != r.revision+1+uint64(i) || e.Index != j || !e.Time.Equal(r.now) {
				r.t.Fatalf("event %d of revision %d is stamped wrongly: %+v", j, i, e)
			}
			if e.Type == api.EventOwnerChanged && e.Owner != "" {
				if e.FencingToken != e.Revision || e.FencingToken <= r.tokens[e.Entity()] {
					r.t.Fatalf("after the token %d came %+v", r.tokens[e.Entity()], e)
				}
				if !r.heard.mayTake(e.Owner, e.Entity()) {
					r.t.Fatalf("a grant to no eligible candidate: %+v", e)
				}
				r.tokens[e.Entity()] = e.FencingToken
			}
			if e.Type == api.EventOwnerReleasing {
				if e.Candidate != "" && (e.Candidate == e.Owner || !r.heard.mayTake(e.Candidate, e.Entity())) {
					r.t.Fatalf("a handover to no eligible candidate: %+v", e)
				}
				r.asked[e.Entity()] = e.Revision
			}
			r.heard.hear(r.t, e)
		}
	}
	restated := newListener()
	for e := range r.table.Events() {
		restated.hear(r.t, e)
	}
	if !reflect.DeepEqual(r.heard, restated) {
		r.t.Fatalf("after %v the events fold to\n%+v\nbut the table restates\n%+v", m.cmd, r.heard, restated)
	}
}

// checkOneOwner checks that an entity left a lease only once its holder had
// stopped, and that a holder was asked to stop only for a cause of its own.
func (r *invariantChecker) checkOneOwner(m appliedCommand) {
	for was := range m.before.allEntities {
		if was.holder == nil {
			continue
		}
		now := r.table.entity(was.id)
		if now.token != was.token || now.holder != was.holder {
			if !r.hasStopped(m, was) {
				r.t.Fatalf("%v took %v from %s, which may still be acting", m.cmd, was.id, was.owner())
			}
			continue
		}
		if was.phase() == releasing && now.since != was.since {
			r.t.Fatalf("%v called off or restarted the handover of %v", m.cmd, was.id)
		}
		entitled := r.table.runs(was.holder.lease) && r.table.isCandidate(now, now.owner())
		if was.phase() == owned && now.phase() == releasing && entitled && !r.wasAskedFor(m, now) {
			r.t.Fatalf("%v: %v is not sticky", m.cmd, was.id)
		}
		if now.phase() == owned && !entitled && r.table.backlog.since == 0 {
			r.t.Fatalf("%v: %v has an owner that no longer stands", m.cmd, was.id)
		}
	}
}

// wasAskedFor reports whether somebody asked for the handover of an entity whose owner is healthy.
func (r *invariantChecker) wasAskedFor(m appliedCommand, e *entity) bool {
	switch e.reason {
	case api.ReasonTransferred:
		return m.cmd.GetTransfer().GetType() == e.id.Type && m.cmd.GetTransfer().GetId() == e.id.ID
	case api.ReasonDeclined:
		return m.cmd.GetDecline().GetLease() == e.holder.lease && m.cmd.GetDecline().GetToken() == e.token
	case api.ReasonWithdrawn:
		return r.format >= 2 && m.cmd.GetWithdraw().GetName() == e.owner() && m.cmd.GetWithdraw().GetEntity().API() == e.id
	case api.ReasonDrained:
		return r.heard.drained[e.owner()]
	case api.ReasonRebalanced:
		before, _ := m.before.Rebalance(e.id.Type)
		return before.Running || m.cmd.GetRebalance().GetSubject() == e.id.Type ||
			m.cmd.GetStartAutoRebalance().GetSubject() == e.id.Type && m.before.Policy(e.id.Type).RebalanceAfter != 0
	}
	return false
}

// checkWaves checks that a rebalance never has more handovers under way than it may.
func (r *invariantChecker) checkWaves(m appliedCommand) {
	for typ, c := range r.table.rebalances.Scan {
		moving, begun := 0, false
		for e := range r.table.allEntities {
			if e.id.Type == typ && e.phase() == releasing && e.reason == api.ReasonRebalanced {
				moving++
				begun = begun || m.Revisions != nil && e.since == r.revision
			}
		}
		if begun && moving > c.maxMoves {
			r.t.Fatalf("after %v, %d moves are under way, of at most %d", m.cmd, moving, c.maxMoves)
		}
	}
}

// noteStops records the leases whose holders have stopped acting on everything, or have begun again.
func (r *invariantChecker) noteStops(m appliedCommand) {
	r.stopped[m.cmd.GetStopLease().GetLease()] = true
	r.stopped[m.cmd.GetRemoveWorker().GetLease()] = true
	if t := m.timer; t != nil && t.Command.GetLapseLease().GetLease() != "" && r.lastRun(t.Command.GetLapseLease().GetLease()) == t.revision {
		if l, ok := m.before.leases.Get(t.Command.GetLapseLease().GetLease()); ok && t.After == l.ttl {
			r.stopped[t.Command.GetLapseLease().GetLease()] = true
		}
	}
	if lease := m.cmd.GetReviveLease().GetLease(); r.stopped[lease] && lease != "" {
		if kept, leaving := m.before.Grants(lease); len(kept)+len(leaving) > 0 {
			r.t.Fatalf("%v took back %v and %v", m.cmd, kept, leaving)
		}
		delete(r.stopped, lease)
	}
}

func (r *invariantChecker) hasStopped(m appliedCommand, e *entity) bool {
	lease := e.holder.lease
	about := func(ref *pb.EntityRef) bool { return ref.GetType() == e.id.Type && ref.GetId() == e.id.ID }
	if r.stopped[lease] {
		return true
	}
	if t := m.timer; t != nil {
		return t.After == e.holder.ttl && t.Command.GetExpireHandover() != nil && e.phase() == releasing && t.revision >= r.asked[e.id]
	}
	withdrawal, release := m.cmd.GetWithdraw(), m.cmd.GetRelease()
	return withdrawal.GetLease() == lease && about(withdrawal.GetEntity()) ||
		release.GetLease() == lease && about(release.GetEntity()) && release.GetToken() == e.token
}

// lastRun returns the revision at which the lease's newest timer appeared.
func (r *invariantChecker) lastRun(lease string) (revision uint64) {
	for _, t := range r.timers {
		if t.Command.GetLapseLease().GetLease() == lease {
			revision = t.revision
		}
	}
	return revision
}

// checkLeases checks that a holder can learn of every change to its grants, and is held up by no other.
func (r *invariantChecker) checkLeases(m appliedCommand) {
	var ended []string
	for id := range m.before.leases.Scan {
		if m.before.runs(id) && !r.table.runs(id) {
			ended = append(ended, id)
		}
	}
	if !slices.Equal(ended, m.EndedLeases) {
		r.t.Fatalf("%v ended %v, but reported %v", m.cmd, ended, m.EndedLeases)
	}
	for id := range r.table.leases.Scan {
		_, existed := m.before.leases.Get(id)
		if !existed || listGrants(m.before, id) != listGrants(r.table, id) {
			r.changed[id] = r.revision
			if len(m.Revisions[0]) == 0 {
				r.t.Fatalf("%v changed %s in a revision with no events", m.cmd, id)
			}
		}
		r.checkChanges(m, id)
		if l, ok := r.table.Lease(id); ok && l.Changed != r.changed[id] {
			r.t.Fatalf("after %v, %s last changed at %d, not %d", m.cmd, id, r.changed[id], l.Changed)
		}
	}
}

// checkChanges checks that a lease's lists before a step, with the step's changes, are its lists after it.
func (r *invariantChecker) checkChanges(m appliedCommand, lease string) {
	l, _ := r.table.leases.Get(lease)
	events := slices.DeleteFunc(slices.Concat(m.Revisions...), func(e api.Event) bool { return e.Owner != l.name && e.PreviousOwner != l.name })
	changes := r.table.GrantChanges(lease, slices.Values([][]api.Event{events}))
	if changes == nil {
		return
	}
	changed := func(g api.Grant) bool {
		same := func(other api.Grant) bool { return other.EntityID == g.EntityID }
		return slices.Contains(changes.Lost, g.EntityID) || slices.ContainsFunc(slices.Concat(changes.Owned, changes.Releasing), same)
	}
	amend := func(list, news []api.Grant) string {
		list = append(slices.DeleteFunc(list, changed), news...)
		slices.SortFunc(list, func(a, b api.Grant) int { return compareIDs(a.EntityID, b.EntityID) })
		return formatGrants(list)
	}
	kept, leaving := m.before.Grants(lease)
	if got, want := amend(kept, changes.Owned)+amend(leaving, changes.Releasing), listGrants(r.table, lease); got != want {
		r.t.Fatalf("after %v, the changes %+v give %s the lists %s, not %s", m.cmd, changes, lease, got, want)
	}
}

func listGrants(table *Table, lease string) string {
	kept, leaving := table.Grants(lease)
	return formatGrants(kept) + formatGrants(leaving)
}
