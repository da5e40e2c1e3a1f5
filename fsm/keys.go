package fsm

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

// version is a key as one revision wrote it. It is never changed once a view can see it.
type version struct {
	key      string
	value    []byte
	revision uint64
	time     int64
	lease    string
	by       *attribution
	// created and count are the key's create revision and its number of writes, or 0 in format 1.
	created, count uint64
	spelling       pb.Spelling
	index          int32 // of its change in the revision
}

func (v *version) info() api.KeyInfo {
	return api.KeyInfo{CreateRevision: v.created, Version: v.count, Spelling: v.spelling.API()}
}

func (v *version) createRevision() uint64 { return cmp.Or(v.created, v.revision) }

func (v *version) writes() uint64 { return max(v.count, 1) }

func (v *version) item() api.Item {
	return api.Item{Key: v.key, Value: v.value, Revision: v.revision, KeyInfo: v.info(), Leased: v.lease != ""}
}

// change is one step in a key's life. A side is nil where the key is absent.
type change struct{ before, after *version }

func (c change) key() string {
	if c.after != nil {
		return c.after.key
	}
	return c.before.key
}

// get returns nil for a key that is absent.
func (c *contents) get(key string) *version {
	v, _ := c.keys.Get(key)
	return v
}

// scan yields the keys under a prefix that sort after the given one.
func (c *contents) scan(prefix, after string) iter.Seq[*version] {
	return func(yield func(*version) bool) {
		c.keys.Ascend(max(prefix, after), func(key string, v *version) bool {
			return key == after || strings.HasPrefix(key, prefix) && yield(v)
		})
	}
}

// between yields the keys from one up to, and without, another.
func (c *contents) between(from, to string) iter.Seq[*version] {
	return func(yield func(*version) bool) {
		c.keys.Ascend(from, func(key string, v *version) bool { return key < to && yield(v) })
	}
}

// next returns what the next revision would write over current, which may be nil.
// Of wanted it takes the key, the value, the lease and, for a new key, the spelling.
func (c *contents) next(current *version, wanted version) *version {
	v := &version{key: wanted.key, value: wanted.value, lease: wanted.lease, revision: c.revision + 1, time: c.now}
	switch {
	case c.format == 1:
	case current == nil:
		v.created, v.count, v.spelling = v.revision, 1, wanted.spelling
	default:
		v.key = current.key // The versions of a key share its bytes.
		v.created, v.count, v.spelling = current.createRevision(), current.writes()+1, current.spelling
	}
	return v
}

// commit makes the changes the next revision. No changes take none.
func (s *state) commit(changes []change) {
	if len(changes) == 0 {
		return
	}
	s.revision++
	for i, c := range changes {
		if c.before != nil && c.before.lease != "" {
			s.leased.Delete(leasedKey(c.before.lease, c.before.key))
		}
		s.keyBytes -= c.before.size()
		if c.after == nil {
			s.keys.Delete(c.before.key)
		} else {
			c.after.by, c.after.index = s.by, int32(i)
			s.store(c.after)
		}
	}
	for _, c := range changes {
		if c.before != nil {
			s.dropUnusedLease(c.before.lease)
		}
	}
	r := revision{number: s.revision, time: s.now, by: s.by, changes: changes}
	s.log.append(&r)
	s.record(&r)
}

func (s *state) store(v *version) {
	s.keys.Set(v.key, v)
	s.keyBytes += v.size()
	if v.lease != "" {
		s.leased.Set(leasedKey(v.lease, v.key), struct{}{})
	}
}

func (s *state) deletePrefix(prefix string) (deleted uint64) {
	doomed := slices.Collect(s.scan(prefix, ""))
	s.deleteAll(doomed)
	return uint64(len(doomed))
}

// leasedKey places a key in the index of keys by lease.
func leasedKey(lease, key string) string { return lease + "\x00" + key }

// tiedTo yields the keys of a lease, in order.
func (c *contents) tiedTo(lease string) iter.Seq[*version] {
	return func(yield func(*version) bool) {
		prefix := leasedKey(lease, "")
		c.leased.Ascend(prefix, func(entry string, _ struct{}) bool {
			key, ok := strings.CutPrefix(entry, prefix)
			return ok && yield(c.get(key))
		})
	}
}

func (s *state) deleteLeased(lease string) { s.deleteAll(slices.Collect(s.tiedTo(lease))) }

// deleteAll takes as many revisions as the keys need.
func (s *state) deleteAll(doomed []*version) {
	for chunk := range slices.Chunk(doomed, api.MaxRevisionEvents) {
		changes := make([]change, len(chunk))
		for i, v := range chunk {
			changes[i].before = v
		}
		s.commit(changes)
	}
}

// leaseRuns says whether keys can be tied to the lease.
func (c *contents) leaseRuns(id string) bool {
	if c.keyLeases.named(id) != nil {
		return true
	}
	lease, ok := c.table.Lease(id)
	return ok && !lease.Lapsed
}
