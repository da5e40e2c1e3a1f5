package kafka

import (
	"fmt"
	"time"

	"github.com/IBM/sarama"
)

// Append writes records to a partition, in one request and outside any
// transaction. After an error they may have been written all the same.
func (c *Client) Append(p Partition, records ...Record) (err error) {
	defer func() {
		if err != nil {
			err = c.explain(fmt.Errorf("write to %s: %w", p, err))
		}
	}()
	leader, err := c.Leader(p.Topic, p.Index)
	if err != nil {
		return err
	}
	const produceVersion, none = 9, -1
	now := time.Now()
	batch := &sarama.RecordBatch{
		Version: 2, ProducerID: none, ProducerEpoch: none, FirstSequence: none,
		FirstTimestamp: now, MaxTimestamp: now, LastOffsetDelta: int32(len(records) - 1),
	}
	for i, r := range records {
		batch.Records = append(batch.Records, &sarama.Record{Key: r.Key, Value: r.Value, OffsetDelta: int64(i)})
	}
	// The broker should give up first, so that it can say why.
	request := &sarama.ProduceRequest{Version: produceVersion, RequiredAcks: sarama.WaitForAll, Timeout: int32((c.connector.timeout * 3 / 4).Milliseconds())}
	request.AddBatch(p.Topic, p.Index, batch)
	reply, err := leader.Produce(request)
	if err != nil {
		return err
	}
	switch block := reply.GetBlock(p.Topic, p.Index); {
	case block == nil:
		return sarama.ErrIncompleteResponse
	case block.Err != sarama.ErrNoError:
		return block.Err
	}
	return nil
}
