package fsm

import (
	"cmp"
	"container/heap"
	"math"
	"slices"
	"strings"

	"github.com/tidwall/btree"
)

// What an entry, a key and a folder count for in a pool: roughly their size in memory. They are part of the format.
const (
	entryOverhead  = 96
	queueOverhead  = 128
	folderOverhead = 128
)

// pool is entries of the history that share a limit. It says which must go first.
type pool struct {
	bytes   int64
	queues  map[string]*queue
	folders map[string]*folder
	bySize  folderHeap
	// byCount ranks each folder's keys that have several entries, and byAge all its keys.
	byCount, byAge *btree.BTreeG[rank]
	// byExpiry is byAge across the folders. It is nil in a pool whose entries do not expire.
	byExpiry   *btree.BTreeG[rank]
	lastFolder uint64
}

// queue is one key's entries, oldest first.
type queue struct {
	folder  *folder
	entries []*entry
}

// folder is a top-level folder. The keys that lie in none share one.
type folder struct {
	name  string
	id    uint64 // only groups its ranks, so replicas need not agree on it
	bytes int64
	place int // in bySize
}

// rank orders the queues of a folder: the longer first, and then by their oldest entries.
type rank struct {
	folder   uint64
	revision uint64
	count    int32
	index    int32
	queue    *queue
}

func newRanking() *btree.BTreeG[rank] {
	return btree.NewBTreeGOptions(func(a, b rank) bool {
		switch {
		case a.folder != b.folder:
			return a.folder < b.folder
		case a.count != b.count:
			return a.count > b.count
		case a.revision != b.revision:
			return a.revision < b.revision
		}
		return a.index < b.index
	}, treeOptions)
}

func newPool(expires bool) *pool {
	p := &pool{queues: map[string]*queue{}, folders: map[string]*folder{}, byCount: newRanking(), byAge: newRanking()}
	if expires {
		p.byExpiry = newRanking()
	}
	return p
}

func (e *entry) size() int64 {
	size := entryOverhead + len(e.by.get().message)
	if e.version == nil {
		return int64(size + len(e.key))
	}
	return int64(size+len(e.version.by.get().message)) + e.version.size()
}

func (p *pool) add(e *entry) {
	q, size := p.queues[e.key], e.size()
	if q == nil {
		q, size = &queue{folder: p.folderOf(e.key)}, size+queueOverhead
		p.queues[e.key] = q
	}
	place := len(q.entries)
	if place > 0 && endsBefore(e, q.entries[place-1]) { // It was held, and others have come since.
		place = slices.IndexFunc(q.entries, func(other *entry) bool { return endsBefore(e, other) })
	}
	p.rank(q, place == 0, (*btree.BTreeG[rank]).Delete)
	q.entries = slices.Insert(q.entries, place, e)
	p.rank(q, place == 0, (*btree.BTreeG[rank]).Set)
	p.grow(q.folder, size)
}

func (p *pool) removeOldest(key string) {
	q := p.queues[key]
	size := q.entries[0].size()
	p.rank(q, true, (*btree.BTreeG[rank]).Delete)
	q.entries[0], q.entries = nil, q.entries[1:]
	p.rank(q, true, (*btree.BTreeG[rank]).Set)
	if len(q.entries) == 0 {
		delete(p.queues, key)
		size += queueOverhead
	}
	p.grow(q.folder, -size)
}

// rank sets or deletes a queue's places: by count and, if its oldest entry changes, by age.
func (p *pool) rank(q *queue, oldestChanges bool, do func(*btree.BTreeG[rank], rank) (rank, bool)) {
	if len(q.entries) == 0 {
		return
	}
	r := rank{revision: q.entries[0].end.revision, index: q.entries[0].index, queue: q}
	if oldestChanges && p.byExpiry != nil {
		do(p.byExpiry, r)
	}
	if r.folder = q.folder.id; oldestChanges {
		do(p.byAge, r)
	}
	if r.count = int32(len(q.entries)); r.count > 1 {
		do(p.byCount, r)
	}
}

func (p *pool) folderOf(key string) *folder {
	name := key[:strings.IndexByte(key[min(1, len(key)):], '/')+1]
	f := p.folders[name]
	if f == nil {
		p.lastFolder++
		f = &folder{name: name, id: p.lastFolder}
		p.folders[name] = f
		heap.Push(&p.bySize, f)
		p.bytes += folderOverhead
	}
	return f
}

func (p *pool) grow(f *folder, bytes int64) {
	p.bytes += bytes
	if f.bytes += bytes; f.bytes > 0 {
		heap.Fix(&p.bySize, f.place)
		return
	}
	heap.Remove(&p.bySize, f.place)
	delete(p.folders, f.name)
	p.bytes -= folderOverhead
}

// oldest returns the entry that expires first, or nil.
func (p *pool) oldest() *entry {
	if r, ok := p.byExpiry.Min(); ok {
		return r.queue.entries[0]
	}
	return nil
}

// victim returns the entry to give up. It lies in the largest folder, and is the oldest of
// the key with the most. But once no key has many, any entry that has had its week goes first.
func (p *pool) victim(now int64) *entry {
	f := p.bySize[0]
	longest := firstOf(p.byCount, f)
	if longest != nil && len(longest.entries) > quietVersions {
		return longest.entries[0]
	}
	if oldest := firstOf(p.byAge, f).entries[0]; longest == nil || now-oldest.end.time > int64(quietFor) {
		return oldest
	}
	return longest.entries[0]
}

func firstOf(ranking *btree.BTreeG[rank], f *folder) (first *queue) {
	ranking.Ascend(rank{folder: f.id, count: math.MaxInt32}, func(r rank) bool {
		if r.folder == f.id {
			first = r.queue
		}
		return false
	})
	return first
}

// folderHeap has the largest folder on top. It implements [heap.Interface].
type folderHeap []*folder

func (h folderHeap) Len() int { return len(h) }

func (h folderHeap) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(h[j].bytes, h[i].bytes), strings.Compare(h[i].name, h[j].name)) < 0
}

func (h folderHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].place, h[j].place = i, j
}

func (h *folderHeap) Push(f any) {
	f.(*folder).place = len(*h)
	*h = append(*h, f.(*folder))
}

func (h *folderHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = slices.Delete(*h, len(*h)-1, len(*h))
	return last
}
