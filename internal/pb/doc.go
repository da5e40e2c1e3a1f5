// Package pb holds the protobuf messages that nodes store and exchange.
//
// Stored messages outlive releases, so a field's number and meaning never
// change. After editing a .proto file, run "make generate".
package pb
