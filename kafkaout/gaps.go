package kafkaout

import (
	"maps"
	"slices"

	"github.com/tenure/tenure/api"
)

// reason says why a topic needs a resync.
type reason string

const (
	noCheckpoint  reason = "there is no checkpoint"
	takenOver     reason = "the topics were taken over"
	forgotten     reason = "Kafka has lost checkpoints"
	recreated     reason = "the topic was recreated"
	repartitioned reason = "the topic was repartitioned"
	truncated     reason = "the topic was truncated"
	overflowed    reason = "the change log no longer reaches back to the checkpoint"
	interrupted   reason = "a resync was interrupted"
	rerouted      reason = "a route has changed"
	undone        reason = "Kafka has aborted records that it had committed"
	strayRecords  reason = "records lie past the checkpoint"
)

// voidsOffsets reports whether the offsets that consumers hold have lost their meaning.
func (r reason) voidsOffsets() bool {
	return slices.Contains([]reason{noCheckpoint, takenOver, forgotten, recreated, repartitioned, truncated}, r)
}

// gaps is what keeps the feed from going on where it stopped.
type gaps struct {
	// reasons holds the first reason that was found for each topic that needs a resync.
	reasons  map[string]reason
	newEpoch bool
}

func (g *gaps) add(why reason, topics ...string) {
	g.newEpoch = g.newEpoch || why.voidsOffsets()
	for _, topic := range topics {
		if g.reasons[topic] == "" {
			g.reasons[topic] = why
		}
	}
}

func (g *gaps) topics() []string { return slices.Sorted(maps.Keys(g.reasons)) }

// history is all that is known of what has been published.
type history struct {
	sighting
	// witnesses are checkpoints that this cluster knows it has committed.
	witnesses []api.Checkpoint
}

func historyOf(found sighting, committed *api.Checkpoint) history {
	h := history{sighting: found}
	if recorded, ok := found.view.Checkpoint(); ok {
		h.witnesses = append(h.witnesses, recorded)
	}
	if committed != nil {
		h.witnesses = append(h.witnesses, *committed)
	}
	h.witnesses = slices.DeleteFunc(h.witnesses, func(w api.Checkpoint) bool { return w.Cluster != found.view.Cluster() })
	return h
}

// lost reports whether Kafka lacks a checkpoint that was committed.
func (h history) lost() bool {
	return slices.ContainsFunc(h.witnesses, func(w api.Checkpoint) bool {
		if h.last == nil || h.last.Revision != w.Revision {
			return h.last == nil || h.last.Revision < w.Revision
		}
		for topic, offsets := range h.last.Offsets {
			if h.last.Epoch == w.Epoch && slices.Compare(offsets, w.Offsets[topic]) < 0 {
				return true
			}
		}
		return false
	})
}

// offsetsHold reports whether the topics still reach as far as every witness
// says. Then lost checkpoints were aborted late rather than cut off, no offset
// has been reused, and the feed can go on from the last one that is left.
func (h history) offsetsHold(found layout) bool {
	return !slices.ContainsFunc(h.witnesses, func(w api.Checkpoint) bool {
		for topic := range w.Offsets {
			if damage(&w, topic, found[topic]) != "" {
				return true
			}
		}
		return w.Epoch != h.last.Epoch
	})
}

// topics returns the topics that may hold live records.
func (h history) topics() []string {
	var topics []string
	if h.last != nil {
		topics = slices.AppendSeq(topics, maps.Keys(h.last.Offsets))
		if h.last.Resync != nil {
			topics = append(topics, h.last.Resync.Topics...)
		}
	}
	if h.lost() {
		for _, w := range h.witnesses {
			topics = slices.AppendSeq(topics, maps.Keys(w.Offsets))
		}
	}
	return topicSet(topics)
}

// probe reports whether any partition of a topic holds a committed record at or past its offset.
type probe func(topic string, from []int64) (bool, error)

// gaps compares the history with the routes and the topics as they are now.
func (h history) gaps(now routing, found layout, holdsRecords probe) (gaps, error) {
	g := gaps{reasons: map[string]reason{}}
	all := topicSet(now.topics(), h.topics())
	switch {
	case h.last == nil:
		replayable, err := h.replayable(now, found, holdsRecords)
		if err != nil {
			return g, err
		}
		if !replayable {
			g.add(noCheckpoint, all...)
		}
	case h.takeover() || h.last.Cluster != h.view.Cluster():
		g.add(takenOver, all...)
	case h.lost() && !h.offsetsHold(found):
		g.add(forgotten, all...)
	default:
		if err := h.compare(&g, now, found, holdsRecords); err != nil {
			return g, err
		}
	}
	// A topic that no route names is cleared out only if it is still there.
	maps.DeleteFunc(g.reasons, func(topic string, _ reason) bool {
		return len(found[topic].partitions) == 0 || topic == now.checkpoints()
	})
	return g, nil
}

// replayable reports whether the feed can start with the first revision.
func (h history) replayable(now routing, found layout, holdsRecords probe) (bool, error) {
	if h.lost() || h.view.Oldest() > 0 {
		return false, nil
	}
	for _, topic := range now.topics() {
		partitions := found[topic].partitions
		if slices.ContainsFunc(partitions, func(log partitionLog) bool { return log.start > 0 }) {
			return false, nil
		}
		if held, err := holdsRecords(topic, make([]int64, len(partitions))); held || err != nil {
			return false, err
		}
	}
	return true, nil
}

// compare finds the gaps since a checkpoint that is this cluster's newest.
func (h history) compare(g *gaps, now routing, found layout, holdsRecords probe) error {
	if h.last.Revision < h.view.Oldest() {
		g.add(overflowed, now.topics()...)
	}
	if pending := h.last.Resync; pending != nil {
		g.add(interrupted, pending.Topics...)
		g.newEpoch = pending.NewEpoch
	}
	g.add(rerouted, now.changedSince(routing{now.main, h.last.Routes})...)

	for _, topic := range now.topics() {
		if why := damage(h.last, topic, found[topic]); why != "" {
			g.add(why, topic)
		}
		if g.reasons[topic] != "" {
			continue
		}
		held, err := holdsRecords(topic, h.last.Offsets[topic])
		if err != nil {
			return err
		}
		if held {
			g.add(strayRecords, topic)
		}
	}
	return nil
}

// damage says how a topic differs from what a checkpoint says of it, or returns "".
// Retention does no damage: it is the consumers who must keep up with it.
func damage(last *api.Checkpoint, topic string, found topicLog) reason {
	offsets, listed := last.Offsets[topic]
	starts, id := last.StartOffsets[topic], last.TopicIDs[topic]
	switch {
	case !listed:
		return rerouted
	case id != "" && found.id != "" && id != found.id:
		return recreated
	case len(offsets) != len(found.partitions):
		return repartitioned
	}
	for i, log := range found.partitions {
		if log.end < offsets[i] || (i < len(starts) && log.start > starts[i]) {
			return truncated
		}
	}
	return ""
}
