// Package kafkaout publishes a cluster's committed changes to Kafka: each once,
// in order, whichever node leads.
//
// That rests on three rules.
//
//   - Changes are committed in one transaction with a checkpoint that says how
//     far they go. The last committed checkpoint is the only resume point;
//     nothing is resumed from memory.
//   - A publisher fences its predecessor before it reads that checkpoint, and
//     confirms afterwards that it still leads. Whoever leads later fences it in turn.
//   - No request whose outcome is unknown is ever repeated. Any error ends the
//     session, and the next one begins by fencing it.
//
// Where the topics cannot be continued from the checkpoint, they get a resync. A
// topic that is somebody else's, or new and refused, is left out, and the others go on.
//
// It is a part of package node, which is what programs embed. Of Tenure it
// imports only api, internal/backoff, internal/ctxtime and internal/kafka.
package kafkaout
