package check

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/chaos/internal/history"
)

// completeWatches holds if each watch delivered exactly its share of the change
// log, in whole revisions and in order, and claimed no progress past an event
// that it had yet to deliver. It may end early only if the log was trimmed past it.
func completeWatches(h *history.History) (events int, _ error) {
	for _, w := range h.Watches {
		n, err := checkWatch(w, h.End)
		if err != nil {
			return 0, fmt.Errorf("the watch %s: %w", w.Name, err)
		}
		events += n
	}
	return events, nil
}

func checkWatch(w history.Watch, end history.End) (events int, _ error) {
	if len(w.Batches) == 0 {
		return 0, nil
	}
	log := changeLog(end.Changes).where(func(e api.Event) bool { return selects(w.Watch, e) })
	batches, at := w.Batches, w.Batches[0][0].Revision
	switch {
	case w.AfterRevision != nil:
		at = *w.AfterRevision
	case w.Initial:
		restated := newState()
		if batches[0][0].Resync {
			restated.apply(batches[0]...)
			events, batches = len(batches[0]), batches[1:]
		}
		if err := restated.differsFrom(log.at(at)); err != nil {
			return 0, fmt.Errorf("as it restates revision %d, %w", at, err)
		}
	}
	for _, batch := range batches {
		last := batch[len(batch)-1]
		if last.Revision < at || last.Revision > end.Revision {
			return 0, fmt.Errorf("it goes from revision %d to %d, and the cluster reached %d", at, last.Revision, end.Revision)
		}
		if last.Type == api.EventProgress {
			batch = batch[:len(batch)-1]
		} else if batch[0].Revision != last.Revision {
			return 0, fmt.Errorf("revision %d has no last event", batch[0].Revision)
		}
		if err := log.between(at, last.Revision).differsFrom(batch); err != nil {
			return 0, fmt.Errorf("after revision %d, %w", at, err)
		}
		events, at = events+len(batch), last.Revision
	}
	if w.Compacted && at >= end.Trimmed {
		return 0, fmt.Errorf("it is told that revision %d is compacted, but the change log was trimmed only up to %d", at, end.Trimmed)
	}
	return events, nil
}

// selects does not know of watches by owner.
func selects(w api.Watch, e api.Event) bool {
	switch {
	case w.EntityType != "":
		return e.EntityType == w.EntityType
	case w.Ownership:
		return e.Key == ""
	}
	return e.Key != "" && strings.HasPrefix(e.Key, w.Prefix)
}

// differsFrom compares the items, and the entities that have an owner or a candidate.
func (s *state) differsFrom(truth *state) error {
	ids := maps.Clone(s.entities)
	maps.Copy(ids, truth.entities)
	var err error
	for id := range ids {
		if got, want := fmt.Sprintf("%+v", s.entities[id]), fmt.Sprintf("%+v", truth.entities[id]); got != want {
			err = fmt.Errorf("%v is %s, and should be %s", id, got, want)
		}
	}
	return errors.Join(err, itemsDiffer(s.items, truth.items))
}
