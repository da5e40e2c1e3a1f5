package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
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

// A footprint is what the largest node holds, in MiB.
type footprint struct {
	// resident includes mapped files, which the kernel can take back. anonymous does not.
	resident, anonymous float64
	disk                float64
}

func (f footprint) max(g footprint) footprint {
	return footprint{max(f.resident, g.resident), max(f.anonymous, g.anonymous), max(f.disk, g.disk)}
}

func (t *trial) footprint() (largest footprint) {
	for node := range clusterSize {
		status := fmt.Sprintf("/proc/%d/status", t.cluster.process(node).Pid())
		mebibytes := func(field string) float64 {
			kibibytes, err := strconv.ParseFloat(find(status, field+`:\s*(\d+)`), 64)
			if err != nil {
				t.Fatalf("%s has no %s; the node may have died", status, field)
			}
			return kibibytes / 1024
		}
		largest = largest.max(footprint{mebibytes("VmRSS"), mebibytes("RssAnon"), diskUsed(t.cluster.dataDir(node)) / (1 << 20)})
	}
	return largest
}

// peakFootprint samples for a while.
func (t *trial) peakFootprint(d time.Duration) (peak footprint) {
	for deadline := time.Now().Add(d); ; time.Sleep(min(200*time.Millisecond, time.Until(deadline))) {
		if peak = peak.max(t.footprint()); time.Now().After(deadline) {
			return peak
		}
	}
}

// diskUsed counts blocks, not lengths. Files come and go as it looks, so it passes over errors.
func diskUsed(dir string) (bytes float64) {
	_ = filepath.WalkDir(dir, func(name string, _ fs.DirEntry, _ error) error {
		var stat syscall.Stat_t
		if syscall.Stat(name, &stat) == nil {
			bytes += float64(stat.Blocks) * 512
		}
		return nil
	})
	return bytes
}
