// Package tail reads the changes that a feed holds, from all of its topics and
// partitions, in the order of their revisions.
//
// Of Tenure it imports only api, internal/backoff and internal/kafka.
package tail

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/backoff"
	"github.com/tenure/tenure/internal/kafka"
)

// Config says what to read, and where it goes.
type Config struct {
	Kafka api.KafkaConnection
	// Topic is the feed's main topic.
	Topic string
	// Prefix selects the keys. If it is "", none are read.
	Prefix string
	// Ownership selects the changes to ownership and membership.
	Ownership bool
	// OnlyNew passes over what the feed already holds.
	OnlyNew bool
	// UntilEnd stops at the newest checkpoint, where the default is to follow the feed.
	UntilEnd bool

	// Emit receives each change, and the value of its record. An error ends Run.
	Emit func(event api.Event, record []byte) error
	// Notef is told of what was passed over, and of trouble that Run is waiting out.
	Notef func(format string, args ...any)
}

// Run reads until the context ends, or to the end if that was asked for. It
// fails if Kafka does not answer at the start. Later it waits for Kafka to come
// back, and repeats no record.
func Run(ctx context.Context, config Config) error {
	t := &tailer{Config: config, connector: kafka.NewConnector(config.Kafka), topics: map[string]*topic{}, leftOut: map[string]bool{}}
	pause := backoff.Backoff{Min: 250 * time.Millisecond, Max: time.Second}
	for {
		err := t.session(ctx)
		switch {
		case t.UntilEnd:
			return err
		case ctx.Err() != nil:
			return nil
		case t.emitFailed, !t.connected:
			return err
		}
		t.noteTrouble(err)
		pause.Sleep(ctx)
	}
}

func (t *tailer) noteTrouble(err error) {
	if trouble := err.Error(); trouble != t.trouble {
		t.trouble = trouble
		t.Notef("waiting: %s", trouble)
	}
}

type tailer struct {
	Config
	connector *kafka.Connector
	kafka     *kafka.Client
	topics    map[string]*topic
	// leftOut holds the topics that had no offsets in the last checkpoint that selected them.
	leftOut map[string]bool

	connected, emitFailed bool
	// searched is set once the topics that may hold the past of an unpublished prefix have been found.
	searched bool
	// trouble is the last one noted, so that it is noted once.
	trouble string
}

// topic is how far one topic has been read.
type topic struct {
	id         string
	partitions []*stream
}

func (t *tailer) session(ctx context.Context) (err error) {
	if t.kafka, err = t.connector.Connect(ctx); err != nil {
		return err
	}
	defer t.kafka.Close()
	t.kafka.OnThrottle = t.noteTrouble

	checkpoint, checkpoints, err := t.kafka.FollowCheckpoints(t.Topic)
	if !t.connected && (err == nil || errors.Is(err, kafka.ErrNoTopic)) {
		t.connected = true
		if t.OnlyNew && checkpoint != nil {
			t.skipTo(*checkpoint)
		}
	}
	for ; err == nil; checkpoint, err = checkpoints.Next() {
		if checkpoint != nil {
			if err := t.readTo(*checkpoint); err != nil {
				return err
			}
			t.trouble = ""
		}
		if t.UntilEnd {
			return nil
		}
	}
	return err
}

