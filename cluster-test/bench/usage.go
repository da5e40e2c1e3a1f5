package main

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// cpu returns the CPU time that a process has used. Its clock counts
// nanoseconds, where /proc counts hundredths of a second.
func (t *trial) cpu(pid int) time.Duration {
	const scheduled = 2 // the kind of clock that clock_getcpuclockid(3) returns
	var used unix.Timespec
	if err := unix.ClockGettime(int32(^pid<<3|scheduled), &used); err != nil {
		t.Fatalf("read the CPU time of process %d, which may have died: %v", pid, err)
	}
	return time.Duration(used.Nano())
}

func (t *trial) ownCPU() time.Duration { return t.cpu(os.Getpid()) }

// nodeCPU is the sum over the nodes.
func (t *trial) nodeCPU() (sum time.Duration) {
	for node := range clusterSize {
		sum += t.cpu(t.cluster.process(node).Pid())
	}
	return sum
}
