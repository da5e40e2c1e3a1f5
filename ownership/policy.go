package ownership

import (
	"cmp"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/names"
	"github.com/tenure/tenure/internal/pb"
)

// Policy returns the policy of a type: the one that was set, or else the strategy first with no delay.
func (t *Table) Policy(typ string) api.Policy {
	if p, ok := t.policies.Get(typ); ok {
		return p
	}
	return api.Policy{Type: typ, Strategy: api.StrategyFirst}
}

// Policies returns the policies that have been set, in the order of their types. It is never nil.
func (t *Table) Policies() []api.Policy { return t.policies.Values() }

func parsePolicy(cmd *pb.SetPolicy) (api.Policy, error) {
	p := api.Policy{
		Type:           cmd.GetType(),
		Strategy:       cmp.Or(api.Strategy(cmd.GetStrategy()), api.StrategyFirst),
		Delay:          api.Duration(cmd.GetDelay()),
		RebalanceAfter: api.Duration(cmd.GetRebalanceAfter()),
	}
	if p.RebalanceAfter < 0 || time.Duration(p.RebalanceAfter) > maxRebalanceAfter {
		return p, api.ErrInvalid.Errorf("rebalance_after is %v; choose up to %.0fh, or 0s for never", p.RebalanceAfter, maxRebalanceAfter.Hours())
	}
	if p.Delay < 0 || time.Duration(p.Delay) > maxDelay {
		return p, api.ErrInvalid.Errorf("the delay %v is out of range; choose one from 0s to %.0fm", p.Delay, maxDelay.Minutes())
	}
	return p, names.CheckType(p.Type)
}

// setPolicy governs the elections to come. It moves no owner, and leaves the delays that have begun as they are.
func (s *step) setPolicy(cmd *pb.SetPolicy) error {
	p, err := parsePolicy(cmd)
	// The last check differs between replicas, so it must not hide one that does not.
	if err := cmp.Or(err, s.checkShared(p.Strategy), s.checkLocal(p)); err != nil {
		return err
	}
	if previous, _ := s.policies.Set(p.Type, p); previous != p {
		s.markChanged()
		s.autoRebalances.Delete(p.Type)
		s.scheduleRebalance(p.Type)
	}
	return nil
}

// A delay names the new entities whose first owners are chosen at one time.
type delay struct {
	until int64  // in Unix nanoseconds
	since uint64 // the revision of the first of them
}

// delayGrain is what the end of a delay is rounded up to, so that a burst of
// new entities shares a few timers and a few log entries.
const delayGrain = 20 * time.Millisecond

func (a delay) compare(b delay) int {
	return cmp.Or(cmp.Compare(a.until, b.until), cmp.Compare(a.since, b.since))
}

// selectionDelay returns the delay for a new entity of the type, which is zero if it has none.
func (s *step) selectionDelay(typ string) delay {
	return s.delayOf(time.Duration(s.Policy(typ).Delay))
}

// delayOf returns the delay that ends after the wait. Its timer is named by its revision, so one step may begin only one.
func (s *step) delayOf(wait time.Duration) delay {
	if wait == 0 {
		return delay{}
	}
	until := s.at.Time.Add(wait + delayGrain - 1).Truncate(delayGrain).UnixNano()
	if other, ok := s.delays.seek(delay{until: until}, ""); ok && other.key.until == until {
		return other.key
	}
	return delay{until, s.at.Revision}
}

// allMembersRegistered reports whether some member is alive, and all that are have registered for the entity.
func (t *Table) allMembersRegistered(e *entity) bool {
	some := false
	for name := range t.members.Scan {
		if t.eligible(name) == nil {
			continue
		}
		if e.place(name) < 0 {
			return false
		}
		some = true
	}
	return some
}

func (s *step) endDelay(cmd *pb.EndDelay) {
	for _, id := range s.delays.list(delay{cmd.GetUntil(), cmd.GetSince()}) {
		e := s.entity(id)
		s.elect(e, cmp.Or(e.reason, api.ReasonRegistered))
	}
}
