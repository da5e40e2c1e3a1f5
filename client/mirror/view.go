package mirror

import (
	"bytes"
	"iter"
	"strings"

	"github.com/tidwall/btree"

	"github.com/tenure/tenure/api"
)

// View is the mirrored part of the store as it was at one revision. It never
// changes, so any number of goroutines may read it, for as long as they like.
//
// The values that it returns are shared. Do not modify them.
type View struct {
	revision uint64
	items    *btree.Map[string, api.Item]
	// owners is keyed by api.EntityID.String.
	owners *btree.Map[string, Owner]
}

// Owner is who holds an entity. It is for finding the owner, and may be out of
// date: only the holder's own lease entitles it to act.
type Owner struct {
	Entity api.EntityID `json:"entity"`
	// Name is that of a member or a worker.
	Name         string `json:"name"`
	FencingToken uint64 `json:"fencing_token"`
	// Releasing means that the owner has been asked to hand the entity over.
	Releasing bool `json:"releasing"`
}

func emptyView() *View {
	// Every update copies the nodes on a path, so they are kept small.
	const degree = 16
	return &View{items: btree.NewMap[string, api.Item](degree), owners: btree.NewMap[string, Owner](degree)}
}

// NewView returns a view with these contents, such as one that was saved, or one for a test.
func NewView(revision uint64, items []api.Item, owners []Owner) *View {
	v := emptyView()
	v.revision = revision
	for _, item := range items {
		v.items.Set(item.Key, item)
	}
	for _, owner := range owners {
		v.owners.Set(owner.Entity.String(), owner)
	}
	return v
}

// Equal reports whether two views have the same keys, values and owners, whatever
// their revisions. It takes no time for two between which a mirror received nothing.
func (v *View) Equal(other *View) bool {
	return equal(v.items, other.items, sameValue) && equal(v.owners, other.owners, sameOwner)
}

func sameValue(a, b api.Item) bool { return bytes.Equal(a.Value, b.Value) }
func sameOwner(a, b Owner) bool    { return a == b }

func equal[V any](a, b *btree.Map[string, V], same func(a, b V) bool) bool {
	alike := a.Len() == b.Len()
	if alike && a != b {
		a.Scan(func(key string, value V) bool {
			other, ok := b.Get(key)
			alike = ok && same(value, other)
			return alike
		})
	}
	return alike
}

// Revision returns the revision of the store that the view shows.
func (v *View) Revision() uint64 { return v.revision }

// Len returns the number of keys.
func (v *View) Len() int { return v.items.Len() }

// Get returns a key's item, and whether the key exists.
func (v *View) Get(key string) (api.Item, bool) { return v.items.Get(rooted(key)) }

// List yields the items under a prefix, in the order of their keys.
func (v *View) List(prefix string) iter.Seq[api.Item] { return under(v.items, rooted(prefix)) }

// Owner returns an entity's owner, and whether it has one. It needs [Config.Ownership].
func (v *View) Owner(entity api.EntityID) (Owner, bool) { return v.owners.Get(entity.String()) }

// Owners yields the owner of each owned entity of a type, or of every type if it is "".
func (v *View) Owners(entityType string) iter.Seq[Owner] {
	if entityType == "" {
		return under(v.owners, "")
	}
	return under(v.owners, entityType+"/")
}

func under[V any](tree *btree.Map[string, V], prefix string) iter.Seq[V] {
	return func(yield func(V) bool) {
		tree.Ascend(prefix, func(key string, value V) bool {
			return strings.HasPrefix(key, prefix) && yield(value)
		})
	}
}

func rooted(key string) string {
	if strings.HasPrefix(key, "/") {
		return key
	}
	return "/" + key
}
