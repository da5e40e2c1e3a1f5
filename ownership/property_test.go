package ownership

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

var (
	someNames    = []string{"a", "b", "c", "d"}
	someTypes    = []string{"s", "t"}
	someEntities = []string{"s/1", "s/2", "s/3", "t/1", "t/2"}
)

// TestPromisesHoldUnderAnyCommands plays random commands, among them stale
// leases, stale tokens and late timers, before the invariant checker. A twin of the table
// goes through snapshots at random points, and must answer alike.
func TestPromisesHoldUnderAnyCommands(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := &commandGenerator{t: t, invariantChecker: newInvariantChecker(t), opened: map[string]int{}}
		p.table.stepLimits = pick(t, stepLimits{command: 1, timer: 1}, stepLimits{command: 0, timer: 2}, standardLimits)
		p.pooling = pick(t, 0, 1, 2)
		p.format = pick[uint32](t, 2, 2, 1)
		twin := p.table.Clone()
		for range rapid.IntRange(20, 90).Draw(t, "steps") {
			p.now = p.now.Add(pick(t, 0, time.Millisecond, time.Second, time.Second, declinePause))
			if rapid.IntRange(0, 9).Draw(t, "snapshot") == 9 {
				twin = reload(t, twin)
			}
			cmd := p.next()
			t.Log(cmd)
			twinOut, twinErr := twin.Apply(cmd, p.stamp())
			out, err := p.apply(cmd)
			if !reflect.DeepEqual(out, twinOut) || !reflect.DeepEqual(err, twinErr) {
				t.Fatalf("the table gave %v, %v; its twin gave %v, %v", out, err, twinOut, twinErr)
			}
			p.checkQueries()
		}
		if dump(reload(t, twin)) != dump(p.table) {
			t.Fatalf("the table is\n%s\nits twin is\n%s", dump(p.table), dump(twin))
		}
		p.checkRebalance(pick(t, someTypes...))
	})
}

func pick[T any](t *rapid.T, from ...T) T { return rapid.SampledFrom(from).Draw(t, "pick") }

// commandGenerator makes up commands, most of which make sense.
type commandGenerator struct {
	*invariantChecker
	t       *rapid.T
	opened  map[string]int // how many leases each name has been given
	pooling int            // how many of four commands are about placement
}

// checkRebalance checks, on a clone, that a rebalance ends, and leaves nothing for a second.
func (p *commandGenerator) checkRebalance(typ string) {
	d := &driver{t: p.t, Table: p.table.Clone(), revision: p.revision}
	d.settle()
	if _, err := d.apply(rebalance(typ, pick[int64](p.t, 1, 0))); err != nil {
		return
	}
	d.settle()
	if plan, _ := d.PlanRebalance(api.RebalanceRequest{Type: typ}); plan.MoveCount > 0 {
		p.t.Fatalf("a second rebalance would make %v", plan.Moves)
	}
}

func (p *commandGenerator) place(name, lease string, id api.EntityID) command {
	t := p.t
	switch pick(t, "join", "declare", "rebalance", "transfer", "drain", "join", "undrain", "leave", "stop") {
	case "declare":
		return wrap(&pb.Declare{Type: id.Type, Ids: pick(t, []string{"1", "2", "3", "4"}, []string{id.ID})})
	case "rebalance":
		return rebalance(id.Type, pick[int64](t, 1, 2, 0))
	case "stop":
		return stopRebalance(id.Type)
	case "transfer":
		return wrap(&pb.Transfer{Type: id.Type, Id: id.ID, To: pick(t, someNames...)})
	case "drain":
		return drain(name, pick[int64](t, 1, 0))
	case "undrain":
		return undrain(name)
	case "leave":
		return leavePool(id.Type, name, lease)
	}
	return wrap(&pb.PoolEntry{
		Type: id.Type, Name: name, Lease: lease, Ephemeral: lease != "" && pick(t, true, false),
		Weight: pick[int64](t, 1, 1, 3), Capacity: pick[int64](t, 0, 1, 2),
	})
}

