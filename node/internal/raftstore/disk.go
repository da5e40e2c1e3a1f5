package raftstore

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/tenure/tenure/node/internal/datadir"
)

var (
	castagnoli     = crc32.MakeTable(crc32.Castagnoli)
	errInterrupted = errors.New("the store is closing")
)

// The disk is what the three stores share: the bbolt file, and the rule that
// the first failure is final. After a failed fsync nobody knows what the file
// holds, so only a restart, which reads it again, is safe.
type disk struct {
	dir         *datadir.Dir
	bolt        *raftboltdb.BoltStore
	readOnly    bool
	report      func(error)
	beforeWrite func() error
	failure     atomic.Pointer[error]

	writing sync.Mutex
	edges   atomic.Uint64 // writes begun plus writes ended
}

// write runs one bbolt transaction.
func (d *disk) write(transaction func() error) error {
	d.writing.Lock()
	defer d.writing.Unlock()
	if err := d.err(); err != nil {
		return err
	}
	d.edges.Add(1)
	defer d.edges.Add(1)
	if d.beforeWrite != nil {
		if err := d.beforeWrite(); err != nil {
			return d.failWrite(err)
		}
	}
	if err := d.guard(transaction); err != nil {
		return d.failWrite(err)
	}
	return nil
}

// guard turns the panics and faults of bbolt on a damaged file into a failure.
func (d *disk) guard(access func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = d.failRead(fmt.Errorf("raft.db: %v", cause))
		}
	}()
	return access()
}

func (d *disk) failWrite(cause error) error {
	cure := "check the disk, then start the node again"
	// bbolt keeps only the text of some errors.
	for _, full := range []error{syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG} {
		if strings.Contains(cause.Error(), full.Error()) {
			cure = "the disk is full: make room, then start the node again"
		}
	}
	return d.fail(fmt.Errorf("cannot write to the data directory %s (%w): %s", d.dir.Path(), cause, cure))
}

// failRead reports damage, unless the cause says nothing about the data.
func (d *disk) failRead(cause error) error {
	for _, harmless := range []error{fs.ErrPermission, syscall.EMFILE, syscall.ENFILE} {
		if errors.Is(cause, harmless) {
			return d.fail(fmt.Errorf("cannot read the data directory %s: %w", d.dir.Path(), cause))
		}
	}
	return d.fail(d.dir.Damaged(cause))
}

// fail returns the first failure, which may be an earlier one than err.
func (d *disk) fail(err error) error {
	if d.failure.CompareAndSwap(nil, &err) && d.report != nil {
		d.report(err)
	}
	return d.err()
}

func (d *disk) err() error {
	if err := d.failure.Load(); err != nil {
		return *err
	}
	return nil
}
