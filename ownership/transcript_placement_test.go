package ownership

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

// place plays the lines about placement. Every table here has the strategy "last",
// and a member announces it with strategies=last.
//
//	declare TYPE ID...          pool TYPE NAME... [weight=] [capacity=] [ephemeral]    leave TYPE NAME
//	transfer ENTITY NAME        drain NAME [max-moves=]        undrain NAME
//	rebalance TYPE [max-moves=] stop-rebalance TYPE            policy TYPE [rebalance-after=]
//	decline ENTITY [lease=] [token=]
//	confirm                     every holder confirms its handovers
//	pace COMMAND TIMER          how many entities a step looks at
//
//	why ENTITY...    pools TYPE    drains    plan-drain NAME    plan-rebalance TYPE    progress TYPE
func (s *scriptedLeader) place(l line, subject string) {
	number := func(flag, fallback string) int64 {
		n, _ := strconv.ParseInt(l.flag(flag, fallback), 10, 64)
		return n
	}
	switch l.verb {
	case "declare":
		s.propose(wrap(&pb.Declare{Type: subject, Ids: l.words[1:]}))
	case "pool":
		for _, name := range l.words[1:] {
			poolEntry := &pb.PoolEntry{Type: subject, Name: name, Weight: number("weight", "1"), Capacity: number("capacity", "0")}
			if _, poolEntry.Ephemeral = l.flags["ephemeral"]; poolEntry.Ephemeral {
				poolEntry.Lease = s.newest(name)
			}
			s.propose(wrap(poolEntry))
		}
	case "leave":
		s.propose(leavePool(subject, l.words[1], ""))
	case "transfer":
		s.propose(wrap(&pb.Transfer{Type: entityID(subject).Type, Id: entityID(subject).ID, To: l.words[1]}))
	case "drain":
		s.propose(drain(subject, number("max-moves", "0")))
	case "undrain":
		s.propose(undrain(subject))
	case "rebalance":
		s.propose(rebalance(subject, number("max-moves", "0")))
	case "stop-rebalance":
		s.propose(stopRebalance(subject))
	case "decline":
		e := s.table.entity(entityID(subject))
		s.propose(decline(subject, l.flag("lease", e.holder.lease), l.number(l.flag("token", fmt.Sprint(e.token)))))
	case "confirm":
		for _, e := range slices.Collect(s.table.allEntities) {
			if e.phase() == releasing {
				s.propose(wrap(&pb.Release{Entity: pb.NewEntityRef(e.id), Lease: e.holder.lease, Token: e.token}))
			}
		}
	case "pace":
		s.table.stepLimits = stepLimits{int(l.number(subject)), int(l.number(l.words[1]))}
	default:
		s.t.Fatalf("no such verb: %s", l.verb)
	}
}

func (s *scriptedLeader) showPlacement(l line) bool {
	switch l.verb {
	case "why":
		for _, entity := range l.words {
			e, _ := s.table.Explain(entityID(entity))
			s.printf("%s\n  %s", formatEntity(e), e.Why)
		}
	case "pools":
		p, _ := s.table.Pool(l.words[0]) // An unknown type shows as an empty pool.
		s.printf("entities=%d unowned=%d", p.Entities, p.Unowned)
		for _, c := range p.Candidates {
			s.printf("%s %s weight=%d capacity=%d owned=%d drained=%v", c.Name, c.Status, c.Weight, c.Capacity, c.Owned, c.Drained)
		}
	case "drains":
		for _, d := range s.table.Drains() {
			s.printf("%s %s moved=%d remaining=%d stuck=%v", d.Name, d.State, d.Moved, d.Remaining, d.Stuck)
		}
	case "plan-drain":
		s.showPlan(s.table.PlanDrain(l.words[0], api.DrainRequest{}))
	case "plan-rebalance":
		s.showPlan(s.table.PlanRebalance(api.RebalanceRequest{Type: l.words[0]}))
	case "progress":
		r, _ := s.table.Rebalance(l.words[0])
		s.printf("running=%v moved=%d moving=%d", r.Running, r.Moved, r.Moving)
	default:
		return false
	}
	return true
}

func (s *scriptedLeader) showPlan(plan api.Plan, err error) {
	if err != nil {
		s.printf("%v", err)
	}
	for _, m := range plan.Moves {
		s.printf("%v: %s -> %s", m.EntityID, m.From, m.To)
	}
	for _, id := range plan.Stuck {
		s.printf("%v: stuck", id)
	}
}
