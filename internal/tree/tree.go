// Package tree is tidwall/btree's copy-on-write trees, behind interfaces.
//
// The interfaces are for the build. Go compiles every method of a generic type
// again in each package that can reach it through a field, even an unexported one.
// For the state's trees that would be over 5,000 functions in every importer of fsm.
package tree

import (
	"cmp"

	"github.com/tidwall/btree"
)

// degree trades a tree's depth against the bytes that the first write after a copy must move.
const degree = 16

// A Map is ordered by its keys. Any number of goroutines may read one that nobody writes.
type Map[K cmp.Ordered, V any] interface {
	Get(key K) (V, bool)
	Set(key K, value V) (previous V, replaced bool)
	Delete(key K) (V, bool)
	Clear()
	Len() int
	Min() (K, V, bool)
	Keys() []K
	Values() []V
	Scan(visit func(K, V) bool)
	Ascend(from K, visit func(K, V) bool)
	Descend(from K, visit func(K, V) bool)
	// Copy takes constant time, and counts as a write.
	Copy() Map[K, V]
	// Branch is Copy for a map that will never be written again, and counts as a read.
	Branch() Map[K, V]
}

// NewMap returns an empty map.
//
//go:noinline
func NewMap[K cmp.Ordered, V any]() Map[K, V] { return orderedMap[K, V]{btree.NewMap[K, V](degree)} }

type orderedMap[K cmp.Ordered, V any] struct{ *btree.Map[K, V] }

func (m orderedMap[K, V]) Copy() Map[K, V] { return orderedMap[K, V]{m.Map.Copy()} }

func (m orderedMap[K, V]) Branch() Map[K, V] {
	shared := *m.Map // Copy writes to its receiver.
	return orderedMap[K, V]{shared.Copy()}
}

// A Set is ordered by a function, and holds at most one of the items that compare as equal.
type Set[T any] interface {
	Get(like T) (T, bool)
	Set(item T) (previous T, replaced bool)
	Delete(like T) (T, bool)
	Len() int
	Min() (T, bool)
	// Seek returns the first item that is not below the given one.
	Seek(from T) (T, bool)
	Scan(visit func(T) bool)
	Ascend(from T, visit func(T) bool)
	// Copy takes constant time, and counts as a write.
	Copy() Set[T]
}

// NewSet returns an empty set.
//
//go:noinline
func NewSet[T any](less func(a, b T) bool) Set[T] {
	return orderedSet[T]{btree.NewBTreeGOptions(less, btree.Options{Degree: degree, NoLocks: true})}
}

type orderedSet[T any] struct{ *btree.BTreeG[T] }

func (s orderedSet[T]) Copy() Set[T] { return orderedSet[T]{s.BTreeG.Copy()} }

func (s orderedSet[T]) Seek(from T) (first T, found bool) {
	s.Ascend(from, func(item T) bool {
		first, found = item, true
		return false
	})
	return first, found
}
