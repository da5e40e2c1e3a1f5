// Package node is a member of a Tenure cluster. The tenure command runs one,
// and any Go program can embed one with [Open].
//
// It is the one place where the state machine, the ownership rules, gossip and
// the Kafka publisher meet. It may import any other package of Tenure but the
// command, and no library package imports it.
package node
