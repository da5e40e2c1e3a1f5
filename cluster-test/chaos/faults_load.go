package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/chaos/internal/history"
	"github.com/tenure/tenure/cluster-test/internal/faultnet"
	"github.com/tenure/tenure/cluster-test/internal/rig"
)

// burst has many callers write as fast as they can, and a few send large entries,
// while other faults are stacked on it. Its size is bounded, for the checkers' sake.
func burst(r *round) string {
	const callers, writesEach, largeCallers, largeEach = 128, 30, 2, 20
	ctx, stop := context.WithCancel(context.Background())
	a := r.newActor(fmt.Sprint("burst", r.struck["burst"]), r.random.IntN(len(r.Nodes)), r.Endpoints())
	var calls sync.WaitGroup
	for caller := range callers {
		calls.Go(func() {
			for i := 0; i < writesEach && ctx.Err() == nil; i++ {
				a.put(history.Op{Then: []history.Cell{{Key: fmt.Sprint("/burst/", caller%16), Value: a.value()}}})
			}
		})
	}
	for range largeCallers {
		calls.Go(func() {
			for i := 0; i < largeEach && ctx.Err() == nil; i++ {
				_ = a.logOnly(ctx, 256<<10) // It changes nothing either way.
			}
		})
	}
	r.later(func() {
		stop()
		calls.Wait()
	})
	return fmt.Sprintf("up to %d writes by %d callers", callers*writesEach, callers)
}

// logOnly commits an entry of about that size that changes nothing: a write whose condition fails.
func (a *actor) logOnly(ctx context.Context, size int) error {
	const key = "/never-written"
	_, err := a.client.Txn(ctx, api.Txn{
		If:   []api.Condition{api.IfExists(key, true)},
		Then: []api.Op{api.Put(key, []byte(strings.Repeat(".", size)))},
	})
	if errors.Is(err, api.ErrPreconditionFailed) {
		return nil
	}
	return err
}

// writeBallast adds at least that much to the change log and nothing to the store, and returns the revision after it.
func (r *run) writeBallast(size int) (revision uint64) {
	const key = "/ballast"
	for _, write := range []func() history.Op{
		func() history.Op {
			return r.operator.put(history.Op{Then: []history.Cell{{Key: key, Value: r.operator.value() + strings.Repeat(".", size)}}})
		},
		func() history.Op { return r.operator.delete(history.Op{}, key) },
	} {
		r.await("a write of ballast", func() error {
			op := write()
			if revision = op.Revision; op.Outcome != history.Done {
				return fmt.Errorf("%s: %s", op.Outcome, op.Error)
			}
			return nil
		})
	}
	return revision
}

// trimChangeLog cuts the watchers off, and often the feed, and then has the cluster drop all that
// they have missed. The checkers need the whole log, so it is read first. The limit
// stays low only for a moment, and is then far above what can have been written since.
func trimChangeLog(r *round) string {
	const limit = 384 << 10
	ctx, patient := context.Background(), r.patient()
	usual, err := patient.Settings(ctx)
	r.must(err)
	watchers := slices.Concat(r.hosts["key-watch"], r.hosts["owner-watch"], r.hosts["plain-watch"])
	cut, whom := links(faultnet.HTTP, watchers, []string{faultnet.Anyone}), "the watchers"
	if r.random.IntN(3) > 0 {
		cut, whom = append(cut, links(faultnet.Kafka, rig.Names(r.members), []string{rig.KafkaHost})...), "the watchers and the feed"
	}
	r.record.Intend(history.Intent{Reason: history.Resynced}) // The feed may be behind by itself.
	r.Net.Cut(cut...)
	r.Net.Reset(cut...)
	time.Sleep(time.Second / 2)

	revision := r.writeBallast(limit + 1)
	if r.stuck {
		return ""
	}
	r.extendArchive(revision)
	for _, settings := range []api.Settings{
		{ChangeLogBytes: limit, ChangeLogMaxBytes: limit},
		{ChangeLogBytes: usual.ChangeLogBytes, ChangeLogMaxBytes: usual.ChangeLogMaxBytes},
	} {
		_, err := patient.ChangeSettings(ctx, settings)
		r.must(err)
	}
	return fmt.Sprintf("up to revision %d, past %s", revision, whom)
}
