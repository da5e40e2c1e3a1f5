package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/node/internal/fleet"
	"github.com/tenure/tenure/ownership"
)

// Sample is what a node knows at one moment.
type Sample struct {
	Status api.Status
	// View is no older than Status.
	View         *fsm.View
	Ready, Leads bool
	CommitIndex  uint64
	Members      []ownership.Member
	// Peers counts the nodes in gossip, this one among them.
	Peers                       map[api.Liveness]int
	Connections, MaxConnections int
	Watches, MaxWatches         int
	Gateways                    fleet.Summary
}

// sampler is a collector that describes nothing beforehand, so that each metric is spelled once.
type sampler func() Sample

func (sampler) Describe(chan<- *prometheus.Desc) {}

func (sample sampler) Collect(out chan<- prometheus.Metric) {
	s := sample()
	status := s.Status
	info := prometheus.Labels{"name": status.Name, "version": status.Version, "cluster_id": status.Cluster}
	emit(out, "info", "Always 1. The labels say which node this is.", 1, info)
	gauge(out, "ready", "Whether this node has joined its cluster and has once caught up.", bit(s.Ready))

	gauge(out, "raft_has_leader", "Whether this node knows of a leader.", bit(status.Leader != ""))
	gauge(out, "raft_is_leader", "Whether this node leads.", bit(s.Leads))
	gauge(out, "raft_term", "The newest term that this node knows of.", status.Term)
	gauge(out, "raft_commit_index", "The last entry that this node knows to be committed.", s.CommitIndex)
	gauge(out, "raft_snapshot_index", "The last entry in this node's newest snapshot.", status.SnapshotIndex)

	for _, liveness := range []api.Liveness{api.Alive, api.Unreachable} {
		emit(out, "gossip_peers", "Nodes, this one included, by this node's own verdict.", s.Peers[liveness], prometheus.Labels{"status": string(liveness)})
	}
	for _, state := range []api.FeedState{api.FeedOff, api.FeedPublishing, api.FeedResyncing, api.FeedThrottled, api.FeedUnreachable, api.FeedBlocked} {
		emit(out, "feed_state", "1 for the state that the feed is in.", bit(status.Kafka.State == state), prometheus.Labels{"state": string(state)})
	}
	for _, problem := range status.Kafka.Problems {
		emit(out, "feed_problem", "1 for each problem of the feed. tenure kafka status gives its cure.", 1, prometheus.Labels{"cause": string(problem.Cause), "topic": problem.Topic})
	}
	if !status.Loading {
		s.collectState(out)
		collectGateways(out, s.Gateways)
	}

	gauge(out, "http_connections", "Open connections to the HTTP port.", s.Connections)
	gauge(out, "http_max_connections", "The limit on those.", s.MaxConnections)
	gauge(out, "watches", "Open watches.", s.Watches)
	gauge(out, "max_watches", "The limit on those.", s.MaxWatches)
}

// collectState gives what is read from the replicated state. A node that has not loaded that leaves it out.
func (s Sample) collectState(out chan<- prometheus.Metric) {
	status, table := s.Status, s.View.Ownership()
	members := map[api.Liveness]int{}
	for _, member := range s.Members {
		members[member.Status]++
	}
	for _, liveness := range []api.Liveness{api.Alive, api.Unreachable} {
		emit(out, "members", "Members, by the leader's verdict, or without one by this node's.", members[liveness], prometheus.Labels{"status": string(liveness)})
	}

	gauge(out, "revision", "The newest revision on this node.", status.Revision)
	gauge(out, "keys", "Keys in the store.", status.Keys)
	gauge(out, "entities", "Entities, owned or not.", table.Len())
	gauge(out, "unowned_entities", "Entities that nobody holds.", table.Unowned())
	gauge(out, "store_bytes", "What the keys and the entities count for against the quota.", status.Usage.StoreBytes)
	gauge(out, "store_quota_bytes", "The setting quota_bytes.", status.Usage.QuotaBytes)
	gauge(out, "change_log_bytes", "The size of the change log.", status.Usage.ChangeLogBytes)
	gauge(out, "change_log_max_bytes", "The setting change_log_max_bytes.", status.Usage.ChangeLogMaxBytes)
	gauge(out, "history_bytes", "What the keys' past versions count for against their budget.", status.Usage.HistoryBytes)
	gauge(out, "history_max_bytes", "The setting history_bytes.", status.Usage.HistoryMaxBytes)
	gauge(out, "history_held_bytes", "What recent deletes and large writes keep on top of that budget.", status.Usage.HistoryHeldBytes)

	revisions, age := s.feedLag()
	gauge(out, "feed_lag_revisions", "Revisions that Kafka has not received.", revisions)
	gauge(out, "feed_lag_seconds", "The age of the oldest change in the change log that Kafka has not received.", age.Seconds())
}

// collectGateways has no label from a report, so that gateways cannot make up series.
func collectGateways(out chan<- prometheus.Metric, s fleet.Summary) {
	gauge(out, "gateways_known", "Whether this node reads, and has room for, every gateway's report. If not, it gives no counts.", bit(s.Known))
	malformed := prometheus.NewDesc("tenure_gateway_malformed_reports_total", "Records on the gateways' topic that are not reports.", nil, nil)
	out <- prometheus.MustNewConstMetric(malformed, prometheus.CounterValue, float64(s.Malformed))
	if !s.Known {
		return
	}
	for state, n := range map[api.GatewayState]int{
		api.GatewayCurrent: s.Counts.Current, api.GatewayBehind: s.Counts.Behind, api.GatewayFailed: s.Counts.Failed, api.GatewaySilent: s.Counts.Silent,
	} {
		emit(out, "gateways", "Named mirrors, by their state.", n, prometheus.Labels{"state": string(state)})
	}
	gauge(out, "gateways_duplicate", "Running gateways that share their name with another.", s.Duplicates)
	gauge(out, "gateways_stalled_seconds", "The longest that a gateway which is behind has gone without applying anything.", s.Stalled.Seconds())
}

func (s Sample) feedLag() (revisions uint64, age time.Duration) {
	published := s.Status.Kafka.PublishedRevision
	if s.Status.Kafka.State == api.FeedOff || published >= s.View.Revision() {
		return 0, 0
	}
	unpublished, _ := s.View.Changes(max(published, s.View.Oldest())) // It fails only below Oldest.
	for events := range unpublished {
		age = max(time.Since(events[0].Time), 0)
		break
	}
	return s.View.Revision() - published, age
}

type number interface {
	int | int64 | uint64 | float64
}

func gauge[N number](out chan<- prometheus.Metric, name, help string, value N) {
	emit(out, name, help, value, nil)
}

func emit[N number](out chan<- prometheus.Metric, name, help string, value N, labels prometheus.Labels) {
	out <- prometheus.MustNewConstMetric(prometheus.NewDesc("tenure_"+name, help, nil, labels), prometheus.GaugeValue, float64(value))
}

func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}
