package ownership

import (
	"iter"
	"strings"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/tree"
)

// entityIndex stores a value for each entity under each key, in the order of the
// keys and then of the entities.
//
// Each key and type has a tree of its own, of bare ids. In one tree for all,
// every comparison would follow pointers that a large table has not cached,
// and the collector would follow them all again.
type entityIndex[K comparable, V any] struct {
	tree tree.Set[indexBucket[K, V]]
	// empty is where buckets start, since a call of NewMap in a method would be compiled into every importer.
	empty tree.Map[string, V]
	// own holds the buckets that no clone shares, and that may so be changed in place.
	own map[bucketKey[K]]tree.Map[string, V]
}

type bucketKey[K comparable] struct {
	key K
	typ string
}

// An indexBucket holds the entities of one key and type. It is never empty.
type indexBucket[K comparable, V any] struct {
	bucketKey[K]
	byID tree.Map[string, V]
}

// aboveAllTypes sorts after every type, as those are UTF-8.
const aboveAllTypes = "\xff"

func newEntityIndex[K comparable, V any](compare func(a, b K) int) entityIndex[K, V] {
	return entityIndex[K, V]{empty: tree.NewMap[string, V](), tree: newTree(func(a, b indexBucket[K, V]) int {
		if c := compare(a.key, b.key); c != 0 {
			return c
		}
		return strings.Compare(a.typ, b.typ)
	})}
}

func (x *entityIndex[K, V]) clone() entityIndex[K, V] {
	x.own = nil
	return entityIndex[K, V]{empty: x.empty, tree: x.tree.Copy()}
}

func (x *entityIndex[K, V]) find(key K, typ string) (indexBucket[K, V], bool) {
	return x.tree.Get(indexBucket[K, V]{bucketKey: bucketKey[K]{key, typ}})
}

// seek returns the first bucket that is not below that key and type.
func (x *entityIndex[K, V]) seek(key K, typ string) (indexBucket[K, V], bool) {
	return x.tree.Seek(indexBucket[K, V]{bucketKey: bucketKey[K]{key, typ}})
}

// open returns a bucket's tree, to change.
func (x *entityIndex[K, V]) open(at bucketKey[K]) tree.Map[string, V] {
	if byID := x.own[at]; byID != nil {
		return byID
	}
	s, ok := x.find(at.key, at.typ)
	if ok {
		s.byID = s.byID.Branch() // Others may be reading it.
	} else {
		s = indexBucket[K, V]{at, x.empty.Branch()}
	}
	x.tree.Set(s)
	if x.own == nil {
		x.own = map[bucketKey[K]]tree.Map[string, V]{}
	}
	x.own[at] = s.byID
	return s.byID
}

func (x *entityIndex[K, V]) get(key K, id api.EntityID) (value V, ok bool) {
	if s, ok := x.find(key, id.Type); ok {
		return s.byID.Get(id.ID)
	}
	return value, false
}

func (x *entityIndex[K, V]) set(key K, id api.EntityID, value V) {
	x.open(bucketKey[K]{key, id.Type}).Set(id.ID, value)
}

func (x *entityIndex[K, V]) delete(key K, id api.EntityID) {
	at := bucketKey[K]{key, id.Type}
	byID := x.open(at)
	if byID.Delete(id.ID); byID.Len() == 0 {
		x.tree.Delete(indexBucket[K, V]{bucketKey: at})
		delete(x.own, at)
	}
}

// from yields the entities under the key, from start on. Nothing may be filed or removed meanwhile.
func (x *entityIndex[K, V]) from(key K, start api.EntityID) iter.Seq2[api.EntityID, V] {
	return func(yield func(api.EntityID, V) bool) {
		x.tree.Ascend(indexBucket[K, V]{bucketKey: bucketKey[K]{key, start.Type}}, func(s indexBucket[K, V]) bool {
			more, pivot := s.key == key, ""
			if s.typ == start.Type {
				pivot = start.ID
			}
			if more {
				s.byID.Ascend(pivot, func(id string, value V) bool {
					more = yield(api.EntityID{Type: s.typ, ID: id}, value)
					return more
				})
			}
			return more
		})
	}
}
