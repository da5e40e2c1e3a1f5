package main

import "testing"

func TestALargerHeapGetsRelativelyLessHeadroom(t *testing.T) {
	for mebibytes, want := range map[uint64]int{0: 400, 16: 400, 64: 200, 128: 100, 4096: 30} {
		if got := headroomPercent(mebibytes << 20); got != want {
			t.Errorf("%d MiB may grow by %d%%, want %d%%", mebibytes, got, want)
		}
	}
}
