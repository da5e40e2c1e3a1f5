package kafkaout

import (
	"maps"
	"slices"
	"strings"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/kafka"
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
	undone        reason = "Kafka has lost or aborted records that it had committed"
	leftOut       reason = "the topic was left out of the feed"
	strayRecords  reason = "records lie past the checkpoint"
)

// voidsOffsets reports whether the offsets that consumers hold have lost their meaning.
func (r reason) voidsOffsets() bool {
	return slices.Contains([]reason{noCheckpoint, takenOver, forgotten, recreated, repartitioned, truncated, leftOut}, r)
}

// gaps is what keeps the feed from going on where it stopped.
type gaps struct {
	// reasons holds the first reason that was found for each topic that needs a resync.
	reasons  map[string]reason
	newEpoch bool
}

func (g *gaps) add(why reason, topics ...string) {
	for _, topic := range topics {
		g.newEpoch = g.newEpoch || why.voidsOffsets()
		if g.reasons[topic] == "" {
			g.reasons[topic] = why
		}
	}
}

func (g *gaps) topics() []string { return slices.Sorted(maps.Keys(g.reasons)) }

// history is all that is known of what has been published.
type history struct {
	resumePoint
	// known are checkpoints that this cluster knows it has committed.
	known []api.Checkpoint
}

func historyOf(found resumePoint, committed *api.Checkpoint) history {
	h := history{resumePoint: found}
	if recorded, ok := found.view.Checkpoint(); ok {
		h.known = append(h.known, recorded)
	}
	if committed != nil {
		h.known = append(h.known, *committed)
	}
	h.known = slices.DeleteFunc(h.known, func(w api.Checkpoint) bool { return w.Cluster != found.view.Cluster() })
	return h
}

// lost reports whether Kafka lacks a checkpoint that was committed.
func (h history) lost() bool {
	return slices.ContainsFunc(h.known, func(w api.Checkpoint) bool {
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

// offsetsHold reports whether the topics still reach as far as every known checkpoint
// says. Then lost checkpoints were aborted late rather than cut off, no offset
// has been reused, and the feed can go on from the last one that is left.
func (h history) offsetsHold(found layout) bool {
	return !slices.ContainsFunc(h.known, func(w api.Checkpoint) bool {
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
		for _, w := range h.known {
			topics = slices.AppendSeq(topics, maps.Keys(w.Offsets))
		}
	}
	return topicSet(topics)
}

// listing returns the offsets of the checkpoint that lists this very topic, if one does.
func (h history) listing(topic, id string) (offsets []int64, listed bool) {
	var checkpoints []api.Checkpoint
	if h.last != nil {
		checkpoints = append(checkpoints, *h.last)
	}
	if h.lost() {
		checkpoints = append(checkpoints, h.known...)
	}
	for _, c := range checkpoints {
		if offsets, listed := c.Offsets[topic]; listed && sameTopic(c.TopicIDs[topic], id) {
			return offsets, true
		}
	}
	return nil, false
}

// sameTopic compares two ids, of which brokers may give none.
func sameTopic(a, b string) bool { return a == b || a == "" || b == "" }

// pending reports whether a resync of the topic was begun after the last checkpoint.
func (h history) pending(topic string) bool {
	return h.last != nil && h.last.Resync != nil && slices.Contains(h.last.Resync.Topics, topic)
}

// hadKeys reports whether, at the last checkpoint, there were keys whose longest
// match among the routes has the prefix. In doubt it says that there were.
func (h history) hadKeys(routes api.Routes, prefix string) bool {
	within := func(key string) bool { return strings.HasPrefix(key, prefix) && routes.Match(key).Prefix == prefix }
	for item := range h.view.Items(prefix, "") {
		if item.Revision <= h.last.Revision && within(item.Key) {
			return true
		}
	}
	changes, err := h.view.Changes(h.last.Revision)
	if err != nil {
		return true
	}
	created := map[string]bool{}
	for events := range changes {
		for _, e := range events {
			if !within(e.Key) || created[e.Key] {
				continue
			}
			if e.Type != api.EventPut || e.CreateRevision != e.Revision {
				return true
			}
			created[e.Key] = true
		}
	}
	return false
}

// gaps compares the history with the routes and the topics as they are now.
// strays says which topics hold committed records that no checkpoint covers.
func (h history) gaps(now routing, found layout, strays map[string]bool) gaps {
	g := gaps{reasons: map[string]reason{}}
	all := topicSet(now.topics(), h.topics())
	switch {
	case h.last == nil:
		if !h.replayable(now, strays) {
			g.add(noCheckpoint, all...)
		}
	case h.takeover() || h.last.Cluster != h.view.Cluster():
		g.add(takenOver, all...)
	case h.lost() && !h.offsetsHold(found):
		g.add(forgotten, all...)
	default:
		h.compare(&g, now, found, strays)
	}
	// A topic that no route names is cleared out only if it is still there.
	maps.DeleteFunc(g.reasons, func(topic string, _ reason) bool { return !found.has(topic) || topic == now.checkpoints() })
	return g
}

// replayable reports whether the feed can start with the first revision.
func (h history) replayable(now routing, strays map[string]bool) bool {
	return !h.lost() && h.view.Oldest() == 0 && !slices.ContainsFunc(now.topics(), func(topic string) bool { return strays[topic] })
}

// compare finds the gaps since a checkpoint that is this cluster's newest.
func (h history) compare(g *gaps, now routing, found layout, strays map[string]bool) {
	if h.last.Revision < h.view.Oldest() {
		g.add(overflowed, now.topics()...)
	}
	if pending := h.last.Resync; pending != nil {
		g.add(interrupted, pending.Topics...)
		g.newEpoch = pending.NewEpoch
	}
	was := now.at(h.last)
	g.add(rerouted, now.changedSince(was, h.hadKeys)...)

	for _, topic := range now.topics() {
		if _, listed := h.last.Offsets[topic]; !listed && was.names(topic) {
			g.add(leftOut, topic)
		}
		if why := damage(h.last, topic, found[topic]); why != "" {
			g.add(why, topic)
		}
		if strays[topic] {
			g.add(strayRecords, topic)
		}
	}
}

// damage says how a topic differs from what a checkpoint says of it, or returns "".
// Retention does no damage: it is the consumers who must keep up with it.
func damage(last *api.Checkpoint, topic string, found topicLog) reason {
	offsets, listed := last.Offsets[topic]
	starts, id := last.StartOffsets[topic], last.TopicIDs[topic]
	switch {
	case !listed:
		return rerouted
	case !sameTopic(id, found.id):
		return recreated
	case len(offsets) != len(found.partitions):
		return repartitioned
	}
	for i, log := range found.partitions {
		// The last record's commit marker follows it.
		marker := recordEnd(last, kafka.Partition{Topic: topic, Index: int32(i)})
		if log.end < offsets[i] || (marker > 0 && log.end <= marker) || (i < len(starts) && log.start > starts[i]) {
			return truncated
		}
	}
	return ""
}
