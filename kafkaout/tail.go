package kafkaout

import (
	"fmt"
	"maps"
	"slices"

	"github.com/IBM/sarama"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/kafka"
)

const (
	fetchVersion = 12
	// markerBytes has room for a transaction's marker.
	markerBytes = 128
)

// recordEnd returns the offset after the last record that a checkpoint covers
// on a partition, or 0 if it knows of none.
func recordEnd(c *api.Checkpoint, p kafka.Partition) int64 {
	if int(p.Index) >= len(c.Markers[p.Topic]) {
		return 0
	}
	return max(offsetAt(c.Offsets[p.Topic], p.Index)-c.Markers[p.Topic][p.Index], 0)
}

// undone returns the topics in which the last record that a checkpoint covers is
// not followed by its commit marker. That a partition is long enough proves
// nothing: the marker and the records of an aborted transaction can refill a
// tail that a broker has lost. And a hanging transaction is aborted with the next.
func (s *session) undone(last *api.Checkpoint) (topics []string, err error) {
	markers := map[kafka.Partition]int64{}
	for p, log := range s.layout.partitions(s.routing.topics()...) {
		if at := recordEnd(last, p); at > 0 && log.start <= at && at < log.end {
			markers[p] = at
		}
	}
	byLeader, err := groupByLeader(s.client, maps.Keys(markers))
	if err != nil {
		return nil, err
	}
	for leader, unread := range byLeader {
		for len(unread) > 0 {
			batches, err := firstBatches(leader, unread, markers)
			if err != nil {
				return nil, err
			}
			for p, batch := range batches {
				// Where compaction has removed the marker, there is nothing to tell by.
				if batch != nil && batch.FirstOffset <= markers[p] && !commits(batch) {
					topics = append(topics, p.Topic)
				}
			}
			unread = slices.DeleteFunc(unread, func(p kafka.Partition) bool { _, read := batches[p]; return read })
		}
	}
	return topics, nil
}

// firstBatches fetches the batch at each partition's offset. A broker gives one
// that is larger than a marker only to the first partition that it serves, and
// none under a quota, so the others are left out. A nil batch means that there is none.
func firstBatches(leader *sarama.Broker, partitions []kafka.Partition, offsets map[kafka.Partition]int64) (map[kafka.Partition]*sarama.RecordBatch, error) {
	const anyLeaderEpoch = -1
	request := &sarama.FetchRequest{Version: fetchVersion, MaxBytes: int32(len(partitions) * markerBytes), SessionEpoch: -1}
	for _, p := range partitions {
		request.AddBlock(p.Topic, p.Index, offsets[p], markerBytes, anyLeaderEpoch)
	}
	reply, err := leader.Fetch(request)
	if err != nil {
		return nil, fmt.Errorf("fetch from %s: %w", leader.Addr(), err)
	}
	batches := map[kafka.Partition]*sarama.RecordBatch{}
	if len(reply.Blocks) == 0 && reply.ThrottleTime > 0 {
		return batches, nil // sarama waits before it sends again.
	}
	for _, p := range partitions {
		switch block := reply.GetBlock(p.Topic, p.Index); {
		case block == nil:
			return nil, topicErrorf(p.Topic, "fetch %s: %w", p, sarama.ErrIncompleteResponse)
		case block.Err != sarama.ErrNoError:
			return nil, topicErrorf(p.Topic, "fetch %s: %w", p, block.Err)
		case len(block.RecordsSet) > 0:
			if batch := block.RecordsSet[0].RecordBatch; batch != nil && !batch.PartialTrailingRecord {
				batches[p] = batch
			} else {
				batches[p] = nil // It follows one that compaction has emptied.
			}
		}
	}
	if len(batches) > 0 {
		return batches, nil
	}
	if len(partitions) == 1 {
		return map[kafka.Partition]*sarama.RecordBatch{partitions[0]: nil}, nil
	}
	return firstBatches(leader, partitions[:1], offsets)
}

// commits reports whether a batch is a commit marker. The key of a marker is a version and a type, of two bytes each.
func commits(batch *sarama.RecordBatch) bool {
	key := batch.Records[0].Key
	return batch.Control && len(key) == 4 && sarama.ControlRecordType(key[3]) == sarama.ControlRecordCommit
}
