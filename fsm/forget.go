package fsm

import (
	"slices"

	"github.com/tenure/tenure/internal/pb"
)

// forget deletes a key, or those under a prefix, and erases their values from the
// history. The change log cannot lose single changes, so it is trimmed past the last one of theirs.
func (s *state) forget(cmd *pb.Forget) (deleted uint64) {
	keys := Scope{Key: cmd.Key, Prefix: cmd.Prefix}.span()
	for n := s.log.revisions.len - 1; n >= 0 && s.log.revisions.at(n).number > s.log.erased; n-- {
		if r := s.log.revisions.at(n); slices.ContainsFunc(r.changes, func(c change) bool { return keys.holds(c.key()) }) {
			s.log.erased = r.number
		}
	}

	doomed := slices.Collect(s.between(keys.from, keys.to))
	for i, v := range doomed {
		blank := *v
		blank.value, doomed[i] = nil, &blank
		s.keyBytes -= int64(len(v.value))
	}
	before := s.revision
	s.deleteAll(doomed)
	s.revision = max(s.revision, before+1)

	var erased []*entry
	s.history.in(keys, func(e *entry) { erased = append(erased, e) })
	for _, e := range erased {
		if s.removeEntry(e); e.version != nil {
			s.history.gaps.add(e.version, e.end)
		}
	}
	for _, e := range erased {
		if e.end.revision > before { // The history still says who deleted the key.
			s.addEntry(&entry{key: e.key, end: e.end, by: e.by, index: e.index, deleted: true})
		}
	}
	return uint64(len(doomed))
}
