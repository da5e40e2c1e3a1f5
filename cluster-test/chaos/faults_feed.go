package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/chaos/internal/history"
	"github.com/tenure/tenure/cluster-test/internal/faultnet"
	"github.com/tenure/tenure/cluster-test/internal/rig"
)

// The steps of a publisher, by the requests that it makes.
var (
	startingSteps    = []kmsg.Key{kmsg.Fetch, kmsg.FindCoordinator, kmsg.InitProducerID}
	transactionSteps = []kmsg.Key{kmsg.AddPartitionsToTxn, kmsg.Produce, kmsg.EndTxn}
)

func isStep(step kmsg.Key) func(request []byte) bool {
	return func(request []byte) bool { return kmsg.Key(binary.BigEndian.Uint16(request[4:])) == step }
}

func toKafka(n *rig.Node) faultnet.Link {
	return faultnet.Link{Plane: faultnet.Kafka, From: n.Name, To: rig.KafkaHost}
}

func loseKafkaReply(r *round) string {
	step, leader := pick(r.random, transactionSteps), r.leader()
	if leader == nil || !soon(closed(r.Net.LoseReply(toKafka(leader), isStep(step)))) {
		return ""
	}
	return fmt.Sprintf("to %s of %s", step.Name(), leader.Name)
}

// stopPublisher freezes or kills the leader at one of its requests, and holds that
// back in the network. A successor must publish regardless. Then the request
// arrives, late, and a frozen publisher carries on from where it was.
func stopPublisher(r *round) string {
	step, kill := pick(r.random, slices.Concat(startingSteps, transactionSteps, transactionSteps)), r.random.IntN(3) == 0
	r.awaitFeed("the feed to run", r.members[0])
	leader := r.leader()
	if leader == nil {
		return ""
	}
	caught, released := make(chan struct{}), make(chan struct{})
	defer close(released)
	var first sync.Once
	r.Net.LoseReply(toKafka(leader), func(request []byte) bool {
		if isStep(step)(request) {
			first.Do(func() { close(caught) })
			<-released
		}
		return false
	})
	if slices.Contains(startingSteps, step) { // An error makes it start again.
		r.Net.LoseReply(toKafka(leader), isStep(kmsg.EndTxn))
	}
	if !soon(closed(caught)) {
		return ""
	}

	r.take(leader)
	how := "frozen"
	if kill {
		how = "killed"
		leader.Kill()
		r.later(func() { r.start(leader) })
	} else {
		r.freeze(leader)
	}
	detail := fmt.Sprintf("%s is %s at %s", leader.Name, how, step.Name())
	r.awaitFeed("a successor to publish while "+detail, r.healthy[0])
	return detail
}

func (r *run) groupsTopic() string { return r.Topic + ".groups" }

// reroute moves the groups of keys to a second topic, or back. It is no fault by
// itself: it starts a resync for the others to interrupt.
func reroute(r *round) string {
	ctx := context.Background()
	list, err := r.operator.client.Routes(ctx)
	if err != nil {
		return ""
	}
	r.record.Intend(history.Intent{Reason: history.Resynced})
	to := r.Topic
	if list.Routes.Match(groupsPrefix).Topic == r.Topic {
		to = r.groupsTopic()
		_, err = r.operator.client.SetRoute(ctx, api.Route{Prefix: groupsPrefix, Topic: to})
	} else {
		_, err = r.operator.client.RemoveRoute(ctx, groupsPrefix)
	}
	if err != nil {
		return ""
	}
	return groupsPrefix + " to " + to
}
