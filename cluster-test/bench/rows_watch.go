package main

import (
	"context"
	"fmt"
	"time"
)

// quietWatchersRow asks what watchers cost the writes that they do not select.
func quietWatchersRow(t *trial) {
	s := t.startFilled(t.keys)
	write := t.data.overwrite(s, t.keys)
	alone := t.measureLatency("A lone write, before there are watchers", write)

	prefix := func(watcher int) string { return fmt.Sprintf("/quiet/%d/", watcher) }
	for i, next := range t.openWatchers(t.mirrors, prefix) {
		// One change shows that the watch has begun.
		watcher := t.follow(next)
		ctx, cancel := patiently()
		revision, err := s.put(ctx, prefix(i)+"key", nil)
		cancel()
		t.must(err)
		watcher.await(revision)
	}
	beside := t.measureLatency(fmt.Sprintf("A lone write beside %s watchers of quiet prefixes", counted(t.mirrors)), write)
	t.record(measure{"↳ its median, against that without them", "×"}, beside/alone)
}

// watchersRow times a write until the last of its watchers has it.
func watchersRow(t *trial) {
	const changesPerRound = 9
	m := measure{fmt.Sprintf("One change reaching %s watchers", counted(t.mirrors)), "ms"}
	s := t.startFilled(t.keys)
	var watchers []*follower
	for _, next := range t.openWatchers(t.mirrors, everyKey) {
		watchers = append(watchers, t.follow(next))
	}
	deliver := func(ctx context.Context) (slowest time.Duration) {
		began := time.Now()
		revision, err := t.data.write(ctx, s, 0)
		t.must(err)
		time.Sleep(t.duration / changesPerRound) // Looking would take CPU from the delivery.
		for _, w := range watchers {
			slowest = max(slowest, w.await(revision).at.Sub(began))
		}
		return slowest
	}
	ctx, cancel := context.WithTimeout(context.Background(), longPatience)
	defer cancel()
	deliver(ctx) // The watchers connect.
	for range t.turns(t.rounds) {
		var delays []time.Duration
		for range changesPerRound {
			delays = append(delays, deliver(ctx))
		}
		t.record(m, millis(quantile(delays, 0.5)))
	}
}
