// Package clustertest holds Tenure to its promises from outside: real tenure
// processes, a real Kafka broker, and faults. It has only tests. They stand on
// internal/rig, and on internal/faultnet for faults in the network.
package clustertest
