package check

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"sort"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/chaos/internal/history"
)

// changeLog is events in the order of their revisions and indexes.
type changeLog []api.Event

// between returns the events after one revision, up to and including another.
func (l changeLog) between(after, upTo uint64) changeLog {
	past := func(revision uint64) int {
		return sort.Search(len(l), func(i int) bool { return l[i].Revision > revision })
	}
	return l[past(after):past(max(after, upTo))]
}

func (l changeLog) where(keep func(api.Event) bool) changeLog {
	return slices.DeleteFunc(slices.Clone(l), func(e api.Event) bool { return !keep(e) })
}

// revisions yields the events of each revision that has any.
func (l changeLog) revisions() iter.Seq[changeLog] {
	return func(yield func(changeLog) bool) {
		for rest := l; len(rest) > 0; {
			events := rest.between(0, rest[0].Revision)
			if rest = rest[len(events):]; !yield(events) {
				return
			}
		}
	}
}

// at returns the state at a revision.
func (l changeLog) at(revision uint64) *state {
	s := newState()
	s.apply(l.between(0, revision)...)
	return s
}

// differsFrom says where events that were seen first part from the log, or returns nil.
func (l changeLog) differsFrom(seen []api.Event) error {
	for i := range max(len(l), len(seen)) {
		switch {
		case i == len(seen):
			return fmt.Errorf("%s is missing", spell(l[i]))
		case i == len(l):
			return fmt.Errorf("%s is one too many", spell(seen[i]))
		case spell(seen[i]) != spell(l[i]):
			return fmt.Errorf("%s stands where %s should", spell(seen[i]), spell(l[i]))
		}
	}
	return nil
}

// spell returns an event as JSON, without what only a watch or only a newer version adds.
func spell(e api.Event) string {
	text, _ := api.Event{
		Type: e.Type, Revision: e.Revision, Index: e.Index, Time: e.Time.UTC(), Resync: e.Resync,
		Key: e.Key, Value: e.Value, KeyRevision: e.KeyRevision, MovedTo: e.MovedTo,
		EntityType: e.EntityType, EntityID: e.EntityID, Candidate: e.Candidate, Share: e.Share,
		Owner: e.Owner, PreviousOwner: e.PreviousOwner, FencingToken: e.FencingToken, Reason: e.Reason,
		Name: e.Name, Status: e.Status, Voter: e.Voter,
	}.MarshalJSON() // It came from JSON.
	const longest = 1 << 10
	if len(text) > longest {
		return fmt.Sprintf("%s… (SHA-256 %x)", text[:longest], sha256.Sum256(text))
	}
	return string(text)
}

// state is what a reader holds who has applied events.
type state struct {
	items     map[string]api.Item
	entities  map[api.EntityID]entity
	statuses  map[string]api.Liveness
	placement placement
}

type entity struct {
	owner     string
	token     uint64
	releasing bool
	queue     []string
}

func newState() *state {
	return &state{
		items: map[string]api.Item{}, entities: map[api.EntityID]entity{}, statuses: map[string]api.Liveness{},
		placement: placement{seats: map[seat]bool{}, drained: map[string]bool{}},
	}
}

func (s *state) apply(events ...api.Event) {
	for _, e := range events {
		switch e.Type {
		case api.EventPut:
			s.items[e.Key] = api.Item{Key: e.Key, Value: e.Value, Revision: cmp.Or(e.KeyRevision, e.Revision)}
		case api.EventDelete:
			delete(s.items, e.Key)
		case api.EventMemberChanged, api.EventWorkerChanged:
			s.statuses[e.Name] = e.Status
		case api.EventOwnerChanged, api.EventOwnerReleasing, api.EventCandidateAdded, api.EventCandidateRemoved:
			s.entities[e.Entity()] = s.entities[e.Entity()].after(e)
		default:
			s.placement.apply(e)
		}
	}
}

func (n entity) after(e api.Event) entity {
	switch e.Type {
	case api.EventCandidateAdded:
		n.queue = append(slices.Clip(n.queue), e.Candidate)
	case api.EventCandidateRemoved:
		n.queue = slices.DeleteFunc(slices.Clone(n.queue), func(name string) bool { return name == e.Candidate })
	default:
		n.owner, n.token, n.releasing = e.Owner, e.FencingToken, e.Type == api.EventOwnerReleasing
	}
	return n
}

// itemsDiffer says how the items that were seen differ from the true ones, or returns nil.
func itemsDiffer(seen, truth map[string]api.Item) error {
	for _, key := range slices.Concat(slices.Sorted(maps.Keys(truth)), slices.Sorted(maps.Keys(seen))) {
		if got, want := seen[key], truth[key]; got.Revision != want.Revision || string(got.Value) != string(want.Value) {
			return fmt.Errorf("%s is %q of revision %d, and should be %q of revision %d", key, got.Value, got.Revision, want.Value, want.Revision)
		}
	}
	return nil
}

// excuses is the intents that have not been used up.
type excuses []history.Intent

// find returns the place of an intent that can have led to a change at the revision, or -1.
// It takes the one that expires first, and so leaves the others for later changes.
func (x excuses) find(reason api.Reason, name string, id api.EntityID, revision uint64) int {
	until := func(i history.Intent) uint64 { return cmp.Or(i.Until, math.MaxUint64) }
	found := -1
	for place, i := range x {
		fits := i.Reason == reason && i.After < revision && revision <= until(i) && cmp.Or(i.Name, name) == name && cmp.Or(i.Entity, id) == id
		if fits && (found < 0 || until(i) < until(x[found])) {
			found = place
		}
	}
	return found
}

// use is find for an intent that accounts for only one change.
func (x *excuses) use(reason api.Reason, name string, id api.EntityID, revision uint64) bool {
	i := x.find(reason, name, id, revision)
	if i >= 0 {
		*x = slices.Concat((*x)[:i], (*x)[i+1:])
	}
	return i >= 0
}
