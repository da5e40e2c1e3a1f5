// Package fsm is Tenure's Raft state machine: the keys, the ownership table,
// the change log, and the results of recent requests.
//
// It is deterministic. Time, and every setting that changes what a command
// does, arrives through the log. After each batch of entries the [Machine]
// publishes an immutable [View], so readers and snapshots never hold up Apply.
//
// It is a part of package node, which is what programs embed. It imports api,
// ownership and internal/pb.
package fsm
