package raftstore

import (
	"errors"
	"fmt"
	"sync"

	"github.com/hashicorp/raft"
)

// These bound what one transaction deletes. An append waits for at most one
// such transaction, however much of the log is being compacted. They are small
// because deleting reads the entries, a page at a time if the kernel has
// dropped them from its cache.
const (
	deleteBatch = 512
	deleteBytes = 1 << 20
)

// These bound one append, unless a single entry is larger. Deleting takes at
// least as much at a time, so that it keeps up.
const (
	AppendEntries = 16
	AppendBytes   = 4 << 20
)

// Log is a raft.LogStore. It holds consecutive entries that reach back at
// least to the newest snapshot and do not contradict it.
//
// The window says which entries exist. An entry enters it after it is on disk,
// and leaves it before it is deleted, so one that the window has and the disk
// lacks has been lost.
type Log struct {
	disk *disk

	mu        sync.RWMutex
	window    window
	snapshot  Position
	deletions uint64
}

// load reads and verifies every entry that follows from the snapshot.
func (l *Log) load(snapshot Position) error {
	first, err := l.disk.bolt.FirstIndex()
	if err != nil {
		return l.disk.failRead(err)
	}
	last, err := l.disk.bolt.LastIndex()
	if err != nil {
		return l.disk.failRead(err)
	}
	if first != 0 && first < pieceKey(1, 0) {
		return l.disk.failRead(fmt.Errorf("raft.db: the record %d belongs to no log entry", first))
	}
	for index := min(max(first>>pieceBits, 1), snapshot.Index+1); index <= last>>pieceBits; index++ {
		switch entry, err := l.disk.readEntry(index); {
		case err == nil:
			l.window.push(entry)
		case errors.Is(err, errMissing) && index <= snapshot.Index:
			// A crash came before what an installed snapshot replaced was deleted.
			l.window, index = window{}, snapshot.Index
		default:
			return l.disk.failRead(err)
		}
	}
	return l.adopt(snapshot)
}

// adopt takes note of a durable snapshot. If the log does not lead up to it,
// the entries that it covers are deleted. Raft would keep the last of them,
// though they may never have been committed, and replicate them once it leads.
func (l *Log) adopt(snapshot Position) error {
	l.mu.Lock()
	if snapshot.Index <= l.snapshot.Index {
		l.mu.Unlock()
		return nil
	}
	l.snapshot = snapshot
	s := l.window.at(snapshot.Index)
	leadsUpToIt := s != nil && s.term == snapshot.Term
	if !leadsUpToIt && l.disk.readOnly {
		l.window.dropThrough(snapshot.Index)
	}
	l.mu.Unlock()
	if leadsUpToIt || l.disk.readOnly {
		return nil
	}
	return l.DeleteRange(0, snapshot.Index)
}

// FirstIndex returns the index of the oldest entry, or 0 if there is none.
func (l *Log) FirstIndex() (uint64, error) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return min(l.window.first, l.window.last()), nil
}

// LastIndex returns the index of the newest entry, or 0 if there is none.
func (l *Log) LastIndex() (uint64, error) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.window.last(), nil
}

// Last returns the position of the newest entry, even if only the snapshot has it.
func (l *Log) Last() Position {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if last := l.window.last(); last > 0 {
		return Position{Term: l.window.at(last).term, Index: last}
	}
	return l.snapshot
}

// Snapshot returns the position of the last entry that the newest snapshot covers.
func (l *Log) Snapshot() Position {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.snapshot
}

// BytesSinceSnapshot returns the size of the entries after the newest
// snapshot, up to an index.
func (l *Log) BytesSinceSnapshot(through uint64) int64 {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return max(0, l.window.bytesAfter(l.snapshot.Index)-l.window.bytesAfter(through))
}

// NewestWithin returns how many of the newest entries fit in so many bytes.
func (l *Log) NewestWithin(bytes int64) uint64 {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return uint64(l.window.newestWithin(bytes))
}

// GetLog reads an entry. Any error but raft.ErrLogNotFound is final.
func (l *Log) GetLog(index uint64, entry *raft.Log) error {
	l.mu.RLock()
	var cached *raft.Log
	s, deletions := l.window.at(index), l.deletions
	if s != nil {
		cached = s.cached
	}
	l.mu.RUnlock()

	switch {
	case cached != nil:
		*entry = *cached
		return nil
	case s == nil:
		return raft.ErrLogNotFound
	}
	stored, err := l.disk.readEntry(index)
	if err == nil {
		*entry = *stored
		return nil
	}
	l.mu.RLock()
	raced := l.deletions != deletions
	l.mu.RUnlock()
	if raced { // Its pieces may have gone, or been replaced, as they were read.
		return l.GetLog(index, entry)
	}
	return l.disk.failRead(err)
}

// StoreLog appends one entry durably.
func (l *Log) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

// StoreLogs appends consecutive entries durably. It refuses a late append that a snapshot has
// overtaken: raft would take a configuration among its entries for the newest.
func (l *Log) StoreLogs(entries []*raft.Log) error {
	last := l.Last().Index
	var pieces []*raft.Log
	for _, entry := range entries {
		if entry.Index != last+1 {
			return fmt.Errorf("log entry %d does not follow entry %d", entry.Index, last)
		}
		pieces, last = appendPieces(pieces, entry), entry.Index
	}
	if err := l.disk.write(func() error { return l.disk.bolt.StoreLogs(pieces) }); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, entry := range entries {
		l.window.push(entry)
	}
	return nil
}

// DeleteRange deletes either the oldest entries, which a snapshot must cover,
// or the newest.
func (l *Log) DeleteRange(from, to uint64) error {
	l.mu.Lock()
	l.deletions++
	compacting := to <= l.snapshot.Index
	var before window
	if compacting {
		before = l.window.clone()
		l.window.dropThrough(to)
	} else {
		l.window.dropFrom(from)
	}
	l.mu.Unlock()
	if !compacting {
		return l.disk.write(func() error { return l.deleteEntries(from, to) })
	}
	for done := false; !done; {
		err := l.disk.write(func() error {
			key, err := l.disk.bolt.FirstIndex()
			first := key >> pieceBits
			if done = err != nil || first == 0 || first > to; done {
				return err
			}
			return l.deleteEntries(first, min(to, endOfDeletion(&before, first)))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// endOfDeletion returns the last entry of the transaction that begins with the given one.
func endOfDeletion(w *window, first uint64) uint64 {
	for last := first; ; last++ {
		count, bytes := last+2-first, w.bytesAfter(first-1)-w.bytesAfter(last+1) // with one more
		oneAppend := count <= AppendEntries && bytes <= AppendBytes
		if !oneAppend && (count > deleteBatch || bytes > deleteBytes) {
			return last
		}
	}
}

func (l *Log) deleteEntries(from, to uint64) error {
	return l.disk.bolt.DeleteRange(pieceKey(from, 0), pieceKey(to+1, 0)-1)
}