// selected returns the topics that hold what was asked for, under a checkpoint's routes.
func (t *tailer) selected(checkpoint api.Checkpoint) (names []string) {
	if t.Prefix != "" {
		for _, route := range kafka.Carrying(checkpoint.Routes, t.Prefix) {
			names = append(names, route.Topic)
		}
	}
	if t.Ownership {
		names = append(names, api.OwnershipTopic(t.Topic))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (t *tailer) skipTo(checkpoint api.Checkpoint) {
	for name, offsets := range checkpoint.Offsets {
		known := &topic{id: checkpoint.TopicIDs[name]}
		for i, offset := range offsets {
			known.partitions = append(known.partitions, newStream(kafka.Partition{Topic: name, Index: int32(i)}, offset))
		}
		t.topics[name] = known
	}
}

// readTo emits what lies before a checkpoint. Stopping there, rather than at
// each partition's end, is what lets the partitions be merged in order.
func (t *tailer) readTo(checkpoint api.Checkpoint) error {
	var streams []*stream
	selected := t.selected(checkpoint)
	if !t.searched {
		if err := t.findPast(checkpoint, selected); err != nil {
			return err
		}
		t.searched = true
	}
	for _, name := range selected {
		if t.noteLeftOut(name, checkpoint) {
			continue // Its cursors wait for it to come back.
		}
		known, err := t.aim(name, checkpoint)
		if err != nil {
			return err
		}
		streams = append(streams, known.partitions...)
	}
	// A topic that has lost its routes is in no further checkpoint. Read it to its end.
	for _, name := range slices.Sorted(maps.Keys(t.topics)) {
		for _, s := range t.topics[name].partitions {
			if s.followed && !slices.Contains(selected, name) {
				if end, err := t.kafka.StableEnd(s.cursor.Partition); err == nil {
					s.end, streams = end, append(streams, s)
				} else if !errors.Is(err, kafka.ErrNoTopic) {
					return err
				}
			}
		}
	}
	if err := t.merge(streams); err != nil {
		return err
	}
	for name, known := range t.topics {
		for _, s := range known.partitions {
			s.followed, s.keysOnly = slices.Contains(selected, name) && !t.leftOut[name], false
		}
	}
	return nil
}

// findPast prepares to read, once, the topics that may hold earlier records of a
// prefix that no route publishes now. Nothing says which they are, so it takes all that it may read.
func (t *tailer) findPast(checkpoint api.Checkpoint, selected []string) error {
	if t.Prefix == "" || checkpoint.Routes.Match(t.Prefix).Topic != "" {
		return nil
	}
	candidates := append(slices.Collect(maps.Keys(checkpoint.Offsets)), t.Topic)
	slices.Sort(candidates)
	searched := slices.Clone(selected)
	for _, name := range slices.Compact(candidates) {
		if t.OnlyNew || name == api.OwnershipTopic(t.Topic) || slices.Contains(selected, name) {
			continue
		}
		found, err := t.kafka.Describe(name)
		if errors.Is(err, kafka.ErrForbidden) || (err == nil && len(found) == 0) {
			continue
		} else if err != nil {
			return err
		}
		past := &topic{id: found[name].ID}
		for i := range int32(found[name].Partitions) {
			p := kafka.Partition{Topic: name, Index: i}
			start, err := t.kafka.Start(p)
			if err != nil {
				return err
			}
			past.partitions = append(past.partitions, &stream{cursor: kafka.NewCursor(p, start), followed: true, keysOnly: true})
		}
		t.topics[name], searched = past, append(searched, name)
	}
	switch {
	case len(kafka.Carrying(checkpoint.Routes, t.Prefix)) > 0:
	case t.OnlyNew:
		t.Notef("no route publishes %s now", t.Prefix)
	default:
		t.Notef("no route publishes %s now; looking for its earlier records in the topics %s", t.Prefix, searched)
	}
	return nil
}

// noteLeftOut reports whether a checkpoint leaves a topic out, and says so when that begins.
func (t *tailer) noteLeftOut(name string, checkpoint api.Checkpoint) bool {
	leftOut := len(checkpoint.Offsets[name]) == 0
	if leftOut && !t.leftOut[name] {
		t.Notef("the topic %s is left out of the feed, so it is not read; see tenure kafka status", name)
	}
	t.leftOut[name] = leftOut
	return leftOut
}

// aim sets each partition of a topic to end at the checkpoint.
func (t *tailer) aim(name string, checkpoint api.Checkpoint) (*topic, error) {
	known, id := t.topics[name], checkpoint.TopicIDs[name]
	if known != nil && known.id != id {
		t.Notef("the topic %s was recreated; reading it from its start", name)
	}
	if known == nil || known.id != id {
		known = &topic{id: id}
		t.topics[name] = known
	}
	for i, end := range checkpoint.Offsets[name] {
		if i == len(known.partitions) {
			p := kafka.Partition{Topic: name, Index: int32(i)}
			start, err := t.kafka.Start(p)
			if err != nil {
				return nil, fmt.Errorf("read the topic %s: %w", name, err)
			}
			known.partitions = append(known.partitions, newStream(p, start))
		}
		known.partitions[i].end = end
	}
	return known, nil
}
