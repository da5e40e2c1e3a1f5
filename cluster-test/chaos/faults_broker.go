package main

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/chaos/internal/history"
	"github.com/tenure/tenure/internal/testutil/kafkatest"
)

// awaitBrokers waits until every replica is in sync again. How long that takes is Kafka's affair.
func (r *run) awaitBrokers() {
	if r.brokers > 1 {
		r.must(r.kafka.AwaitInSync())
	}
}

// restartKafka stops or kills a broker. A lone one can lose some of a transaction's
// markers, which costs a resync. With three, the feed must go on without it.
func restartKafka(r *round) string {
	broker, how := pick(r.random, r.kafka.Brokers), "kill -9"
	if r.brokers == 1 {
		r.record.Intend(history.Intent{Reason: history.Resynced})
	}
	r.later(func() {
		if r.brokers > 1 {
			r.awaitFeed(fmt.Sprint("the feed to go on without broker ", broker.ID), r.members[0])
		}
		r.must(broker.Restart())
		r.awaitBrokers()
	})
	if r.random.IntN(2) == 0 {
		broker.Kill()
	} else {
		how = "SIGTERM"
		r.must(broker.Stop())
	}
	return fmt.Sprintf("broker %d, after %s", broker.ID, how)
}

// restartBrokersInTurn goes on behind the faults that are stacked on it.
func restartBrokersInTurn(r *round) string {
	var restarts errgroup.Group
	restarts.Go(func() error {
		for _, broker := range r.kafka.Brokers {
			if err := errors.Join(broker.Restart(), r.kafka.AwaitInSync()); err != nil {
				return err
			}
		}
		return nil
	})
	r.later(func() { r.must(restarts.Wait()) })
	return "each once the one before is in sync"
}

type topicPartition struct {
	topic  string
	number int32
}

// partitionLeaders returns who leads the partitions that the feed needs.
func (r *run) partitionLeaders() (all []topicPartition, leaders map[topicPartition]*kafkatest.Broker) {
	leaders = make(map[topicPartition]*kafkatest.Broker)
	for _, topic := range []string{r.Topic, r.groupsTopic(), api.OwnershipTopic(r.Topic), api.CheckpointTopic(r.Topic), "__transaction_state"} {
		for number := range int32(partitions) {
			if leader, err := r.kafka.Leader(topic, number); err == nil { // Some topics have fewer, or do not exist.
				all = append(all, topicPartition{topic, number})
				leaders[topicPartition{topic, number}] = leader
			}
		}
	}
	return all, leaders
}

// freezeBroker freezes a broker that the feed needs. Once others lead its
// partitions, the feed and the mirror have one timeout in which to go on.
func freezeBroker(r *round) string {
	r.awaitMirror("the mirror to follow", 0)
	all, leaders := r.partitionLeaders()
	if len(all) == 0 {
		return ""
	}
	broker := leaders[pick(r.random, all)]
	led := slices.DeleteFunc(all, func(p topicPartition) bool { return leaders[p] != broker })
	r.must(broker.Freeze())
	r.later(func() {
		r.must(broker.Thaw())
		r.awaitBrokers()
	})
	r.await("Kafka to move a frozen broker's partitions", func() error {
		for _, p := range led {
			if leader, err := r.kafka.Leader(p.topic, p.number); err != nil || leader == broker {
				return errors.Join(err, fmt.Errorf("%v has no new leader", p))
			}
		}
		return nil
	})
	r.awaitMirror("the feed and the mirror to go on without a frozen broker", kafkaTimeout)
	return fmt.Sprintf("broker %d, which led %v", broker.ID, led)
}

// A tailCut is a loss of records, and where the topic of checkpoints ended at the time.
type tailCut struct {
	history.Loss
	nextCheckpoint int64
}

// loseTail kills every broker, and takes the last transaction or two of one partition
// off all its replicas, as a power cut can: Kafka acknowledges what it has not synced.
func loseTail(r *round) string {
	r.awaitFeed("the feed to run", r.members[0])
	r.record.Intend(history.Intent{Reason: history.Resynced})
	for _, broker := range r.kafka.Brokers {
		broker.Kill()
	}
	r.later(func() {
		var restarts errgroup.Group
		for _, broker := range r.kafka.Brokers {
			restarts.Go(broker.Restart)
		}
		r.must(restarts.Wait())
		r.awaitBrokers()
		r.awaitMirror("the feed and the mirror to go on after a lost tail", 0)
	})

	topic, partition := pick(r.random, []string{r.Topic, api.OwnershipTopic(r.Topic)}), r.random.Int32N(partitions)
	batches, checkpoints := r.replicated(topic, partition), r.replicated(api.CheckpointTopic(r.Topic), 0)
	var transactions []int64
	for i, batch := range batches {
		if !batch.Marker && (i == 0 || batches[i-1].Marker) {
			transactions = append(transactions, batch.First)
		}
	}
	if len(transactions) == 0 || len(checkpoints) == 0 {
		return ""
	}
	offset := pick(r.random, transactions[max(0, len(transactions)-2):])
	for _, broker := range r.kafka.Brokers {
		r.must(broker.CutTail(topic, partition, offset))
	}
	r.cuts = append(r.cuts, tailCut{history.Loss{Topic: topic, Partition: int(partition), Offset: offset}, checkpoints[len(checkpoints)-1].Last + 1})
	return fmt.Sprintf("partition %d of %s, from offset %d on", partition, topic, offset)
}

// replicated returns the batches of a partition that every broker has.
func (r *run) replicated(topic string, partition int32) (shortest []kafkatest.Batch) {
	fewest := math.MaxInt
	for _, broker := range r.kafka.Brokers {
		batches, err := broker.Batches(topic, partition)
		r.must(err)
		if len(batches) < fewest {
			shortest, fewest = batches, len(batches)
		}
	}
	return shortest
}
