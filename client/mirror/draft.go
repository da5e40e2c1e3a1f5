package mirror

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/tidwall/btree"

	"github.com/tenure/tenure/api"
)

// draft is the next view while it is being built. Nobody else sees it, so it
// may pass through states that the store never had, and is simply dropped if
// it cannot be finished.
type draft struct {
	base, view *View
	touched    touched
}

// newDraft takes constant time. Only one goroutine may call it on a given view.
func newDraft(base *View) *draft {
	return &draft{base: base, view: &View{items: base.items.Copy(), owners: base.owners.Copy()}}
}

// apply folds in one change. It ignores the types that a view does not show.
func (d *draft) apply(e api.Event) {
	switch e.Type {
	case api.EventPut:
		d.put(api.Item{Key: e.Key, Value: e.Value, Revision: cmp.Or(e.KeyRevision, e.Revision), KeyInfo: e.KeyInfo})
	case api.EventDelete:
		d.view.items.Delete(e.Key)
		d.touched.keys.add(e.Key)
	case api.EventOwnerChanged, api.EventOwnerReleasing:
		d.grant(Owner{e.Entity(), e.Owner, e.FencingToken, e.Type == api.EventOwnerReleasing})
	}
}

func (d *draft) put(item api.Item) {
	// Sharing what is merely restated keeps a resync from doubling the memory in use.
	if old, ok := d.base.items.Get(item.Key); ok && bytes.Equal(old.Value, item.Value) {
		item.Key, item.Value = old.Key, old.Value
	}
	d.view.items.Set(item.Key, item)
	d.touched.keys.add(item.Key)
}

func (d *draft) grant(owner Owner) {
	key := owner.Entity.String()
	if owner.Name == "" {
		d.view.owners.Delete(key)
	} else {
		d.view.owners.Set(key, owner)
	}
	d.touched.entities.add(key)
}

func (d *draft) dropKeys(match func(key string) bool) { drop(d.view.items, &d.touched.keys, match) }

func (d *draft) dropOwners(match func(key string) bool) {
	drop(d.view.owners, &d.touched.entities, match)
}

func drop[V any](tree *btree.Map[string, V], touched *keySet, match func(key string) bool) {
	for _, key := range tree.Keys() {
		if match(key) {
			tree.Delete(key)
			touched.add(key)
		}
	}
}

// touched names where two views may differ, so that they need not be compared whole.
type touched struct{ keys, entities keySet }

func (t touched) empty() bool { return t.keys.empty() && t.entities.empty() }

func (t *touched) merge(other touched) {
	t.keys.merge(other.keys)
	t.entities.merge(other.entities)
}

// maxTouched bounds a keySet. Past it, comparing whole views costs little more
// than the changes themselves did.
const maxTouched = 1 << 15

// keySet is a set of keys that stands for every key once it has overflowed.
type keySet struct {
	keys map[string]struct{}
	all  bool
}

func (s keySet) empty() bool { return !s.all && len(s.keys) == 0 }

func (s *keySet) add(key string) {
	switch {
	case s.all:
	case len(s.keys) == maxTouched:
		*s = keySet{all: true}
	case s.keys == nil:
		s.keys = map[string]struct{}{key: {}}
	default:
		s.keys[key] = struct{}{}
	}
}

func (s *keySet) merge(other keySet) {
	if other.all {
		*s = other
	}
	for key := range other.keys {
		s.add(key)
	}
}

// differing returns, in order, those keys of the set under which two trees differ.
func differing[V any](set keySet, before, after *btree.Map[string, V], same func(a, b V) bool) []string {
	keys := slices.Collect(maps.Keys(set.keys))
	if set.all {
		keys = append(before.Keys(), after.Keys()...)
	}
	keys = slices.DeleteFunc(keys, func(key string) bool {
		a, was := before.Get(key)
		b, is := after.Get(key)
		return was == is && same(a, b)
	})
	slices.Sort(keys)
	return slices.Compact(keys)
}
