package kafkaout

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/kafka"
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
		retry := !s.retryAt.IsZero() && time.Now().After(s.retryAt)
		if retry || len(s.status.grants()) > 0 || !s.routing.equal(routingOf(view.Feed())) {
			return errReplan
		}
		// A heartbeat vouches for the topics, so it follows the audit. A change does not wait for one.
		if view.Revision() == s.position.revision {
			if err := s.audit(); err != nil {
				return err
			}
		}
		if err := s.publish(ctx, view); err != nil {
			return err
		}
		if time.Since(s.surveyed) >= heartbeat {
			if err := s.audit(); err != nil {
				return err
			}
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
	if err != nil {
		return err
	}
	if !s.layout.verify(found, s.routing) {
		return errReplan
	}
	s.status.setWeak(s.weakTopics(found))
	return nil
}

// publish commits one transaction: the next whole revisions of the view, if any, and their checkpoint.
func (s *session) publish(ctx context.Context, view View) error {
	b := newBatch(s.pace.bytes)
	reached, err := s.fill(b, view, s.position, nil)
	if err != nil {
		return err
	}
	// Under load most of a transaction's time goes on waiting until it may begin.
	// What is committed meanwhile need not wait for the next.
	if err := s.producer.open(ctx, b); err != nil {
		return err
	}
	if newer := s.src.Newest(); newer.Revision() > view.Revision() && s.routing.equal(routingOf(newer.Feed())) {
		if reached, err = s.fill(b, newer, reached, nil); err != nil {
			return err
		}
	}
	return s.checkpoint(ctx, b, reached)
}

// fill adds the changes that follow a moment, but for those of the skipped
// topics, until the batch takes no more or the view is reached. It returns how far it got.
func (s *session) fill(b *batch, view View, from moment, skip map[string]reason) (moment, error) {
	changes, err := view.Changes(from.revision)
	if errors.Is(err, api.ErrCompacted) {
		return from, errReplan
	}
	if err != nil {
		return from, fmt.Errorf("read the change log: %w", err)
	}
	var targets []kafka.Partition
	for events := range changes {
		if b.full() {
			return from, nil
		}
		targets = targets[:0]
		for _, e := range events {
			var to kafka.Partition
			if topic := s.routing.topicOf(e); topic != "" && skip[topic] == "" {
				if to = s.layout.place(topic, e.RecordKey()); b.open && b.records[to] == nil {
					return from, nil
				}
			}
			targets = append(targets, to)
		}
		for i, e := range events {
			from = moment{e.Revision, later(from.time, e.Time)}
			if to := targets[i]; to.Topic != "" {
				if err := b.addEvent(to, e.RecordKey(), e, e.Type == api.EventDelete && s.routing.compacts(to.Topic)); err != nil {
					return from, err
				}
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
		Routes: append(api.Routes{}, s.routing.routes...), Offsets: api.Offsets{}, Markers: api.Offsets{},
		TopicIDs: map[string]string{}, StartOffsets: api.Offsets{},
	}
	for _, topic := range s.routing.topics() {
		if id := s.layout[topic].id; id != "" {
			checkpoint.TopicIDs[topic] = id
		}
		compacted := s.routing.compacts(topic)
		for p, log := range s.layout.partitions(topic) {
			n, markers := len(b.records[p]), int64(0)
			if n == 0 {
				markers = log.cut - log.recordEnd
			}
			checkpoint.Offsets[topic] = append(checkpoint.Offsets[topic], log.cutAfter(n))
			checkpoint.Markers[topic] = append(checkpoint.Markers[topic], markers)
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
	if !s.committedAny {
		s.joining = nil
		s.status.setHeld(s.held)
		s.status.spend(s.granted)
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
