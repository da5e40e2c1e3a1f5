package leader

import "cmp"

// timerHeap orders timers by when they next need attention. It implements [container/heap.Interface].
type timerHeap[ID cmp.Ordered] []*timer[ID]

func (h *timerHeap[ID]) Len() int           { return len(*h) }
func (h *timerHeap[ID]) Less(i, j int) bool { return (*h)[i].next < (*h)[j].next }

func (h *timerHeap[ID]) Swap(i, j int) {
	s := *h
	s[i], s[j] = s[j], s[i]
	s[i].index, s[j].index = i, j
}

func (h *timerHeap[ID]) Push(x any) {
	t, _ := x.(*timer[ID])
	t.index = len(*h)
	*h = append(*h, t)
}

func (h *timerHeap[ID]) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	t.index, (*h)[last] = -1, nil
	*h = (*h)[:last]
	return t
}
