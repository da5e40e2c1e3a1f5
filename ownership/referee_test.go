package ownership

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

// A referee applies commands to a table, and checks every promise after each.
type referee struct {
	t        failer
	table    *Table
	revision uint64
	now      time.Time

	heard   listener                // the fold of every event so far
	tokens  map[api.EntityID]uint64 // the largest ever granted
	asked   map[api.EntityID]uint64 // the revision of the last OWNER_RELEASING
	changed map[string]uint64       // what each lease's Changed should be
	timers  []seenTimer             // every one that ever stood, oldest first
}

func newReferee(t failer) *referee {
	return &referee{
		t: t, table: New(), now: epoch, heard: newListener(),
		tokens: map[api.EntityID]uint64{}, asked: map[api.EntityID]uint64{}, changed: map[string]uint64{},
	}
}

// A move is one command with all that the checks need to know of it.
type move struct {
	cmd    command
	timer  *seenTimer // the one that gave the command, if any
	before *Table
	Outcome
}

func (r *referee) stamp() Stamp { return Stamp{Revision: r.revision + 1, Time: r.now} }

func (r *referee) apply(cmd command) (Outcome, error) {
	m := move{cmd: cmd, before: r.table.Clone()}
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
	r.checkOneOwner(m)
	r.checkLeases(m)
	r.checkTimers(m)
	r.checkLateTimers()
	r.checkNobodyWaitsInVain()
	checkIndexes(r.t, r.table)

	public := fmt.Sprint(err, out.Revisions, r.table.Members(), slices.Collect(r.table.Workers("")),
		slices.Collect(r.table.Entities(Filter{})), slices.Collect(r.table.Events()))
	if strings.Contains(public, leaseMark) {
		r.t.Fatalf("a lease id was shown: %s", public)
	}
	return out, err
}

// checkEvents checks the numbering, the tokens, and that the events tell the whole story.
func (r *referee) checkEvents(m move) {
	for i, events := range m.Revisions {
		for j, e := range events {
			if e.Revision != r.revision+1+uint64(i) || e.Index != j || !e.Time.Equal(r.now) {
				r.t.Fatalf("event %d of revision %d is stamped wrongly: %+v", j, i, e)
			}
			if e.Type == api.EventOwnerChanged && e.Owner != "" {
				if e.FencingToken != e.Revision || e.FencingToken <= r.tokens[e.Entity()] {
					r.t.Fatalf("after the token %d came %+v", r.tokens[e.Entity()], e)
				}
				if r.heard.names[e.Owner].Status != api.Alive || !slices.Contains(r.heard.entities[e.Entity()].queue, e.Owner) {
					r.t.Fatalf("a grant to no eligible candidate: %+v", e)
				}
				r.tokens[e.Entity()] = e.FencingToken
			}
			if e.Type == api.EventOwnerReleasing {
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
func (r *referee) checkOneOwner(m move) {
	for was := range m.before.entities.Scan {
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
		_, renewable := r.table.Lease(was.holder.lease)
		if was.phase() == owned && (now.phase() == owned) != (renewable && now.place(now.owner()) >= 0) {
			r.t.Fatalf("%v: %v is not sticky, or has an owner that no longer stands", m.cmd, was.id)
		}
	}
}

func (r *referee) hasStopped(m move, e *entity) bool {
	lease := e.holder.lease
	about := func(ref *pb.EntityRef) bool { return ref.GetType() == e.id.Type && ref.GetId() == e.id.ID }
	if t := m.timer; t != nil {
		waited := t.After == e.holder.ttl
		return waited && (t.Lease == lease && r.lastRun(lease) == t.revision || t.Lease == "" && e.phase() == releasing && t.revision >= r.asked[*e.id])
	}
	withdrawal, release := m.cmd.GetWithdraw(), m.cmd.GetRelease()
	return m.cmd.GetStopLease().GetLease() == lease || m.cmd.GetRemoveWorker().GetLease() == lease ||
		withdrawal.GetLease() == lease && about(withdrawal.GetEntity()) ||
		release.GetLease() == lease && about(release.GetEntity()) && release.GetToken() == e.token
}

// lastRun returns the revision at which the lease's newest timer appeared.
func (r *referee) lastRun(lease string) (revision uint64) {
	for _, t := range r.timers {
		if t.Lease == lease {
			revision = t.revision
		}
	}
	return revision
}

// checkLeases checks that a holder can learn of every change to its grants, and is held up by no other.
func (r *referee) checkLeases(m move) {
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
		if !existed || fmt.Sprint(m.before.Grants(id)) != fmt.Sprint(r.table.Grants(id)) {
			r.changed[id] = r.revision
			if len(m.Revisions[0]) == 0 {
				r.t.Fatalf("%v changed %s in a revision with no events", m.cmd, id)
			}
		}
		if l, ok := r.table.Lease(id); ok && l.Changed != r.changed[id] {
			r.t.Fatalf("after %v, %s last changed at %d, not %d", m.cmd, id, r.changed[id], l.Changed)
		}
	}
}

// checkIndexes compares what replace maintains with a recount.
func checkIndexes(t failer, table *Table) {
	want, got := map[string]int{}, map[string]int{}
	for e := range table.entities.Scan {
		file := func(index string, key any) { want[fmt.Sprint(index, " ", key, " ", e.id)]++ }
		for _, c := range e.queue {
			file(map[bool]string{false: "lasting", true: "ephemeral"}[c.ephemeral], c.name)
			if e.holder == nil && e.since == 0 {
				file("vacancies", c.name)
			}
		}
		if e.holder == nil {
			if e.since != 0 {
				file("delays", delay{e.until, e.since})
			}
			continue
		}
		file("held", e.holder.name)
		want["grants "+e.holder.lease]++
		if e.since != 0 {
			file("handovers", handover{e.holder.name, e.since})
		} else {
			want["load "+e.holder.name+" "+e.id.Type]++
		}
	}
	tally(got, "lasting", table.lasting)
	tally(got, "ephemeral", table.ephemeral)
	tally(got, "vacancies", table.vacancies)
	tally(got, "held", table.held)
	tally(got, "handovers", table.handovers)
	tally(got, "delays", table.delays)
	for l := range table.loads.Scan {
		got["load "+l.name+" "+l.typ] = l.owned
	}
	for id, l := range table.leases.Scan {
		if l.grants != 0 || l.state == superseded {
			got["grants "+id] = l.grants
		}
	}
	if !maps.Equal(got, want) {
		t.Fatalf("the indexes hold\n%v\nbut a recount gives\n%v", got, want)
	}
}

func tally[K comparable](counts map[string]int, name string, x index[K]) {
	for e := range x.tree.Scan {
		counts[fmt.Sprint(name, " ", e.key, " ", e.id)]++
	}
}

// fingerprint is a faster dump, for comparing.
func fingerprint(table *Table) string {
	var b []byte
	for r := range table.Records() {
		var err error
		if b, err = (proto.MarshalOptions{}).MarshalAppend(b, r); err != nil {
			panic(err)
		}
	}
	return string(b)
}

func dump(table *Table) string {
	var b strings.Builder
	for r := range table.Records() {
		fmt.Fprintln(&b, r)
	}
	return b.String()
}

// reload returns the table as it comes back from a snapshot.
func reload(t failer, table *Table) *Table {
	t.Helper()
	loaded, err := Load(table.Records())
	if err != nil {
		t.Fatalf("%v\n%s", err, dump(table))
	}
	if fingerprint(loaded) != fingerprint(table) {
		t.Fatalf("saved\n%s\nloaded\n%s", dump(table), dump(loaded))
	}
	checkIndexes(t, loaded)
	return loaded
}
