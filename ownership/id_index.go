package ownership

import (
	"iter"
	"strings"

	"github.com/tenure/tenure/api"
)

// idIndex holds a set of entities for each key. Those under one key are in the order of their ids.
type idIndex[K comparable] struct{ entityIndex[K, struct{}] }

func newIDIndex[K comparable](compare func(a, b K) int) idIndex[K] {
	return idIndex[K]{newEntityIndex[K, struct{}](compare)}
}

// none is the key of what is filed under only one.
type none struct{}

func (none) compare(none) int { return 0 }

func compareIDs(a, b api.EntityID) int {
	if a.Type != b.Type {
		return strings.Compare(a.Type, b.Type)
	}
	return strings.Compare(a.ID, b.ID)
}

func (x *idIndex[K]) clone() idIndex[K] { return idIndex[K]{x.entityIndex.clone()} }

// mark files the entity under the key, or takes it out.
func (x *idIndex[K]) mark(key K, id api.EntityID, present bool) {
	if present {
		x.set(key, id, struct{}{})
	} else {
		x.delete(key, id)
	}
}

// first returns the first entity under the key from start on. If typ is set, it must be of that type.
func (x *idIndex[K]) first(key K, start api.EntityID, typ string) (api.EntityID, bool) {
	if start.Type < typ {
		start = api.EntityID{Type: typ}
	}
	for id := range x.from(key, start) {
		return id, typ == "" || id.Type == typ
	}
	return api.EntityID{}, false
}

// has reports whether some entity of the type is under the key.
func (x *idIndex[K]) has(key K, typ string) bool {
	_, ok := x.find(key, typ)
	return ok
}

// following returns the least id above this one. No entity has it, as it ends in a control character.
func following(id api.EntityID) api.EntityID { return api.EntityID{Type: id.Type, ID: id.ID + "\x00"} }

// list returns the entities under the key. The caller may change them as it goes.
func (x *idIndex[K]) list(key K) (ids []api.EntityID) {
	for id := range x.from(key, api.EntityID{}) {
		ids = append(ids, id)
	}
	return ids
}

// groups yields each key once, with its first entity, and steps over the others.
func (x *idIndex[K]) groups() iter.Seq2[K, api.EntityID] {
	return func(yield func(K, api.EntityID) bool) {
		for s, ok := x.tree.Min(); ok; s, ok = x.seek(s.key, aboveAllTypes) {
			if id, _, _ := s.byID.Min(); !yield(s.key, api.EntityID{Type: s.typ, ID: id}) {
				return
			}
		}
	}
}
