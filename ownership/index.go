package ownership

import (
	"iter"
	"strings"

	"github.com/tidwall/btree"

	"github.com/tenure/tenure/api"
)

// An index files entities under keys. Those under one key are in the order of their ids.
type index[K comparable] struct {
	tree *btree.BTreeG[entry[K]]
	// A step works through entities in order, so each write lies next to the last of its kind.
	filed, removed btree.PathHint
}

type entry[K comparable] struct {
	key K
	// id is nil only in a pivot, which then sorts after all the entries of its key.
	id *api.EntityID
}

func newIndex[K comparable](compare func(a, b K) int) index[K] {
	return index[K]{tree: newTree(func(a, b entry[K]) int {
		switch c := compare(a.key, b.key); {
		case c != 0 || a.id == b.id:
			return c
		case a.id == nil:
			return 1
		case b.id == nil:
			return -1
		}
		return compareIDs(a.id, b.id)
	})}
}

func compareIDs(a, b *api.EntityID) int {
	if a.Type != b.Type {
		return strings.Compare(a.Type, b.Type)
	}
	return strings.Compare(a.ID, b.ID)
}

func (x *index[K]) clone() index[K] { return index[K]{tree: x.tree.Copy()} }

// mark files the entity under the key, or takes it out.
func (x *index[K]) mark(key K, id *api.EntityID, present bool) {
	if present {
		x.tree.SetHint(entry[K]{key, id}, &x.filed)
	} else {
		x.tree.DeleteHint(entry[K]{key, id}, &x.removed)
	}
}

// from yields the entities under the key, from start on. The index must not change meanwhile.
func (x *index[K]) from(key K, start api.EntityID) iter.Seq[*api.EntityID] {
	return func(yield func(*api.EntityID) bool) {
		x.tree.Ascend(entry[K]{key, &start}, func(e entry[K]) bool { return e.key == key && yield(e.id) })
	}
}

// first returns the first entity under the key from start on, or nil. If typ is set, it must be of that type.
func (x *index[K]) first(key K, start api.EntityID, typ string) *api.EntityID {
	if start.Type < typ {
		start = api.EntityID{Type: typ}
	}
	if e, ok := seek(x.tree, entry[K]{key, &start}); ok && e.key == key && (typ == "" || e.id.Type == typ) {
		return e.id
	}
	return nil
}

// following returns the least id above this one. No entity has it, as it ends in a control character.
func following(id api.EntityID) api.EntityID { return api.EntityID{Type: id.Type, ID: id.ID + "\x00"} }

// list returns the entities under the key. The caller may change them as it goes.
func (x *index[K]) list(key K) (ids []*api.EntityID) {
	for id := range x.from(key, api.EntityID{}) {
		ids = append(ids, id)
	}
	return ids
}

// groups yields each key once, with its first entity, and steps over the others.
func (x *index[K]) groups() iter.Seq2[K, *api.EntityID] {
	return func(yield func(K, *api.EntityID) bool) {
		e, ok := x.tree.Min()
		for ok && yield(e.key, e.id) {
			e, ok = seek(x.tree, entry[K]{key: e.key})
		}
	}
}

// seek returns the first item that is not below the pivot.
func seek[T any](tree *btree.BTreeG[T], pivot T) (found T, ok bool) {
	tree.Ascend(pivot, func(item T) bool {
		found, ok = item, true
		return false
	})
	return found, ok
}
