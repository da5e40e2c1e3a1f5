package kafkaout

import (
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/kafka"
)

// The record keys of the marks. No store key, entity or name starts as they do.
const (
	beginKey = "!resync-begin"
	endKey   = "!resync-end"
)

// resync brings every topic to the view's revision: those with a gap by
// restating it, the others from the change log.
func (s *session) resync(ctx context.Context, found resumePoint, gaps gaps) error {
	w := &resyncWriter{session: s, view: found.view, was: s.routing.at(found.last), batch: newBatch(s.pace.bytes), indexes: map[kafka.Partition]int{}}
	if err := w.begin(ctx, found.last, gaps); err != nil {
		return err
	}
	s.status.setHeld(s.held)
	s.status.resyncing()
	s.config.Logger.Info("resyncing Kafka topics", "revision", found.view.Revision(), "topics", gaps.reasons, "new_epoch", gaps.newEpoch)
	for _, topic := range gaps.topics() {
		if err := w.restate(ctx, topic); err != nil {
			return err
		}
	}
	// The topics without a gap come last. A backlog that fits in the checkpoint's
	// transaction is then never left past the old checkpoint, to be resynced too.
	if slices.ContainsFunc(s.routing.topics(), func(topic string) bool { return gaps.reasons[topic] == "" }) {
		if err := w.catchUp(ctx, gaps); err != nil {
			return err
		}
	}
	if err := s.checkpoint(ctx, w.batch, moment{found.view.Revision(), s.position.time}); err != nil {
		return err
	}
	maps.DeleteFunc(s.layout, func(topic string, _ topicLog) bool { return !s.routing.names(topic) })
	return nil
}

// resyncWriter spreads the records of one resync over transactions of bounded size.
type resyncWriter struct {
	*session
	view View
	// was is the routing of the last checkpoint.
	was   routing
	batch *batch
	// indexes counts the events that each partition has been given.
	indexes map[kafka.Partition]int
}

// placedEvent is an event with the partition that it goes to.
type placedEvent struct {
	to kafka.Partition
	api.Event
}

// begin commits the opening marks, with a note on the last checkpoint that says what they open.
//
// The note is needed because a resync hides its own cause. Its records refill a
// truncated topic, and may go to one that the next routes do not name. In a
// takeover the note also stops the other cluster, which would fence this one for ever.
func (w *resyncWriter) begin(ctx context.Context, last *api.Checkpoint, gaps gaps) error {
	unsuited := slices.DeleteFunc(gaps.topics(), func(topic string) bool { return !w.routing.names(topic) })
	if last == nil {
		unsuited = append(unsuited, w.routing.checkpoints())
	} else {
		noted := *last
		noted.Resync = &api.PendingResync{Cluster: w.view.Cluster(), Topics: gaps.topics(), NewEpoch: gaps.newEpoch}
		if err := w.batch.addCheckpoint(w.routing.main, noted); err != nil {
			return err
		}
	}
	if err := w.configureAll(unsuited, w.was); err != nil {
		return err
	}
	for p := range w.layout.partitions(gaps.topics()...) {
		if err := w.write(ctx, beginKey, placedEvent{p, api.Event{Type: api.EventResyncBegin}}); err != nil {
			return err
		}
	}
	return w.flush(ctx)
}

// restate writes the view's state on every partition of a topic, and then the closing marks.
func (w *resyncWriter) restate(ctx context.Context, topic string) (err error) {
	var state iter.Seq[placedEvent]
	if topic == w.routing.ownership() {
		state, err = w.ownershipState()
	} else {
		state, err = w.keyState(topic)
	}
	if err != nil {
		return err
	}
	for e := range state {
		if err := w.write(ctx, e.RecordKey(), e); err != nil {
			return err
		}
	}
	for p := range w.layout.partitions(topic) {
		if err := w.write(ctx, endKey, placedEvent{p, api.Event{Type: api.EventResyncEnd}}); err != nil {
			return err
		}
	}
	return nil
}

func (w *resyncWriter) write(ctx context.Context, key string, e placedEvent) error {
	if w.batch.full() {
		if err := w.flush(ctx); err != nil {
			return err
		}
	}
	e.Revision, e.Index, e.Time = w.view.Revision(), w.indexes[e.to], w.confirmed.time.UTC()
	e.Resync, e.Feed = true, w.routing.main
	w.indexes[e.to]++
	tombstone := e.Type == api.EventDelete && w.compacts(e.to.Topic)
	return w.batch.addEvent(e.to, key, e.Event, tombstone)
}

// compacts also knows the topics that are being given up, which stay as they were.
func (w *resyncWriter) compacts(topic string) bool {
	return w.routing.compacts(topic) || w.was.compacts(topic) && !w.routing.names(topic)
}

// catchUp adds the changes of the topics that have no gap. It leaves the last of them in the batch.
func (w *resyncWriter) catchUp(ctx context.Context, gaps gaps) (err error) {
	// Half-full from the resync, the batch might split a backlog that one transaction can hold.
	if w.batch.bytes > maxTransactionBytes/2 {
		err = w.flush(ctx)
	}
	for at := w.position; err == nil; err = w.flush(ctx) {
		w.batch.limit = maxTransactionBytes
		if at, err = w.fill(w.batch, w.view, at, gaps.reasons); err != nil || at.revision == w.view.Revision() {
			break
		}
	}
	return err
}

func (w *resyncWriter) flush(ctx context.Context) error {
	err := w.producer.commit(ctx, w.batch, w.layout)
	w.batch = newBatch(w.pace.bytes)
	return err
}

// retained calls visit with the key and value of each record that a partition still holds, but for tombstones.
func (w *resyncWriter) retained(p kafka.Partition, visit func(key, value []byte)) error {
	// Retention may have moved the start since the survey.
	start, err := w.client.Start(p)
	if err != nil {
		return err
	}
	for record, err := range w.client.Records(p, start, w.layout.at(p).cut) {
		if err != nil {
			return err
		}
		if record.Value != nil {
			visit(record.Key, record.Value)
		}
	}
	return nil
}
