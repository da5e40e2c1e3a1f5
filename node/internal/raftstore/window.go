package raftstore

import (
	"slices"
	"sort"

	"github.com/hashicorp/raft"
)

// cacheBytes bounds the newest entries that are kept in memory, from which a
// leader replicates and a follower applies.
const cacheBytes = 16 << 20

// A window describes consecutive entries of the log, and caches the last few.
type window struct {
	first   uint64 // the index of slots[0]
	slots   []slot
	end     int64  // the offset at which the last entry ends
	evicted uint64 // no entry up to this index is cached
}

type slot struct {
	term   uint64
	offset int64 // the size of all earlier entries; only differences matter
	cached *raft.Log
}

// last returns the last index, or 0 if the window is empty.
func (w *window) last() uint64 {
	if len(w.slots) == 0 {
		return 0
	}
	return w.first + uint64(len(w.slots)) - 1
}

// at returns nil for an index outside the window.
func (w *window) at(index uint64) *slot {
	if index < w.first || index-w.first >= uint64(len(w.slots)) {
		return nil
	}
	return &w.slots[index-w.first]
}

// push adds the entry that follows the last.
func (w *window) push(entry *raft.Log) {
	if len(w.slots) == 0 {
		w.first = entry.Index
	}
	cached := *entry // raft's own is part of a future, which holds the FSM's response
	w.slots = append(w.slots, slot{term: entry.Term, offset: w.end, cached: &cached})
	w.end += Size(entry)
	w.evicted = min(max(w.evicted, w.first-1), entry.Index-1)
	for w.bytesAfter(w.evicted) > cacheBytes {
		w.evicted++
		w.at(w.evicted).cached = nil
	}
}

func (w *window) dropThrough(index uint64) {
	if index >= w.first {
		n := min(index-w.first+1, uint64(len(w.slots)))
		clear(w.slots[:n])
		w.first, w.slots = w.first+n, w.slots[n:]
	}
}

func (w *window) dropFrom(index uint64) {
	index = max(index, w.first)
	if s := w.at(index); s != nil {
		w.end = s.offset
		clear(w.slots[index-w.first:])
		w.slots = w.slots[:index-w.first]
	}
}

// bytesAfter returns the size of the entries that follow index.
func (w *window) bytesAfter(index uint64) int64 {
	if s := w.at(max(index+1, w.first)); s != nil {
		return w.end - s.offset
	}
	return 0
}

// newestWithin returns how many of the last entries fit in so many bytes.
func (w *window) newestWithin(bytes int64) int {
	return len(w.slots) - sort.Search(len(w.slots), func(i int) bool { return w.end-w.slots[i].offset <= bytes })
}

func (w *window) clone() window {
	copied := *w
	copied.slots = slices.Clone(w.slots)
	return copied
}
