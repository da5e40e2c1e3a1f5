package node

import (
	"context"
	"fmt"
	"slices"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/gossip"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/internal/version"
	"github.com/tenure/tenure/ownership"
)

const noLeader = "this node knows of no leader; check that a majority of the nodes is running and connected"

func (n *Node) status(ctx context.Context) api.Status {
	feed := n.feedStatus(ctx)
	_, notLoaded := n.relay.ReadStale()
	view := n.machine.View()
	status := api.Status{
		Name: n.config.Name, Version: version.String(), Cluster: n.dir.Cluster(), Format: view.Format(),
		Revision: view.Revision(), OldestRevision: view.Oldest(), Keys: view.Len(), Usage: view.Usage(), Kafka: feed,
		Loading: notLoaded != nil,
	}
	if n.consensus.isStarted() {
		status.Term, status.SnapshotIndex = n.consensus.replica.Term(), n.consensus.replica.SnapshotIndex()
	}
	leader, _ := n.consensus.Leader()
	peers, _ := n.gossip.Peers()
	for _, p := range peers {
		if p.ID == leader {
			status.Leader = p.Name
		}
	}

	if waiting := n.member.waitingFor(); waiting != "" {
		status.Problems = append(status.Problems, "this node is not ready: "+waiting)
	} else if leader == "" {
		status.Problems = append(status.Problems, noLeader)
	}
	if status.Loading {
		status.Problems = append(status.Problems, "this node has not loaded its data since it started, which takes a leader; until then it serves no reads, and its counts are too low")
	}
	for _, member := range n.members(view) {
		if member.ID == leader {
			status.Leader = member.Name
		}
		if member.Status == api.Unreachable {
			status.Problems = append(status.Problems, fmt.Sprintf("the member %q is unreachable; restart it, or remove it if it is gone for good", member.Name))
		}
	}
	if wait := view.Ownership().Moratorium(); wait > 0 {
		status.Problems = append(status.Problems, fmt.Sprintf("the cluster was restored, and grants nothing until it has had a leader for %v, in which the old leases run out", wait))
	}
	status.Problems = append(status.Problems, unownedProblems(view)...)
	status.Problems = append(status.Problems, n.disagreements(view)...)
	status.Problems = append(status.Problems, n.securityProblems(view)...)
	return status
}

// members returns a view's members. Only a leader keeps their status true, so
// on a node that has none, it is what the node's own gossip sees.
func (n *Node) members(view *fsm.View) []ownership.Member {
	members := view.Ownership().Members()
	if leader, _ := n.consensus.Leader(); leader != "" {
		return members
	}
	peers, _ := n.gossip.Peers()
	for i, member := range members {
		switch {
		case member.Status == api.Removed:
		case slices.ContainsFunc(peers, func(p gossip.Peer) bool { return p.ID == member.ID && p.Status == api.Alive }):
			members[i].Status = api.Alive
		default:
			members[i].Status = api.Unreachable
		}
	}
	return members
}

// feedStatus asks the leader, since only that runs a publisher.
func (n *Node) feedStatus(ctx context.Context) api.FeedStatus {
	view := n.machine.View()
	status := api.FeedStatus{State: api.FeedOff, Topic: view.Feed().Topic}
	if status.Topic == "" && len(n.config.Kafka.Brokers) == 0 {
		return status
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	answer, err := n.relay.CallOnce(ctx, &pb.Call{Request: &pb.Call_FeedStatus{FeedStatus: true}})
	if err != nil {
		checkpoint, _ := view.Checkpoint()
		status.State, status.PublishedRevision, status.Error = api.FeedUnreachable, checkpoint.Revision, "only the leader publishes, and none answers"
		return status
	}
	return answer.GetFeedStatus().API(status.Topic)
}

// disagreements lists where this node's flags differ from what the cluster has settled on.
func (n *Node) disagreements(view *fsm.View) (problems []string) {
	flags, feed := n.config.Kafka, view.Feed()
	differs := func(flag, mine, settled string) {
		if mine != settled {
			problems = append(problems, fmt.Sprintf("%s is %s on this node, but the cluster's feed was turned on with %s, which holds", flag, mine, settled))
		}
	}
	switch on := feed.Topic != ""; {
	case on && len(flags.Brokers) == 0:
		problems = append(problems, "this node has no --kafka-brokers, so the feed stops whenever it leads")
	case on:
		differs("--kafka-topic", flags.Topic, feed.Topic)
		differs("--kafka-prefix", flags.Prefix, feed.Prefix)
		differs("--kafka-partitions", fmt.Sprint(flags.Partitions), fmt.Sprint(feed.Partitions))
	case len(flags.Brokers) > 0 && view.Cluster() != "":
		problems = append(problems, "this node has --kafka-brokers, but the feed stays off until a node that has them leads")
	}
	return problems
}

// unownedProblems names the first few types that have entities with no owner.
func unownedProblems(view *fsm.View) (problems []string) {
	const shown = 5
	for c := range view.Ownership().Types("") {
		if c.Unowned == 0 {
			continue
		}
		if len(problems) == shown {
			return append(problems, "more types have entities with no owner; see tenure entity list --unowned")
		}
		problems = append(problems, fmt.Sprintf("nobody owns %d of the %d entities of the type %q; tenure entity list shows which, and tenure entity get says why", c.Unowned, c.Entities, c.Type))
	}
	return problems
}
