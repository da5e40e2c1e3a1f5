package fsm

import (
	"bytes"
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

const (
	// maxKeysFound is more keys than any reply holds.
	maxKeysFound = 1 << 20
	// A range with a limit sorts what it has found, and drops the rest, each time that it has so many more.
	sortedAtOnce = 1024
)

// spelled is a version under the name by which an interval found it.
type spelled struct {
	name string
	*version
}

func spell(key string, spelling pb.Spelling) string {
	if spelling == pb.Spelling_BARE {
		return key[1:]
	}
	return key
}

func (s spelled) keyValue() *pb.KeyValue {
	if s.version == nil {
		return nil
	}
	return &pb.KeyValue{
		Key: s.name, Value: s.value, Lease: pb.KeyLeaseID(s.lease),
		CreateRevision: s.createRevision(), ModRevision: s.revision, Version: s.writes(),
	}
}

// replyBytes is what the key counts for in a result.
func (s spelled) replyBytes(withValue bool) int {
	if withValue {
		return versionOverhead + len(s.name) + len(s.value)
	}
	return versionOverhead + len(s.name)
}

func (s spelled) number(field pb.Field) int64 {
	switch field {
	case pb.Field_VERSION:
		return int64(s.writes())
	case pb.Field_CREATE_REVISION:
		return int64(s.createRevision())
	case pb.Field_MOD_REVISION:
		return int64(s.revision)
	case pb.Field_LEASE:
		return pb.KeyLeaseID(s.lease)
	}
	return 0
}

// compareWith compares one field with whichever of number and value suits it.
func (s spelled) compareWith(field pb.Field, number int64, value []byte) int {
	if field == pb.Field_VALUE {
		return bytes.Compare(s.value, value)
	}
	return cmp.Compare(s.number(field), number)
}

// walk visits an interval's keys in the order of their spelled names, until visit returns false.
// A revision above the store's includes the changes so far.
func (e *evaluation) walk(keys *pb.Interval, revision uint64, visit func(spelled) bool) error {
	for _, span := range keys.Spans() {
		versions, err := e.spanAt(span, revision)
		if err != nil {
			return err
		}
		for v := range versions {
			if e.visited++; e.visited > maxKeysVisited && e.reserve == nil {
				return api.ErrTooLarge.Errorf("the ranges of a transaction that writes may hold %d keys; read them in a request of their own", maxKeysVisited)
			}
			if name, ok := span.Name(v.key, v.spelling); ok && !visit(spelled{name, v}) {
				return nil
			}
		}
	}
	return nil
}

func (e *evaluation) spanAt(span pb.Span, revision uint64) (iter.Seq[*version], error) {
	stored := e.between(span.From, span.To)
	switch {
	case revision < e.revision:
		return e.betweenAt(revision, span.From, span.To)
	case revision == e.revision:
		return stored, nil
	}
	e.indexChanges()
	var written []*version
	e.latest.Ascend(span.From, func(key string, v *version) bool {
		if key < span.To && v != nil {
			written = append(written, v)
		}
		return key < span.To
	})
	return func(yield func(*version) bool) {
		for v := range stored {
			for ; len(written) > 0 && written[0].key <= v.key; written = written[1:] {
				if !yield(written[0]) {
					return
				}
			}
			if _, replaced := e.latest.Get(v.key); !replaced && !yield(v) {
				return
			}
		}
		slices.Values(written)(yield)
	}, nil
}

func (e *evaluation) readRange(r *pb.Range, out *pb.OpResult) error {
	if r.GetRevision() != 0 {
		if err := e.checkUncompacted(r.Revision); err != nil {
			return err
		}
	}
	out.Revision = e.revisionSoFar()
	bounded := r.GetMinModRevision()|r.GetMaxModRevision()|r.GetMinCreateRevision()|r.GetMaxCreateRevision() != 0
	inOrder := r.GetOrder() == pb.Range_NONE || r.SortBy == pb.Field_KEY && r.Order == pb.Range_ASCEND
	var found []spelled
	err := e.walk(r.GetKeys(), cmp.Or(r.GetRevision(), out.Revision), func(key spelled) bool {
		out.Count++
		enough := r.GetCountOnly() || r.GetLimit() > 0 && inOrder && !bounded && uint64(len(found)) > r.Limit
		if !enough && withinBounds(r, key) {
			found = append(found, key)
		}
		if limit := r.GetLimit(); limit > 0 && uint64(len(found)/2) > limit+sortedAtOnce {
			sortKeys(found, r.SortBy, r.Order)
			found = found[:limit+1]
		}
		return len(found) <= maxKeysFound
	})
	if err != nil {
		return err
	}
	if len(found) > maxKeysFound {
		return api.ErrTooLarge.Errorf("the range holds more keys than one reply can; give a limit, and read it in pages")
	}
	sortKeys(found, r.GetSortBy(), r.GetOrder())
	if limit := r.GetLimit(); limit > 0 && uint64(len(found)) > limit {
		found, out.More = found[:limit], true
	}
	if err := e.report(out, found, !r.GetKeysOnly()); err != nil {
		return err
	}
	if r.GetKeysOnly() && r.SortBy != pb.Field_VALUE { // etcd answers from its index, which has no leases.
		for _, kv := range out.Keys {
			kv.Lease = 0
		}
	}
	return nil
}

// report puts keys in a result, once there is room for them.
func (e *evaluation) report(out *pb.OpResult, keys []spelled, withValues bool) error {
	bytes := 0
	for _, key := range keys {
		bytes += key.replyBytes(withValues)
	}
	if err := e.countRead(bytes); err != nil {
		return err
	}
	out.Keys = make([]*pb.KeyValue, len(keys))
	for i, key := range keys {
		if out.Keys[i] = key.keyValue(); !withValues {
			out.Keys[i].Value = nil
		}
	}
	return nil
}

func withinBounds(r *pb.Range, key spelled) bool {
	within := func(revision uint64, least, most int64) bool {
		return int64(revision) >= least && (most == 0 || int64(revision) <= most)
	}
	return within(key.revision, r.GetMinModRevision(), r.GetMaxModRevision()) &&
		within(key.createRevision(), r.GetMinCreateRevision(), r.GetMaxCreateRevision())
}

// sortKeys puts keys that tie in the order of their names.
func sortKeys(keys []spelled, by pb.Field, order pb.Range_Order) {
	slices.SortFunc(keys, func(a, b spelled) int {
		byName := strings.Compare(a.name, b.name)
		byField := byName
		if by != pb.Field_KEY {
			byField = a.compareWith(by, b.number(by), b.value)
		}
		if order == pb.Range_DESCEND {
			byField = -byField
		}
		return cmp.Or(byField, byName)
	})
}

func (e *evaluation) deleteRange(op *pb.Op, out *pb.OpResult) error {
	var doomed []spelled
	err := e.walk(op.Range.GetKeys(), e.revisionSoFar(), func(key spelled) bool {
		doomed = append(doomed, key)
		return len(doomed) <= api.MaxRevisionEvents
	})
	if err != nil {
		return err
	}
	if len(e.changes)+len(doomed) > api.MaxRevisionEvents {
		return errTooManyChanges()
	}
	for _, key := range doomed {
		e.changes = append(e.changes, change{before: key.version})
	}
	out.Count, out.Revision = uint64(len(doomed)), e.revisionSoFar()
	if op.WantPrevious {
		return e.report(out, doomed, true)
	}
	return nil
}

// checkUncompacted fails for a revision that the etcd API's callers cannot read
// at: with api.ErrPreconditionFailed if it is still to come.
func (c *contents) checkUncompacted(revision uint64) error {
	switch {
	case revision > c.revision:
		return api.ErrPreconditionFailed.Errorf("revision %d does not exist yet; the newest is %d", revision, c.revision)
	case revision < c.compacted:
		return api.ErrCompacted.Errorf("revision %d has been compacted; the oldest available is %d", revision, c.compacted)
	}
	return nil
}

// compact only raises the floor of the etcd API. Kafka and the history keep what they need.
func (s *state) compact(revision uint64) error {
	if err := s.checkUncompacted(revision); err != nil {
		return err
	}
	if revision == s.compacted && revision != 0 {
		return api.ErrCompacted.Errorf("revision %d has been compacted already", revision)
	}
	s.compacted = revision
	return nil
}
