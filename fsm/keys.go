package fsm

import (
	"iter"
	"slices"
	"strings"

	"github.com/tenure/tenure/api"
)

// version is a key as one revision wrote it. It is never changed once a view can see it.
type version struct {
	key      string
	value    []byte
	revision uint64
	time     int64
	lease    string
	author   string
}

func (v *version) item() api.Item {
	return api.Item{Key: v.key, Value: v.value, Revision: v.revision}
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

// next returns a key as the next revision would write it.
func (c *contents) next(key string, value []byte, lease string) *version {
	return &version{key: key, value: value, revision: c.revision + 1, time: c.now, lease: lease}
}

// commit makes the changes the next revision. No changes take none.
func (s *state) commit(changes []change) {
	if len(changes) == 0 {
		return
	}
	s.revision++
	for _, c := range changes {
		if c.before != nil && c.before.lease != "" {
			s.leased.Delete(leasedKey(c.before.lease, c.before.key))
		}
		s.keyBytes -= c.before.size()
		if c.after == nil {
			s.keys.Delete(c.before.key)
		} else {
			c.after.author = s.author
			s.store(c.after)
		}
	}
	s.log.append(&revision{number: s.revision, time: s.now, author: s.author, changes: changes})
}

func (s *state) store(v *version) {
	s.keys.Set(v.key, v)
	s.keyBytes += v.size()
	if v.lease != "" {
		s.leased.Insert(leasedKey(v.lease, v.key))
	}
}

func (s *state) deletePrefix(prefix string) (deleted uint64) {
	doomed := slices.Collect(s.scan(prefix, ""))
	s.deleteAll(doomed)
	return uint64(len(doomed))
}

// leasedKey places a key in the index of keys by lease.
func leasedKey(lease, key string) string { return lease + "\x00" + key }

func (s *state) deleteLeased(lease string) {
	var doomed []*version
	prefix := leasedKey(lease, "")
	s.leased.Ascend(prefix, func(entry string) bool {
		key, ok := strings.CutPrefix(entry, prefix)
		if ok {
			doomed = append(doomed, s.get(key))
		}
		return ok
	})
	s.deleteAll(doomed)
}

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
	lease, ok := c.table.Lease(id)
	return ok && !lease.Lapsed
}
