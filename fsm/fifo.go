package fsm

import (
	"iter"
	"slices"
)

const (
	chunkLen = 256
	// A dropped element lingers until its chunk goes, unless it holds on to more bytes than this.
	lingerBytes = 16 << 10
)

// fifo is a queue of which a plain copy is a frozen one, since a slot is written
// only once. Its elements lie in chunks, so that the garbage collector, which
// would otherwise spend most of its time here, has few pointers to follow.
type fifo[T any] struct {
	chunks    []*[chunkLen]T
	head, len int
}

// at returns the i-th oldest element.
func (q *fifo[T]) at(i int) *T { return &q.chunks[(q.head+i)/chunkLen][(q.head+i)%chunkLen] }

func (q *fifo[T]) push(v T) {
	if q.head+q.len == len(q.chunks)*chunkLen {
		q.chunks = append(q.chunks, new([chunkLen]T))
	}
	*q.at(q.len) = v
	q.len++
}

// drop removes the oldest element, which holds on to so many bytes.
func (q *fifo[T]) drop(bytes int64) {
	q.head, q.len = q.head+1, q.len-1
	switch {
	case q.head == chunkLen:
		q.chunks, q.head = slices.Clone(q.chunks[1:]), 0
	case bytes > lingerBytes:
		first := *q.chunks[0]
		clear(first[:q.head])
		q.chunks = slices.Clone(q.chunks)
		q.chunks[0] = &first
	}
}

// from yields the elements from the i-th oldest on.
func (q *fifo[T]) from(i int) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for j := i; j < q.len; j++ {
			if !yield(q.at(j)) {
				return
			}
		}
	}
}
