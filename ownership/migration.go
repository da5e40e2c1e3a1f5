package ownership

import (
	"cmp"
	"iter"
	"maps"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

// A migration is a drain or a rebalance. It moves entities in waves: one step
// begins a bounded number of handovers, and the next is due when all have ended.
//
// It keeps no list of moves. Each wave is planned from the table as it is then,
// going on with a pass over the entities from where the last wave left off.
type migration struct {
	subject  string // the name that is drained, or the type that is rebalanced
	maxMoves int
	moved    int    // the handovers that it has begun
	began    uint64 // the revision at which a rebalance began; 0 in format 1
	running  bool
	wave     uint64 // the revision of its last step
	cursors  cursors
	again    bool // what this pass has left behind may have become movable
}

// cursors holds, by name, the first of its entities that a pass has not looked at.
type cursors map[string]api.EntityID

// A pass yields each entity that it looks at, with the candidate that it should
// move to or nil, and advances its cursors. The table must not change meanwhile.
type pass = iter.Seq2[*entity, *candidate]

func parseMaxMoves(n int64) (int, error) {
	if n < 0 || n > maxMaxMoves {
		return 0, api.ErrInvalid.Errorf("max_moves is %d; choose from 1 to %d", n, maxMaxMoves)
	}
	return cmp.Or(int(n), defaultMaxMoves), nil
}

func (t *Table) waveIsDue(c migration) bool { return c.running && t.waveHasEnded(c) }

func (t *Table) waveHasEnded(c migration) bool {
	h, ok := t.handovers.seek(handover{since: c.wave}, "")
	return !ok || h.key.since != c.wave
}

// moving counts the handovers of a rebalance's last wave that have not ended.
func (t *Table) moving(c migration) (n int) {
	t.handovers.tree.Ascend(indexBucket[handover, struct{}]{bucketKey: bucketKey[handover]{key: handover{since: c.wave}}}, func(b indexBucket[handover, struct{}]) bool {
		if b.key.since == c.wave && b.typ == c.subject {
			n += b.byID.Len()
		}
		return b.key.since == c.wave
	})
	return n
}

func (t *Table) resumes(cmd *pb.Resume, c migration) bool {
	return c.wave == cmd.GetSince() && t.waveIsDue(c)
}

// advance begins the migration's next wave. It stops running at the end of a pass, if that leaves nothing under way.
func (s *step) advance(c migration, reason api.Reason, plan func(cursors) pass) migration {
	type move struct {
		e  *entity
		to string
	}
	var moves []move
	at, looked, finished := cursors{}, 0, true
	maps.Copy(at, c.cursors)
	for e, to := range plan(at) {
		if to != nil {
			moves = append(moves, move{e, to.Name})
		}
		if looked++; len(moves) == c.maxMoves || looked == s.stepLimits.timer {
			finished = false
			break
		}
	}
	for _, m := range moves {
		s.beginHandover(m.e, reason, m.to)
	}
	s.markChanged()

	c.wave, c.cursors, c.running = s.at.Revision, at, true
	c.moved += len(moves)
	c.again = c.again || len(moves) > 0
	if finished {
		c.running, c.again, c.cursors = c.again, false, nil
	}
	return c
}

// These bound the lists in a reply.
const (
	maxPlanMoves = 100_000
	maxStuck     = 1000
)

func addMove(p *api.Plan, e *entity, to *candidate) {
	if p.MoveCount++; len(p.Moves) < maxPlanMoves {
		p.Moves = append(p.Moves, api.Move{EntityID: e.id, From: e.owner(), To: to.Name})
	}
}

func addStuck(s *api.Stranded, e *entity) {
	if s.StuckCount++; len(s.Stuck) < maxStuck {
		s.Stuck = append(s.Stuck, e.id)
	}
}
