package ownership

import (
	"iter"
	"slices"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

// These decide what Apply does, so replicas must agree on them.
const (
	// declinePause is the least time before an entity is offered again to a name that declined it.
	declinePause = 10 * time.Second
	// maxDeclines is how many names an entity tries before it pauses.
	maxDeclines = 64
)

// declines holds who has passed an entity on. Elections skip them until nobody
// else can take it, so that every candidate gets a turn. The entity then waits out
// the pause with no owner, and the list is dropped: only a held entity has one.
type declines struct {
	names []string
	// revision and time, in Unix nanoseconds, are those of the latest.
	revision uint64
	time     int64
}

func (t *Table) declinesOf(e *entity) declines {
	d, _ := t.declines.get(none{}, e.id)
	return d
}

// without yields the candidates that have not declined.
func (d declines) without(candidates iter.Seq[*candidate]) iter.Seq[*candidate] {
	if d.names == nil {
		return candidates
	}
	return func(yield func(*candidate) bool) {
		if len(d.names) >= maxDeclines {
			return
		}
		for c := range candidates {
			if !slices.Contains(d.names, c.Name) && !yield(c) {
				return
			}
		}
	}
}

// paused reports whether the entity is waiting out the pause. A new one that is gathering has no reason yet.
func (e *entity) paused() bool { return e.phase() == gathering && e.reason != "" }

func (s *step) decline(cmd *pb.Release) error {
	e, err := s.heldEntity(cmd)
	if err == nil {
		s.passOn(e, api.ReasonDeclined)
	}
	return err
}

// passOn begins a handover to anybody but the owner, unless the entity is leaving it anyway.
func (s *step) passOn(e *entity, reason api.Reason) {
	if !s.keeps(e.holder.lease, e) {
		return
	}
	names := s.declinesOf(e).names
	if !slices.Contains(names, e.owner()) && len(names) < maxDeclines {
		names = slices.Concat(names, []string{e.owner()})
	}
	s.declines.set(none{}, e.id, declines{names, s.at.Revision, s.at.Time.UnixNano()})
	s.beginHandover(e, reason, "")
}

// chooseNext returns the entity's next holder and what chose it, or else the pause, if any, that it must wait out.
func (s *step) chooseNext(e *entity) (holder *incarnation, chosenBy api.Strategy, pause delay) {
	candidates := s.candidateSets.of(e.id.Type)
	holder, chosenBy = candidates.winner(e)
	d := s.declinesOf(e)
	if holder != nil || d.names == nil {
		return holder, chosenBy, delay{}
	}
	s.declines.delete(none{}, e.id)
	if s.at.Time.Sub(time.Unix(0, d.time)) < declinePause {
		return nil, "", s.delayOf(declinePause)
	}
	holder, chosenBy = candidates.winner(e)
	return holder, chosenBy, delay{}
}
