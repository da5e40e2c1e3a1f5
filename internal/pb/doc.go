// Package pb holds the protobuf messages that nodes store and exchange.
//
// Stored messages outlive releases, so a field's number and meaning never
// change. After editing a .proto file, run "make generate".
//
// Of Tenure it imports only api.
package pb
