// Package dump moves keys between files and the store. It reads the dumps of
// Tenure, etcd and Consul, maps of keys to values, and transactions; writes
// Tenure's own dump; and imports or applies what it has read.
//
// A file is read and checked whole, so a bad one is refused, with the line or
// the key at fault, before anything is written.
//
// It imports api, client, internal/jsoncheck and internal/textfile.
package dump
