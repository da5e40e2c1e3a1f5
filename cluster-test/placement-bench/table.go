package main

import (
	"fmt"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/ownership"
)

const (
	tableWorkers = 100
	// maxGrowth is what ten times the entities may cost, in time and in memory.
	maxGrowth = 12
)

// A cost is in CPU time, the collector's included, so that a busy machine changes it little.
type cost struct {
	placing, failover time.Duration
	bytes             uint64
}

func measureGrowth(t rig.T, entities int) {
	// The small table is measured three times, for it takes under a second.
	runs := []cost{measureTable(t, entities), measureTable(t, entities), measureTable(t, entities)}
	slices.SortFunc(runs, func(a, b cost) int { return int(a.placing + a.failover - b.placing - b.failover) })
	small, large := runs[1], measureTable(t, 10*entities)
	for i, c := range []cost{small, large} {
		fmt.Printf("table, %d entities over %d workers: placed in %v, a third of the workers replaced in %v, %.1f MiB\n",
			entities*(1+9*i), tableWorkers, c.placing.Round(time.Millisecond), c.failover.Round(time.Millisecond), float64(c.bytes)/(1<<20))
	}
	inTime, inMemory := float64(large.placing+large.failover)/float64(small.placing+small.failover), float64(large.bytes)/float64(small.bytes)
	fmt.Printf("table, ten times the entities: %.1f times the time, %.1f times the memory (target: %d)\n", inTime, inMemory, maxGrowth)
	if max(inTime, inMemory) > maxGrowth {
		t.Errorf("the table grows by more than %d times", maxGrowth)
	}
}

func measureTable(t rig.T, entities int) (c cost) {
	before := liveBytes()
	table, revision := ownership.New(), uint64(1)
	apply := func(cmd *pb.OwnershipCommand) {
		out, err := table.Apply(cmd, ownership.Stamp{Revision: revision})
		must(t, err)
		revision += uint64(len(out.Revisions))
		table.Clone() // as the state machine does, which makes the next step copy what it changes
	}
	apply(&pb.OwnershipCommand{Op: &pb.OwnershipCommand_SetPolicy{SetPolicy: &pb.SetPolicy{Type: entityType, Strategy: string(api.StrategyLeastLoaded)}}})
	for i := range tableWorkers {
		name := fmt.Sprint("w", i)
		apply(&pb.OwnershipCommand{Op: &pb.OwnershipCommand_OpenWorker{OpenWorker: &pb.OpenWorker{Name: name, Lease: name, Ttl: int64(time.Second)}}})
		apply(&pb.OwnershipCommand{Op: &pb.OwnershipCommand_JoinPool{JoinPool: &pb.PoolEntry{Type: entityType, Name: name, Weight: 1}}})
	}

	began := cpuTime(t)
	for from := 0; from < entities; from += api.MaxDeclared {
		apply(&pb.OwnershipCommand{Op: &pb.OwnershipCommand_Declare{Declare: &pb.Declare{Type: entityType, Ids: ids(from, entities)}}})
	}
	c.placing = cpuTime(t) - began
	c.bytes = liveBytes() - before

	began = cpuTime(t)
	for _, lapse := range slices.Collect(table.Timers())[:tableWorkers/3] {
		apply(lapse.Command)
	}
	for {
		// The backlog's timer, if there is one, comes after those of the leases.
		timers := slices.Collect(table.Timers())
		if last := timers[len(timers)-1]; last.Command.GetResumeBacklog() != nil {
			apply(last.Command)
			continue
		}
		c.failover = cpuTime(t) - began
		return c
	}
}

func cpuTime(t rig.T) time.Duration {
	var usage syscall.Rusage
	must(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func liveBytes() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}
