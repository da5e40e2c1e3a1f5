package kafkaout

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tenure/tenure/api"
)

// store stands in for a cluster's replicated state.
type store struct {
	mu      sync.Mutex
	view    *view
	term    int
	records int
}

// view keeps its whole log, for the tests to judge by, and hides what is below oldest.
type view struct {
	cluster, takeover string
	revision, oldest  uint64
	feed              api.Feed
	recorded          *api.Checkpoint
	log               [][]api.Event
	items             map[string]api.Item
	superseded        chan struct{}
}

func newStore(cluster string, feed api.Feed) *store {
	return &store{view: &view{cluster: cluster, feed: feed, items: map[string]api.Item{}, superseded: make(chan struct{})}}
}

func (s *store) newest() *view {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.view
}

func (s *store) update(change func(*view)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	old, next := s.view, *s.view
	next.superseded = make(chan struct{})
	change(&next)
	s.view = &next
	close(old.superseded)
}

// commit gives the events the next revision.
func (s *store) commit(events ...api.Event) {
	s.update(func(v *view) {
		v.revision++
		v.items = maps.Clone(v.items)
		for i := range events {
			e := &events[i]
			e.Revision, e.Index, e.Time = v.revision, i, time.Now().UTC()
			if e.Type == api.EventPut {
				old := v.items[e.Key]
				e.KeyInfo = api.KeyInfo{CreateRevision: cmp.Or(old.CreateRevision, v.revision), Version: old.Version + 1, Spelling: api.SpellingBare}
				v.items[e.Key] = api.Item{Key: e.Key, Value: e.Value, Revision: v.revision, KeyInfo: e.KeyInfo}
			} else {
				delete(v.items, e.Key)
			}
		}
		if len(events) > 0 {
			v.log = append(slices.Clip(v.log), events)
		}
	})
}

func (s *store) route(routes ...api.Route) {
	s.update(func(v *view) { v.revision, v.feed.Routes = v.revision+1, routes })
}

// overflow drops the whole change log.
func (s *store) overflow() { s.update(func(v *view) { v.oldest = v.revision }) }

// elect starts a term, which deposes the last one's leader.
func (s *store) elect() Source {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.term++
	return leader{s, s.term}
}

type leader struct {
	*store
	number int
}

func (l leader) Newest() View { return l.newest() }

func (l leader) Confirm(context.Context) (View, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.number != l.term {
		return nil, errors.New("deposed")
	}
	return l.view, nil
}

func (l leader) Record(ctx context.Context, checkpoint api.Checkpoint) error {
	_, err := l.Confirm(ctx)
	if err == nil {
		l.update(func(v *view) { v.recorded, v.takeover, l.records = &checkpoint, "", l.records+1 })
	}
	return err
}

func (l leader) Overtake(_ context.Context, checkpoint api.Checkpoint) error {
	l.update(func(v *view) { v.revision = max(v.revision, checkpoint.Revision+1) })
	return nil
}

func (v *view) Cluster() string             { return v.cluster }
func (v *view) Revision() uint64            { return v.revision }
func (v *view) Feed() api.Feed              { return v.feed }
func (v *view) Takeover() string            { return v.takeover }
func (v *view) Oldest() uint64              { return v.oldest }
func (v *view) Superseded() <-chan struct{} { return v.superseded }

func (v *view) Checkpoint() (api.Checkpoint, bool) {
	if v.recorded == nil {
		return api.Checkpoint{}, false
	}
	return *v.recorded, true
}

func (v *view) Changes(after uint64) (iter.Seq[[]api.Event], error) {
	if after < v.oldest {
		return nil, api.ErrCompacted
	}
	return slices.Values(slices.DeleteFunc(slices.Clone(v.log), func(events []api.Event) bool { return events[0].Revision <= after })), nil
}

func (v *view) Item(key string) (api.Item, bool) {
	item, ok := v.items[key]
	return item, ok
}

func (v *view) Items(prefix, after string) iter.Seq[api.Item] {
	return func(yield func(api.Item) bool) {
		for _, key := range slices.Sorted(maps.Keys(v.items)) {
			if strings.HasPrefix(key, prefix) && key > after && !yield(v.items[key]) {
				return
			}
		}
	}
}

func (v *view) OwnershipEvents() iter.Seq[api.Event] {
	var events []api.Event
	all := v.stateAt(v.revision)
	for _, subject := range slices.Sorted(maps.Keys(all)) {
		kind, name, _ := strings.Cut(subject, " ")
		switch kind {
		case "member":
			events = append(events, member(name, api.Liveness(all[subject])))
		case "worker":
			events = append(events, worker(name, api.Liveness(all[subject])))
		case "queue":
			id := strings.TrimPrefix(name, "t/")
			for candidate := range strings.FieldsSeq(all[subject]) {
				events = append(events, joins(id, candidate))
			}
			events = append(events, owns(id, all["owner "+name]))
		}
	}
	return slices.Values(events)
}

func (v *view) stateAt(revision uint64) state {
	s := state{}
	for _, events := range v.log {
		for _, e := range events {
			if e.Revision <= revision {
				s.fold(e)
			}
		}
	}
	return s
}

// state is what a consumer holds, by subjects such as "key /a" and "owner t/1".
type state map[string]string

func (s state) fold(e api.Event) {
	set := func(kind, value string, present bool) {
		if s[kind+" "+e.RecordKey()] = value; !present {
			delete(s, kind+" "+e.RecordKey())
		}
	}
	queue := strings.Fields(s["queue "+e.RecordKey()])
	switch e.Type {
	case api.EventPut, api.EventDelete:
		set("key", string(e.Value), e.Type == api.EventPut)
	case api.EventMemberChanged:
		set("member", string(e.Status), e.Status != api.Removed)
	case api.EventWorkerChanged:
		set("worker", string(e.Status), e.Status != api.Removed)
	case api.EventOwnerChanged:
		set("owner", e.Owner, e.Owner != "")
	case api.EventCandidateAdded:
		if !slices.Contains(queue, e.Candidate) {
			set("queue", strings.Join(append(queue, e.Candidate), " "), true)
		}
	case api.EventCandidateRemoved:
		queue = slices.DeleteFunc(queue, func(name string) bool { return name == e.Candidate })
		set("queue", strings.Join(queue, " "), len(queue) > 0)
	default:
	}
}

func put(key, value string) api.Event {
	return api.Event{Type: api.EventPut, Key: key, Value: []byte(value)}
}

func del(key string) api.Event { return api.Event{Type: api.EventDelete, Key: key} }

func member(name string, status api.Liveness) api.Event {
	return api.Event{Type: api.EventMemberChanged, Name: name, Status: status}
}

func worker(name string, status api.Liveness) api.Event {
	return api.Event{Type: api.EventWorkerChanged, Name: name, Status: status}
}

func joins(id, name string) api.Event {
	return api.Event{Type: api.EventCandidateAdded, EntityType: "t", EntityID: id, Candidate: name}
}

func leaves(id, name string) api.Event {
	return api.Event{Type: api.EventCandidateRemoved, EntityType: "t", EntityID: id, Candidate: name}
}

func owns(id, name string) api.Event {
	return api.Event{Type: api.EventOwnerChanged, EntityType: "t", EntityID: id, Owner: name}
}
