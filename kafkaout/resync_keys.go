package kafkaout

import (
	"iter"
	"maps"
	"slices"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/kafka"
)

// keyState reads a topic, and returns what makes it right: a PUT for each key
// that it carries, and a DELETE for each that it leaves alive where it does not belong.
func (w *resyncWriter) keyState(topic string) (iter.Seq[placedEvent], error) {
	var deletes []placedEvent
	for p := range w.layout.partitions(topic) {
		stale := staleKeys{belongs: func(key string) bool { return w.home(key) == p }, alive: map[string]bool{}}
		if err := w.retained(p, stale.fold); err != nil {
			return nil, err
		}
		for _, key := range slices.Sorted(maps.Keys(stale.alive)) {
			deletes = append(deletes, placedEvent{p, api.Event{Type: api.EventDelete, Key: key, MovedTo: w.home(key).Topic}})
		}
	}
	return func(yield func(placedEvent) bool) {
		for item := range w.items(topic) {
			put := api.Event{Type: api.EventPut, Key: item.Key, Value: item.Value, KeyInfo: item.KeyInfo, KeyRevision: item.Revision}
			if !yield(placedEvent{w.layout.place(topic, item.Key), put}) {
				return
			}
		}
		slices.Values(deletes)(yield)
	}, nil
}

// items yields the keys that a topic carries.
func (w *resyncWriter) items(topic string) iter.Seq[api.Item] {
	return func(yield func(api.Item) bool) {
		for _, route := range w.routing.routes {
			if route.Topic != topic {
				continue
			}
			for item := range w.view.Items(route.Prefix, "") {
				if w.routing.routes.Match(item.Key) == route && !yield(item) {
					return
				}
			}
		}
	}
}

// home returns the partition that carries a key. Its topic is "" if the key is gone or is not published.
func (w *resyncWriter) home(key string) kafka.Partition {
	if _, exists := w.view.Item(key); !exists {
		return kafka.Partition{}
	}
	return w.layout.place(w.routing.routes.Match(key).Topic, key)
}

// staleKeys finds the keys that a partition's records leave alive though they
// do not belong there. It never holds more keys than were once alive together.
type staleKeys struct {
	belongs func(key string) bool
	alive   map[string]bool
}

// fold takes in one record, which anyone may have written.
func (s staleKeys) fold(recordKey, value []byte) {
	if s.belongs(string(recordKey)) { // Most do, and need not be decoded.
		return
	}
	var e api.Event
	if e.UnmarshalJSON(value) != nil {
		return
	}
	if key, err := api.ParseKey(e.Key); err != nil || key != e.Key || s.belongs(key) {
		return
	}
	switch e.Type {
	case api.EventPut:
		s.alive[e.Key] = true
	case api.EventDelete:
		delete(s.alive, e.Key)
	default: // The marks of a resync delete nothing by themselves: a consumer that only folds ignores them.
	}
}
