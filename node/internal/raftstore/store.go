// Package raftstore keeps what Raft must not forget: the log, the votes and the
// newest snapshot. It wraps raft-boltdb and raft's file snapshots with what they
// lack: checksums over everything, bounds in bytes, and a clear report, never a
// panic or a fallback, when the disk fails or its content is damaged.
//
// Of Tenure's packages it imports only datadir.
package raftstore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/hashicorp/go-hclog"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"github.com/tenure/tenure/node/internal/datadir"
)

// Config describes a store to Open.
type Config struct {
	Dir    *datadir.Dir
	Logger hclog.Logger
	// Fail is called once, with the first damage or disk error after Open has
	// returned. The store then refuses every write. Fail must not block.
	Fail func(error)
	// ReadOnly opens a store that exists, and leaves even what a crash left
	// unfinished as it is. Every write fails.
	ReadOnly bool
	// BeforeWrite, if set, runs as part of each write of the log or the votes.
	// An error from it counts as the disk's.
	BeforeWrite func() error
}

// Store is the three stores that raft needs, over one data directory.
type Store struct {
	Log       *Log
	Stable    *Stable
	Snapshots *Snapshots
	disk      *disk
}

// Open creates the store, or reads and verifies the log and the votes of the
// one that exists. The snapshot's content is verified when it is opened.
func Open(cfg Config) (*Store, error) {
	d := &disk{dir: cfg.Dir, readOnly: cfg.ReadOnly, beforeWrite: cfg.BeforeWrite}
	if !cfg.ReadOnly {
		if err := createBolt(cfg.Dir); err != nil {
			return nil, d.failWrite(err)
		}
		if err := cfg.Dir.RequireLog(); err != nil {
			return nil, err
		}
	}
	if err := checkBoltFile(cfg.Dir.LogPath()); err != nil {
		return nil, d.failRead(fmt.Errorf("raft.db: %w", err))
	}
	var err error
	if d.bolt, err = openBolt(cfg.Dir.LogPath(), cfg.ReadOnly); err != nil {
		return nil, d.failWrite(err)
	}
	s := &Store{Log: &Log{disk: d}, Stable: &Stable{d}, disk: d}
	if s.Snapshots, err = openSnapshots(s, cfg.Logger); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	d.report = cfg.Fail
	return s, nil
}

func openBolt(path string, readOnly bool) (*raftboltdb.BoltStore, error) {
	return raftboltdb.New(raftboltdb.Options{
		Path:                    path,
		MsgpackUseNewTimeFormat: true,
		BoltOptions: &bbolt.Options{
			ReadOnly:       readOnly,
			Timeout:        time.Second, // for the file's lock; the default is for ever
			NoFreelistSync: true,        // rebuilt on opening, so that a commit need not write it
			FreelistType:   bbolt.FreelistMapType,
		},
	})
}

// createBolt makes the file, if it is missing, appear whole, so that a crash
// while it is created cannot be taken for damage.
func createBolt(dir *datadir.Dir) error {
	if _, err := os.Stat(dir.LogPath()); !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	temp := dir.LogPath() + ".tmp"
	if err := os.RemoveAll(temp); err != nil {
		return err
	}
	bolt, err := openBolt(temp, false)
	if err != nil {
		return err
	}
	if err := bolt.Close(); err != nil {
		return err
	}
	if err := os.Rename(temp, dir.LogPath()); err != nil {
		return err
	}
	return datadir.Sync(dir.Path())
}

// Writing reports whether a write of the log or the votes is under way, and a
// number that stays the same for as long as that write lasts.
func (s *Store) Writing() (write uint64, busy bool) {
	edges := s.disk.edges.Load()
	return edges, edges%2 == 1
}

// Interrupt makes every later write fail, without calling Fail. That cuts
// short a snapshot that would delay shutdown.
func (s *Store) Interrupt() { s.disk.failure.CompareAndSwap(nil, &errInterrupted) }

// Err returns why the store refuses writes, or nil.
func (s *Store) Err() error { return s.disk.err() }

// Close waits for a write that is under way, and closes the files.
func (s *Store) Close() error {
	s.Interrupt()
	return s.disk.bolt.Close()
}
