package gossip

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"
)

// The pause between two attempts on one address grows from the first of these
// to the second. While no node is missing, an address that has answered is
// tried at the third, in case it has come to lead to nodes that are not known.
const (
	firstJoinPause   = 200 * time.Millisecond
	longestJoinPause = time.Second
	settledJoinPause = 10 * time.Second
)

// The joiner keeps contacting the Join addresses and the unreachable peers.
// Memberlist forgets a dead node after 30 s, so by itself it would never heal
// a longer partition, nor find a node that restarts with no one to join.
type joiner struct {
	list      *memberlist.Memberlist
	peerTable *peerTable
	seeds     []string
	log       *slog.Logger

	mu      sync.Mutex
	targets map[string]*target // by address
}

type target struct {
	busy     bool
	answered bool // ever
	mismatch bool // when last tried
	failures int  // since the last answer
	tried    time.Time
}

func (t *target) due(settled bool) bool {
	pause := longestJoinPause
	if t.failures > 0 {
		pause = min(time.Duration(t.failures)*firstJoinPause, longestJoinPause)
	} else if settled {
		pause = settledJoinPause
	}
	return !t.busy && time.Since(t.tried) >= pause
}

func newJoiner(list *memberlist.Memberlist, peerTable *peerTable, seeds []string, log *slog.Logger) *joiner {
	return &joiner{list: list, peerTable: peerTable, seeds: slices.Clone(seeds), log: log, targets: make(map[string]*target)}
}

func (j *joiner) run(ctx context.Context) {
	var attempts sync.WaitGroup
	defer attempts.Wait()
	tick := time.NewTicker(firstJoinPause)
	defer tick.Stop()
	for {
		for _, addr := range j.claimDue() {
			attempts.Go(func() { j.finish(addr, j.join(ctx, addr)) })
		}
		select {
		case <-tick.C:
		case <-ctx.Done():
			return
		}
	}
}

// claimDue returns the addresses to try now. Each must be passed to finish.
func (j *joiner) claimDue() (due []string) {
	missing, alone := j.peerTable.missing()
	wanted := slices.Concat(j.seeds, missing)
	j.mu.Lock()
	defer j.mu.Unlock()
	for addr, t := range j.targets {
		if !t.busy && !slices.Contains(wanted, addr) {
			delete(j.targets, addr)
		}
	}
	for _, addr := range wanted {
		if j.targets[addr] == nil {
			j.targets[addr] = new(target)
		}
		if t := j.targets[addr]; t.due(!alone && len(missing) == 0) {
			t.busy = true
			due = append(due, addr)
		}
	}
	return due
}

// join exchanges state with every node at addr, and succeeds if any answers.
// It resolves the name itself, because memberlist's lookup cannot be cancelled.
func (j *joiner) join(ctx context.Context, addr string) error {
	resolved, err := resolve(ctx, addr)
	if err != nil {
		return err
	}
	errs := make([]error, len(resolved))
	var exchanges sync.WaitGroup
	for i, at := range resolved {
		exchanges.Go(func() { _, errs[i] = j.list.Join([]string{at.String()}) })
	}
	exchanges.Wait()
	if slices.Contains(errs, nil) {
		return nil
	}
	return errors.Join(errs...)
}

func (j *joiner) finish(addr string, err error) {
	const failuresWorthAWarning = 10 // nodes that start together fail a few times
	j.mu.Lock()
	defer j.mu.Unlock()
	t := j.targets[addr]
	t.busy, t.tried = false, time.Now()
	was := t.mismatch
	if t.mismatch = isKeyMismatch(err); t.mismatch && !was {
		j.log.Warn("a node does not share this one's cluster secret; give every node the same --secret-file", "addr", addr)
	}
	if err != nil {
		if t.failures++; t.failures == failuresWorthAWarning && !t.answered && !t.mismatch && slices.Contains(j.seeds, addr) {
			j.log.Warn("a join address does not answer; still trying", "addr", addr, "error", err)
		}
		return
	}
	t.failures = 0
	if !t.answered {
		t.answered = true
		j.peerTable.wake()
	}
}

func (j *joiner) mismatched() (addrs []string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for addr, t := range j.targets {
		if t.mismatch {
			addrs = append(addrs, addr)
		}
	}
	slices.Sort(addrs)
	return addrs
}

func (j *joiner) unanswered() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(j.seeds), func(addr string) bool {
		return j.targets[addr] != nil && j.targets[addr].answered
	})
}