func (p *commandGenerator) next() command {
	t := p.t
	name, entity := pick(t, someNames...), pick(t, someEntities...)
	id := entityID(entity)
	e := p.table.entity(id)
	if e.holder != nil && pick(t, false, true) {
		name = e.owner()
	}
	lease := leaseID(name, p.opened[name]-pick(t, 0, 0, 0, 0, 1))
	maybeLease := pick(t, "", lease)
	m, _ := p.table.members.Get(name)
	_, known := p.table.lookup(name)

	kind := pick(t, "register", "timer", "withdraw", "register", "open", "release", "observe", "register",
		"revive", "timer", "stop", "policy", "remove", "delete", "register")
	if rapid.IntRange(0, 3).Draw(t, "placement") < p.pooling {
		kind = "place"
	}
	if !known && pick(t, true, true, false) {
		kind = "open"
	}
	if l, _ := p.table.Lease(lease); l.Lapsed && pick(t, true, false) {
		kind = "revive"
	}
	if e.phase() == releasing {
		kind = pick(t, kind, kind, "withdraw", "release")
	}
	if e.phase() == owned && p.format >= 2 && pick(t, false, false, false, true) {
		return decline(entity, e.holder.lease, e.token)
	}
	switch kind {
	case "place":
		return p.place(name, maybeLease, id)
	case "open":
		return p.open(name, m)
	case "observe":
		return wrap(&pb.ObserveMember{Id: m.id, Reachable: !m.reachable, Voter: pick(t, true, false)})
	case "remove":
		if m.id != "" {
			return wrap(&pb.RemoveMember{Name: name, Id: pick(t, "", m.id)})
		}
		return wrap(&pb.RemoveWorker{Name: name, Lease: maybeLease})
	case "stop":
		return stop(name, lease)
	case "revive":
		return revive(name, lease)
	case "withdraw":
		return withdraw(entity, name, maybeLease)
	case "delete":
		return deleteEntity(entity)
	case "policy":
		return wrap(&pb.SetPolicy{
			Type: pick(t, someTypes...), Strategy: pick(t, "least-loaded", "first", "last"),
			Delay: int64(pick(t, 0, time.Second)), RebalanceAfter: int64(pick(t, 0, time.Minute)),
		})
	case "release":
		if e.holder != nil {
			lease = pick(t, e.holder.lease, e.holder.lease, lease)
		}
		return wrap(&pb.Release{Entity: ref(entity), Lease: lease, Token: pick(t, e.token, e.token, 1)})
	case "timer":
		late := pick(t, false, false, true)
		if timers := slices.DeleteFunc(slices.Clone(p.timers), func(t seenTimer) bool { return t.gone != late }); len(timers) > 0 {
			return pick(t, timers...).Command
		}
	}
	return register(entity, name, maybeLease, maybeLease != "" && pick(t, true, false))
}

func (p *commandGenerator) open(name string, m member) command {
	t := p.t
	_, isWorker := p.table.workers.Get(name)
	lease, ttl := leaseID(name, p.opened[name]+1), int64(pick(t, time.Second, 3*time.Second))
	cmd := wrap(&pb.OpenWorker{Name: name, Lease: lease, Ttl: ttl, RemoveAfter: int64(pick(t, time.Hour, 0))})
	if asWorker := isWorker || m.id == "" && name > "b"; asWorker == pick(t, false, false, false, true) {
		id := fmt.Sprint(name, p.revision)
		if m.id != "" {
			id = pick(t, m.id, m.id, id)
		}
		cmd = wrap(&pb.JoinMember{Name: name, Id: id, Lease: lease, Ttl: ttl, Voter: true, Strategies: pick(t, []string{"last"}, []string{"last"}, nil)})
	}
	if _, err := p.table.Clone().Apply(cmd, p.stamp()); err == nil {
		p.opened[name]++
	}
	return cmd
}

// checkQueries compares the indexed queries with a scan, and a scan with what the events said.
func (p *commandGenerator) checkQueries() {
	all := slices.Collect(p.table.Entities(Filter{}))
	owns := map[string]int{}
	for _, e := range all {
		heard := p.heard.entities[e.EntityID]
		var queue []string
		for _, c := range e.Candidates {
			queue = append(queue, c.Name)
			if c.Status != p.heard.names[c.Name].Status {
				p.t.Fatalf("%+v, but the events say %+v", c, p.heard.names[c.Name])
			}
		}
		if !reflect.DeepEqual(heard, heardEntity{queue, e.Owner, e.FencingToken, e.Reason, e.State == api.Releasing, e.Successor, e.Declared}) {
			p.t.Fatalf("%+v, but the events say %+v", e, heard)
		}
		if p.table.HasToken(e.EntityID, e.FencingToken) != (e.Owner != "") || p.table.HasToken(e.EntityID, e.FencingToken+1) {
			p.t.Fatalf("HasToken disagrees with %+v", e)
		}
		if explained, _ := p.table.Explain(e.EntityID); strings.Contains(explained.Why, ", .") || strings.Contains(explained.Why, ", ,") || explained.Why == "" {
			p.t.Fatalf("%+v is not explained", explained)
		}
		if e.State == api.Owned {
			owns[e.Owner]++
		}
	}
	for w := range p.table.Workers("") {
		if w.Owned != owns[w.Name] {
			p.t.Fatalf("%+v owns %d", w, owns[w.Name])
		}
	}

	f := Filter{Type: pick(p.t, "", "s", "t"), Owner: pick(p.t, "", "a", "c"), After: entityID(pick(p.t, "", "s/1", "s/3", "t/1"))}
	f.Unowned, f.Contains = pick(p.t, false, false, true), pick(p.t, "", "", "2")
	var want []api.Entity
	for _, e := range all {
		if (f.Type == "" || f.Type == e.Type) && (f.Owner == "" || f.Owner == e.Owner) && e.String() > f.After.String() &&
			(!f.Unowned || e.State == api.Unowned) && strings.Contains(e.ID, f.Contains) {
			want = append(want, e)
		}
	}
	if got := slices.Collect(p.table.Entities(f)); !reflect.DeepEqual(got, want) {
		p.t.Fatalf("%+v gives %+v, not %+v", f, got, want)
	}
}
