package fsm

import (
	"time"

	"github.com/tenure/tenure/internal/pb"
)

// Replicas evict by these, so they are part of the format.
const (
	defaultHistoryBytes = 64 << 20

	// What an undo is likely to need is held on top of the budget for holdFor: a version that is deleted,
	// that had stood for settledAfter, or that is replaced in bulk. All that is held may take up as much as the quota.
	holdFor      = 24 * time.Hour
	settledAfter = time.Hour
	bulkChanges  = 1000
	bulkBytes    = 512 << 10
	// maxReleases bounds the holds that run out in one entry of the log, since all writes wait for it.
	maxReleases = 2000

	// A key's last quietVersions give way, for quietFor, only after the rest of its folder.
	quietVersions = 10
	quietFor      = 7 * 24 * time.Hour
)

// eviction ranks the history's entries. Only Apply needs it, and it follows from the entries alone.
type eviction struct {
	// lasting and leased share the budget. They are apart so that locks, each with a key of its own, displace no config.
	lasting, leased, held *pool
}

func newEviction() eviction {
	return eviction{lasting: newPool(false), leased: newPool(false), held: newPool(true)}
}

func (ev eviction) poolOf(e *entry) *pool {
	switch {
	case e.held:
		return ev.held
	case e.version != nil && e.version.lease != "":
		return ev.leased
	}
	return ev.lasting
}

func (ev eviction) budgetedBytes() int64 { return ev.lasting.bytes + ev.leased.bytes }

// isBulk says whether a revision replaces many keys, or several that are large.
func (r *revision) isBulk() bool {
	var bytes int64
	for _, c := range r.changes {
		bytes += c.before.size()
	}
	return len(r.changes) >= bulkChanges || len(r.changes) > 1 && bytes >= bulkBytes
}

func (s *state) addEntry(e *entry) {
	s.history.entries.Set(e)
	s.eviction.poolOf(e).add(e)
}

// removeEntry takes an entry that is the oldest of its key in its pool.
func (s *state) removeEntry(e *entry) {
	s.history.entries.Delete(e)
	s.eviction.poolOf(e).removeOldest(e.key)
}

// trimHistory brings the history within its bounds. It runs between entries of
// the log, so no command loses what it is still using.
func (s *state) trimHistory() {
	if s.format == 1 {
		s.history.floor = s.logFloor()
		return
	}
	held := s.eviction.held
	for range maxReleases {
		oldest := held.oldest()
		if oldest == nil || s.now-oldest.end.time < int64(holdFor) {
			break
		}
		s.release(oldest)
	}
	for held.bytes > s.settings.QuotaBytes {
		s.release(held.victim(s.now))
	}
	for s.eviction.budgetedBytes() > s.settings.HistoryBytes {
		larger := s.eviction.lasting
		if s.eviction.leased.bytes > larger.bytes {
			larger = s.eviction.leased
		}
		s.evict(larger.victim(s.now))
	}
}

// release makes a held entry count against the budget.
func (s *state) release(e *entry) {
	s.eviction.held.removeOldest(e.key)
	released := *e
	released.held = false
	s.addEntry(&released)
}

func (s *state) evict(e *entry) {
	s.removeEntry(e)
	if e.version != nil && !s.showsLoss(e) {
		s.history.gaps.add(e.version, e.end)
	}
}

// showsLoss says whether a later version of an entry's key was created no later than it.
func (c *contents) showsLoss(e *entry) bool {
	if e.deleted {
		return false
	}
	if e.version.created != 0 {
		return true
	}
	// Only a successor that was written in format 2 knows of it.
	next := c.get(e.key)
	if later := c.history.firstAfter(e.key, e.end.revision); later != nil && later.key == e.key {
		next = later.version
	}
	return next != nil && next.createRevision() <= e.version.revision
}

// logFloor returns the oldest revision that the change log can rebuild, and a time by which it had passed.
func (c *contents) logFloor() moment {
	if c.log.revisions.len == 0 {
		return moment{c.log.floor, c.now}
	}
	return moment{c.log.floor, c.log.revisions.at(0).time}
}

// unrecord undoes record, for a revision that leaves the change log in format 1.
func (s *state) unrecord(r *revision) {
	for i, c := range r.changes {
		if c.before != nil {
			s.removeEntry(s.history.endedBy(r, i))
		}
	}
}

// budgetHistory parts the history from the change log, with a budget that all of it fits in.
func (s *state) budgetHistory() {
	const mebibyte = 1 << 20
	inherited := s.eviction.budgetedBytes() + s.eviction.held.bytes
	settings := s.settings.API()
	settings.HistoryBytes = max(defaultHistoryBytes, settings.ChangeLogBytes, (inherited+mebibyte-1)/mebibyte*mebibyte)
	s.settings, s.history.floor = pb.NewSettings(settings), s.logFloor()
}
