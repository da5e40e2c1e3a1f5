// Package dump moves keys between files and the store. It reads the dumps of
// Tenure, etcd and Consul, config files, directories and transactions;
// writes Tenure's own dump; and plans and commits what it takes to make the store
// match what it has read.
//
// A file is read and checked whole, so a bad one is refused, with the line or
// the key at fault, before anything is written.
//
// It imports api, client, internal/jsoncheck and internal/textfile.
package dump
