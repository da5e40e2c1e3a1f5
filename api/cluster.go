package api

// Status is what one node knows of the cluster. It needs no quorum.
type Status struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	// Cluster is the cluster's id, or "" until the node has formed or found one.
	Cluster string `json:"cluster"`
	// Format is the format of the log and the snapshots that the cluster writes.
	Format uint32 `json:"format"`
	// Leader is the leader's name, or "" if the node knows of none.
	Leader   string `json:"leader"`
	Term     uint64 `json:"term"`
	Revision uint64 `json:"revision"`
	// OldestRevision is the oldest revision at which the store can be read.
	OldestRevision uint64 `json:"oldest_revision"`
	// SnapshotIndex is the position in the Raft log of the node's newest snapshot.
	SnapshotIndex uint64     `json:"snapshot_index"`
	Keys          int        `json:"keys"`
	Usage         Usage      `json:"usage"`
	Kafka         FeedStatus `json:"kafka"`
	// Loading is set until the node has caught up once since it started. Its
	// revision, keys and usage are then less than what it holds.
	Loading bool `json:"loading,omitempty"`
	// Problems says in plain words what is wrong, if anything is.
	Problems []string `json:"problems,omitempty"`
}

// StateHash is a digest of one node's replicated state. Nodes that give the same Index give the same Hash.
type StateHash struct {
	// Index is the position in the Raft log of the last entry that was applied.
	Index    uint64 `json:"index"`
	Revision uint64 `json:"revision"`
	Hash     string `json:"hash"`
}

// Liveness is the cluster's verdict on a member or a worker.
type Liveness string

// The three verdicts.
const (
	// Alive can be chosen as an owner.
	Alive Liveness = "alive"
	// Unreachable keeps its place in every queue, and is skipped.
	Unreachable Liveness = "unreachable"
	// Removed has no candidacies, and no seat in Raft.
	Removed Liveness = "removed"
)

// Member is a node of the cluster.
type Member struct {
	Name    string   `json:"name"`
	Status  Liveness `json:"status"`
	Voter   bool     `json:"voter"`
	Version string   `json:"version"`
	// Endpoint is the URL of the member's HTTP API.
	Endpoint string `json:"endpoint,omitempty"`
}

// MemberList is the members, in the order of their names.
type MemberList struct {
	Revision uint64   `json:"revision"`
	Members  []Member `json:"members"`
}
