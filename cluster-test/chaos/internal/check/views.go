package check

import (
	"fmt"
	"strings"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/chaos/internal/history"
)

// clockSlack allows for the wall clock, on which a view's age rests, being adjusted.
const clockSlack = 100 * time.Millisecond

// wholeViews holds if each view of a mirror is the store at that view's revision,
// is no older than the view before, and is as fresh as the mirror said.
func wholeViews(h *history.History) (views int, _ error) {
	log, answers := changeLog(h.End.Changes), newAnswers(h.Ops)
	for _, m := range h.Mirrors {
		var (
			s      = newState()
			digest history.Digest
			at     uint64
		)
		for _, view := range m.Views {
			if view.Revision < at || view.Revision > h.End.Revision {
				return 0, fmt.Errorf("the mirror %s goes from revision %d to %d, and the cluster reached %d", m.Name, at, view.Revision, h.End.Revision)
			}
			for _, e := range log.between(at, view.Revision) {
				digest -= s.shown(m, e)
				s.apply(e)
				digest += s.shown(m, e)
			}
			if at = view.Revision; view.Digest != digest {
				return 0, fmt.Errorf("what the mirror %s shows at revision %d is not the store at that revision", m.Name, at)
			}
			if op := answers.newestBefore(view.Fresh - clockSlack); op.Revision > at {
				return 0, fmt.Errorf("the mirror %s takes revision %d for the newest at %v, after %v", m.Name, at, view.Fresh, op)
			}
			if digest != 0 {
				views++
			}
		}
	}
	return views, nil
}

// shown returns the digest of what a mirror shows of the key or entity that an event is about.
func (s *state) shown(m history.Mirror, e api.Event) history.Digest {
	if item, exists := s.items[e.Key]; exists && strings.HasPrefix(e.Key, m.Prefix) {
		return history.ItemDigest(item)
	}
	if n := s.entities[e.Entity()]; n.owner != "" && m.Ownership {
		return history.OwnerDigest(api.Grant{EntityID: e.Entity(), FencingToken: n.token}, n.owner, n.releasing)
	}
	return 0
}
