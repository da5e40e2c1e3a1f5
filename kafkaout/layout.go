package kafkaout

import (
	"iter"
	"maps"
	"slices"

	"github.com/tenure/tenure/internal/kafka"
)

// layout is what a session knows of its topics. As their only writer it can
// tell where each record will land, and any surprise means a possible gap.
type layout map[string]topicLog

type topicLog struct {
	id string
	// replicas is the least that any partition has.
	replicas   int
	partitions []partitionLog
}

type partitionLog struct {
	start int64
	// recordEnd is the offset after the last committed record, or 0 if none is known.
	recordEnd int64
	// cut is the offset for a checkpoint: all before it is accounted for.
	cut int64
	// end is where the next record should land. After a commit it lies one past
	// cut, to leave room for a marker that nobody has seen yet.
	end int64
	// marking is set while that marker may still be on its way.
	marking bool
}

// cutAfter returns what the cut will be once n more records are committed.
func (log *partitionLog) cutAfter(n int) int64 {
	if n == 0 {
		return log.cut
	}
	return log.end + int64(n)
}

func (l layout) has(topic string) bool { return len(l[topic].partitions) > 0 }

func (l layout) at(p kafka.Partition) *partitionLog { return &l[p.Topic].partitions[p.Index] }

// partitions yields the partitions of the named topics.
func (l layout) partitions(topics ...string) iter.Seq2[kafka.Partition, *partitionLog] {
	return func(yield func(kafka.Partition, *partitionLog) bool) {
		for _, topic := range topics {
			for i := range l[topic].partitions {
				if !yield(kafka.Partition{Topic: topic, Index: int32(i)}, &l[topic].partitions[i]) {
					return
				}
			}
		}
	}
}

func (l layout) topics() []string { return slices.Sorted(maps.Keys(l)) }

// advance accounts for a batch that has been committed. Its transaction could
// begin only once the markers of the one before were written.
func (l layout) advance(b *batch) {
	for topic := range l {
		for p, log := range l.partitions(topic) {
			n := len(b.records[p])
			if log.marking = n > 0; log.marking {
				log.cut = log.cutAfter(n)
				log.recordEnd, log.end = log.cut, log.cut+1
			}
		}
	}
}

// verify reports whether a new survey shows the topics just as the session left
// them. If so, it moves the cuts past the markers that have surely been written.
func (l layout) verify(found layout, routing routing) bool {
	for topic, known := range l {
		if found[topic].id != known.id || len(found[topic].partitions) != len(known.partitions) {
			return false
		}
		for p, log := range l.partitions(topic) {
			switch now := found.at(p); {
			case now.start > log.start && routing.compacts(topic):
				return false
			case now.end == log.end && !log.marking:
				log.cut = log.end
			case now.end != log.end && (now.end != log.cut || !log.marking):
				return false
			}
		}
	}
	return true
}
