package kafkaout

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tenure/tenure/api"
)

// heartbeat is how often an idle feed writes a checkpoint, and how often any feed checks its topics.
const heartbeat = 2 * time.Second

// follow publishes each change as soon as the transaction before it has ended.
// Whatever is committed meanwhile shares the next one.
func (s *session) follow(ctx context.Context) error {
	for {
		view, err := s.await(ctx)
		if err != nil {
			return err
		}
		if !s.routing.equal(routingOf(view.Feed())) {
			return errReplan
		}
		if time.Since(s.surveyed) >= heartbeat {
			if err := s.audit(); err != nil {
				return err
			}
		}
		if err := s.publish(ctx, view); err != nil {
			return err
		}
	}
}

// await returns a view that has something to publish or, after a heartbeat without one, a confirmed view.
func (s *session) await(ctx context.Context) (View, error) {
	idle := time.NewTimer(heartbeat)
	defer idle.Stop()
	for {
		view := s.src.Newest()
		if view.Revision() > s.position.revision {
			return view, ctx.Err()
		}
		select {
		case <-view.Superseded():
		case <-idle.C:
			return s.confirm(ctx)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// audit notices what has befallen the topics that no record was sent to.
func (s *session) audit() error {
	s.surveyed = time.Now()
	found, err := survey(s.client, s.layout.topics())
	if err == nil && !s.layout.verify(found, s.routing) {
		return errReplan
	}
	return err
}

// publish commits one transaction: the next whole revisions of the view, if any, and their checkpoint.
func (s *session) publish(ctx context.Context, view View) error {
	b := newBatch()
	reached, err := s.fill(b, view, s.position, nil)
	if err != nil {
		return err
	}
	return s.checkpoint(ctx, b, reached)
}

// fill adds the changes that follow a moment, but for those of the skipped
// topics, until the batch is full or the view is reached. It returns how far it got.
func (s *session) fill(b *batch, view View, from moment, skip map[string]reason) (moment, error) {
	changes, err := view.Changes(from.revision)
	if errors.Is(err, api.ErrCompacted) {
		return from, errReplan
	}
	if err != nil {
		return from, fmt.Errorf("read the change log: %w", err)
	}
	for events := range changes {
		if b.full() {
			return from, nil
		}
		for _, e := range events {
			from = moment{e.Revision, later(from.time, e.Time)}
			topic := s.routing.topicOf(e)
			if topic == "" || skip[topic] != "" {
				continue
			}
			key, tombstone := []byte(e.RecordKey()), e.Type == api.EventDelete && s.routing.compacts(topic)
			if err := b.addEvent(s.layout.place(topic, key), key, e, tombstone); err != nil {
				return from, err
			}
		}
	}
	return moment{view.Revision(), from.time}, nil
}

// checkpoint commits a batch that completes a revision, with the checkpoint that says so.
// The offsets can be known beforehand because the producer commits only if they come true.
func (s *session) checkpoint(ctx context.Context, b *batch, at moment) error {
	if at.revision >= s.confirmed.revision {
		at.time = later(at.time, s.confirmed.time)
	}
	checkpoint := api.Checkpoint{
		Type: api.EventCheckpoint, Cluster: s.src.Newest().Cluster(), Epoch: s.epoch, Revision: at.revision, Time: at.time.UTC(),
		Routes: append(api.Routes{}, s.routing.routes...), Offsets: api.Offsets{}, TopicIDs: map[string]string{}, StartOffsets: api.Offsets{},
	}
	for _, topic := range s.routing.topics() {
		if id := s.layout[topic].id; id != "" {
			checkpoint.TopicIDs[topic] = id
		}
		compacted := s.routing.compacts(topic)
		for p, log := range s.layout.partitions(topic) {
			checkpoint.Offsets[topic] = append(checkpoint.Offsets[topic], log.cutAfter(len(b.records[p])))
			if compacted {
				checkpoint.StartOffsets[topic] = append(checkpoint.StartOffsets[topic], log.start)
			}
		}
	}
	if err := b.addCheckpoint(s.routing.main, checkpoint); err != nil {
		return err
	}
	if err := s.producer.commit(ctx, b, s.layout); err != nil {
		return err
	}
	s.status.published(at.revision)
	s.recorder.offer(checkpoint, b.bytes, !s.committedAny)
	s.position, s.committed, s.committedAny = at, &checkpoint, true
	return nil
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
