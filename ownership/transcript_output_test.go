package ownership

import (
	"fmt"
	"strings"

	"github.com/tenure/tenure/api"
)

// show answers the lines that only read.
func (s *scriptedLeader) show(l line) bool {
	switch l.verb {
	case "entities":
		for e := range s.table.Entities(Filter{Type: l.flags["type"]}) {
			s.printf("%s", formatEntity(e))
		}
	case "members":
		for _, m := range s.table.Members() {
			s.printf("%s %s id=%s voter=%v reachable=%v lease-running=%v", m.Name, m.Status, m.ID, m.Voter, m.Reachable, m.LeaseRunning)
		}
	case "workers":
		for w := range s.table.Workers("") {
			s.printf("%s %s ttl=%v remove-after=%v owned=%d", w.Name, w.Status, w.TTL, w.RemoveAfter, w.Owned)
		}
	case "policies":
		var set []string
		for _, p := range s.table.Policies() {
			set = append(set, formatPolicy(p))
		}
		s.printf("set: %v\nin force: %v", set, formatPolicy(s.table.Policy(l.words[0])))
	case "lease":
		if lease, ok := s.table.Lease(l.words[0]); ok {
			s.printf("renewable: lapsed=%v changed=%d", lease.Lapsed, lease.Changed)
		} else {
			s.printf("not renewable")
		}
		kept, leaving := s.table.Grants(l.words[0])
		s.printf("owned=%s releasing=%s", formatGrants(kept), formatGrants(leaving))
	case "timers":
		for t := range s.table.Timers() {
			switch {
			case t.Command.GetLapseLease().GetLease() != "":
				s.printf("%s %v after the last renewal of %s", t.Key, t.After, t.Command.GetLapseLease().GetLease())
			case t.At.IsZero():
				s.printf("%s after %v", t.Key, t.After)
			default:
				s.printf("%s at %v", t.Key, t.At.Sub(epoch))
			}
		}
	case "restate":
		for e := range s.table.Events() {
			s.printf("%s", formatEvent(e))
		}
	default:
		return s.showPlacement(l)
	}
	return true
}

func formatPolicy(p api.Policy) string { return fmt.Sprintf("{%s %s %v}", p.Type, p.Strategy, p.Delay) }

func formatEvent(e api.Event) string {
	switch e.Type {
	case api.EventEntityDeclared, api.EventEntityDeleted, api.EventDrainStarted, api.EventDrainEnded:
		return fmt.Sprintf("%s: %s", e.RecordKey(), e.Type)
	case api.EventPoolJoined:
		return fmt.Sprintf("pool %s: +%s weight=%d capacity=%d", e.EntityType, e.Candidate, e.Weight, e.Capacity)
	case api.EventPoolLeft:
		return fmt.Sprintf("pool %s: -%s", e.EntityType, e.Candidate)
	case api.EventMemberChanged:
		return fmt.Sprintf("member %s %s%s", e.Name, e.Status, map[bool]string{false: ", no vote"}[e.Voter])
	case api.EventWorkerChanged:
		return fmt.Sprintf("worker %s %s", e.Name, e.Status)
	case api.EventCandidateAdded:
		return fmt.Sprintf("%v: +%s", e.Entity(), e.Candidate)
	case api.EventCandidateRemoved:
		return fmt.Sprintf("%v: -%s", e.Entity(), e.Candidate)
	case api.EventOwnerReleasing:
		return strings.TrimSuffix(fmt.Sprintf("%v: %s releasing token=%d (%s) for %s", e.Entity(), e.Owner, e.FencingToken, e.Reason, e.Candidate), " for ")
	}
	return fmt.Sprintf("%v: %s -> %s token=%d (%s)", e.Entity(), orNobody(e.PreviousOwner), orNobody(e.Owner), e.FencingToken, e.Reason)
}

func orNobody(name string) string {
	if name == "" {
		return "nobody"
	}
	return name
}

func formatEntity(e api.Entity) string {
	var queue []string
	for _, c := range e.Candidates {
		queue = append(queue, strings.TrimSuffix(fmt.Sprintf("%s(%s)", c.Name, c.Status), "(alive)"))
	}
	if e.State == api.Unowned {
		return fmt.Sprintf("%v: unowned %v", e.EntityID, queue)
	}
	return fmt.Sprintf("%v: %s by %s token=%d %v", e.EntityID, e.State, e.Owner, e.FencingToken, queue)
}

func formatGrants(grants []api.Grant) string {
	if grants == nil {
		return "nil"
	}
	var out []string
	for _, g := range grants {
		out = append(out, fmt.Sprintf("%v:%d", g.EntityID, g.FencingToken))
	}
	return fmt.Sprint(out)
}
