// Package etcd tests Tenure's etcd API: beside real etcd, and under the programs that use it.
package etcd
