package fsm

import "container/heap"

// An order is one way to rank the queues of a pool. No two queues tie in any, so replicas agree on the first.
type order uint8

const (
	mostEntries order = iota // and then the oldest entry
	oldestEntry
	soonestExpiry // oldestEntry, across the folders
	orders
)

// ranking is a heap of queues. A queue knows its place in each, counted from 1.
type ranking struct {
	order  order
	queues []*queue
}

// first returns nil if there is no queue.
func (r *ranking) first() *queue {
	if len(r.queues) == 0 {
		return nil
	}
	return r.queues[0]
}

// update adds, moves or removes a queue that has changed.
func (r *ranking) update(q *queue, belongs bool) {
	switch place := int(q.places[r.order]); {
	case belongs && place > 0:
		heap.Fix(r, place-1)
	case belongs:
		heap.Push(r, q)
	case place > 0:
		heap.Remove(r, place-1)
	}
}

func (r *ranking) Len() int { return len(r.queues) }

func (r *ranking) Less(i, j int) bool {
	a, b := r.queues[i], r.queues[j]
	switch {
	case r.order == mostEntries && len(a.entries) != len(b.entries):
		return len(a.entries) > len(b.entries)
	case a.revision != b.revision:
		return a.revision < b.revision
	}
	return a.index < b.index
}

func (r *ranking) Swap(i, j int) {
	r.queues[i], r.queues[j] = r.queues[j], r.queues[i]
	r.queues[i].places[r.order], r.queues[j].places[r.order] = int32(i+1), int32(j+1)
}

func (r *ranking) Push(q any) {
	r.queues = append(r.queues, q.(*queue))
	q.(*queue).places[r.order] = int32(len(r.queues))
}

func (r *ranking) Pop() any {
	last := len(r.queues) - 1
	q := r.queues[last]
	r.queues[last], r.queues = nil, r.queues[:last]
	q.places[r.order] = 0
	return q
}
