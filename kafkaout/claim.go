package kafkaout

import (
	"bytes"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/kafka"
)

// holdTime is how long a topic is left out before the feed looks at it again.
const holdTime = 10 * time.Second

// hold keeps a routed topic out of the feed, while the others go on. Checkpoints
// name its route and lack its offsets, so that its consumers know that they are stale.
type hold struct {
	problem api.FeedProblem
	until   time.Time
}

// hold leaves the problem's topic out of this session.
func (s *session) hold(h hold) {
	topic := h.problem.Topic
	delete(s.layout, topic)
	if !s.routing.names(topic) {
		return // It was only to be cleared out.
	}
	h.problem.Message += "; the other topics go on"
	s.routing.held, s.held = append(s.routing.held, topic), append(s.held, h.problem)
	if s.retryAt.IsZero() || h.until.Before(s.retryAt) {
		s.retryAt = h.until
	}
}

// claim leaves out the topics that are somebody else's, before anything is
// written to them. It returns which of the others hold committed records that no
// checkpoint covers. open has the first undecided offset of the partitions that have one.
//
// A topic is this feed's if a checkpoint lists it, and no other feed has resynced
// it since. A topic that none lists must be unused, or end in a resync of this
// feed's, as one does that a route has given up.
func (s *session) claim(h history, open map[kafka.Partition]int64) (strays map[string]bool, err error) {
	strays = map[string]bool{}
	for _, topic := range without(s.layout.topics(), s.granted, []string{s.routing.checkpoints()}) {
		var objection string
		if offsets, listed := h.listing(topic, s.layout[topic].id); listed {
			// Resyncs did not always name their feed. One of ours that did not is in the notes, unless they are lost.
			strays[topic], objection, err = s.inspectListed(topic, offsets, open, h.lost() || h.pending(topic))
		} else if !h.pending(topic) {
			strays[topic], objection, err = s.inspectUnlisted(topic, open)
		}
		if err != nil {
			return nil, topicErrorf(topic, "see whose the topic %s is: %w", topic, err)
		}
		if objection != "" {
			s.hold(hold{until: time.Now().Add(holdTime), problem: api.FeedProblem{Cause: api.FeedForeignTopic, Topic: topic, Message: fmt.Sprintf(
				"the topic %s %s, so it is left untouched; route to another topic, or run `tenure kafka takeover` to publish over it", topic, objection)}})
		}
	}
	return strays, nil
}

func (s *session) inspectListed(topic string, offsets []int64, open map[kafka.Partition]int64, mayBeUnnamed bool) (strays bool, objection string, err error) {
	for record, err := range s.recordsPast(topic, offsets, open) {
		if err != nil {
			return false, "", err
		}
		strays = true
		switch feed, isResync := resyncFeed(record); {
		case isResync && feed == "" && !mayBeUnnamed:
			return true, "has been taken by another Tenure cluster", nil
		case feed != "" && feed != s.routing.main:
			return true, fmt.Sprintf("has been taken by the Tenure cluster whose main topic is %.250q", feed), nil
		}
	}
	return strays, "", nil
}

func (s *session) inspectUnlisted(topic string, open map[kafka.Partition]int64) (ours bool, objection string, err error) {
	expired := false
	for p, log := range s.layout.partitions(topic) {
		if _, undecided := open[p]; undecided {
			return false, "has another producer's open transaction", nil
		}
		if expired = expired || log.start > 0; log.start == log.end {
			continue
		}
		last, _, err := s.client.LastRecord(p, log.start)
		if err != nil {
			return false, "", err
		}
		if last == nil {
			continue
		}
		switch feed, _ := resyncFeed(*last); feed {
		case s.routing.main:
			ours = true
		case "":
			return false, "holds records of another application or cluster", nil
		default:
			return false, fmt.Sprintf("holds records of the Tenure cluster whose main topic is %.250q", feed), nil
		}
	}
	if expired && !ours {
		return false, "has been in use before, and its records have expired", nil
	}
	return ours, "", nil
}

// resyncFeed returns the feed that a record of a resync names. Anyone may have written the record.
func resyncFeed(record kafka.Record) (feed string, isResync bool) {
	var e api.Event
	if !bytes.Contains(record.Value, []byte(`"resync":true`)) || e.UnmarshalJSON(record.Value) != nil || !e.Resync {
		return "", false
	}
	return e.Feed, true
}

// recordsPast yields a topic's committed records from the offsets on. It asks
// about all partitions at once, as it is on the path of every failover.
func (s *session) recordsPast(topic string, offsets []int64, open map[kafka.Partition]int64) iter.Seq2[kafka.Record, error] {
	end := func(c *kafka.Cursor) int64 {
		if stable, undecided := open[c.Partition]; undecided {
			return stable
		}
		return s.layout.at(c.Partition).end
	}
	return func(yield func(kafka.Record, error) bool) {
		var cursors []*kafka.Cursor
		for p, log := range s.layout.partitions(topic) {
			cursors = append(cursors, kafka.NewCursor(p, max(offsetAt(offsets, p.Index), log.start)))
		}
		for {
			for _, cursor := range cursors {
				for record, ok := cursor.Take(end(cursor)); ok; record, ok = cursor.Take(end(cursor)) {
					if !yield(record, nil) {
						return
					}
				}
			}
			if cursors = slices.DeleteFunc(cursors, func(c *kafka.Cursor) bool { return !c.Starved(end(c)) }); len(cursors) == 0 {
				return
			}
			if err := s.client.Advance(cursors...); err != nil {
				yield(kafka.Record{}, err)
				return
			}
		}
	}
}

// offsetAt returns 0 for a partition that the offsets do not know.
func offsetAt(offsets []int64, index int32) int64 {
	if int(index) < len(offsets) {
		return offsets[index]
	}
	return 0
}
