package fsm

import (
	"cmp"
	"container/heap"
	"slices"
	"strings"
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
	// byExpiry ranks all the queues by age. It is nil in a pool whose entries do not expire.
	byExpiry *ranking
}

// queue is one key's entries, oldest first.
type queue struct {
	folder  *folder
	entries []*entry
	// revision and index are those of the oldest entry, which a comparison so need not fetch.
	revision uint64
	index    int32
	places   [orders]int32
}

// folder is a top-level folder. The keys that lie in none share one.
type folder struct {
	name           string
	bytes          int64
	place          int // in bySize
	byCount, byAge ranking
}

func newPool(expires bool) *pool {
	p := &pool{queues: map[string]*queue{}, folders: map[string]*folder{}}
	if expires {
		p.byExpiry = &ranking{order: soonestExpiry}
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
	q.entries = slices.Insert(q.entries, place, e)
	p.rank(q, place == 0)
	p.grow(q.folder, size)
}

func (p *pool) removeOldest(key string) {
	q := p.queues[key]
	size := q.entries[0].size()
	q.entries[0], q.entries = nil, q.entries[1:]
	p.rank(q, true)
	if len(q.entries) == 0 {
		delete(p.queues, key)
		size += queueOverhead
	}
	p.grow(q.folder, -size)
}

// rank moves a queue whose length has changed.
func (p *pool) rank(q *queue, oldestChanged bool) {
	if oldestChanged && len(q.entries) > 0 {
		q.revision, q.index = q.entries[0].end.revision, q.entries[0].index
	}
	q.folder.byCount.update(q, len(q.entries) > 1)
	if oldestChanged {
		q.folder.byAge.update(q, len(q.entries) > 0)
		if p.byExpiry != nil {
			p.byExpiry.update(q, len(q.entries) > 0)
		}
	}
}

func (p *pool) folderOf(key string) *folder {
	name := key[:strings.IndexByte(key[min(1, len(key)):], '/')+1]
	f := p.folders[name]
	if f == nil {
		f = &folder{name: name, byCount: ranking{order: mostEntries}, byAge: ranking{order: oldestEntry}}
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
	if q := p.byExpiry.first(); q != nil {
		return q.entries[0]
	}
	return nil
}

// victim returns the entry to give up. It lies in the largest folder, and is the oldest of
// the key with the most. But once no key has many, any entry that has had its week goes first.
func (p *pool) victim(now int64) *entry {
	f := p.bySize[0]
	longest := f.byCount.first()
	if longest != nil && len(longest.entries) > quietVersions {
		return longest.entries[0]
	}
	if oldest := f.byAge.first().entries[0]; longest == nil || now-oldest.end.time > int64(quietFor) {
		return oldest
	}
	return longest.entries[0]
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
