package raftstore

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"go.uber.org/goleak"

	"github.com/tenure/tenure/node/internal/datadir"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// A fixture is a store that can be reopened.
type fixture struct {
	*Store
	dir         *datadir.Dir
	failures    []error
	beforeWrite func() error
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{dir: must(datadir.Open(t.TempDir(), "n1")), beforeWrite: func() error { return nil }}
	check(f.reopen())
	t.Cleanup(func() {
		f.close()
		f.dir.Close()
	})
	return f
}

func (f *fixture) close() {
	if f.Store != nil {
		check(f.Close())
		f.Store = nil
	}
}

func (f *fixture) reopen() (err error) {
	f.close()
	f.Store, err = Open(Config{
		Dir:         f.dir,
		Logger:      hclog.NewNullLogger(),
		Fail:        func(err error) { f.failures = append(f.failures, err) },
		BeforeWrite: func() error { return f.beforeWrite() },
	})
	return err
}

func entries(term, from, to uint64, size int) (all []*raft.Log) {
	for index := from; index <= to; index++ {
		all = append(all, &raft.Log{Term: term, Index: index, Data: fmt.Appendf(make([]byte, size), "entry-%d", index)})
	}
	return all
}

func (f *fixture) createSnapshot(at Position) raft.SnapshotSink {
	_, transport := raft.NewInmemTransport("")
	seats := raft.Configuration{Servers: []raft.Server{{ID: "seat", Address: "seat"}}}
	return must(f.Snapshots.Create(1, at.Index, at.Term, seats, 1, transport))
}

func (f *fixture) snapshot(at Position, state []byte) {
	sink := f.createSnapshot(at)
	must(sink.Write(state))
	check(sink.Close())
}

func (f *fixture) readSnapshot() ([]byte, error) {
	meta, state, err := f.Snapshots.Open(must(f.Snapshots.List())[0].ID)
	if err != nil {
		return nil, err
	}
	defer state.Close()
	return io.ReadAll(io.LimitReader(state, meta.Size+1))
}

func (f *fixture) span() [2]uint64 {
	return [2]uint64{must(f.Log.FirstIndex()), must(f.Log.LastIndex())}
}

func TestTheLogMatchesAModelAcrossRestarts(t *testing.T) {
	t.Parallel()
	f := newFixture(t) // shared, so that the file ages
	var model []*raft.Log
	var snapshot Position
	term := uint64(1)
	random := rand.New(rand.NewPCG(1, 2))
	for step := range 150 {
		action, n := random.IntN(8), 1+random.Uint64N(60)
		last := f.Log.Last().Index
		uncovered := min(n, last-snapshot.Index)
		switch {
		case action == 1 && uncovered > 0: // a new leader overwrites the tail
			check(f.Log.DeleteRange(last-uncovered+1, last))
			model, term = model[:uint64(len(model))-uncovered], term+1
		case action == 2 && uncovered > 0: // a snapshot, and compaction that leaves a few
			end := model[uint64(len(model))-uncovered]
			snapshot = Position{end.Term, end.Index}
			f.snapshot(snapshot, nil)
			cut := max(model[0].Index, snapshot.Index-min(n%4, snapshot.Index))
			check(f.Log.DeleteRange(model[0].Index, cut))
			model = model[cut-model[0].Index+1:]
		case action == 3: // a leader's snapshot from beyond the log
			term++
			snapshot, model = Position{term, last + n}, nil
			f.snapshot(snapshot, nil)
		case action == 4:
			check(f.reopen())
		default:
			added := entries(term, last+1, last+n, int(n*n)+int(n%3)*pieceBytes)
			check(f.Log.StoreLogs(added))
			model = append(model, added...)
		}

		var span [2]uint64
		if len(model) > 0 {
			span = [2]uint64{model[0].Index, model[len(model)-1].Index}
		}
		var got raft.Log
		if f.span() != span || f.Log.Snapshot() != snapshot || !errors.Is(f.Log.GetLog(span[1]+1, &got), raft.ErrLogNotFound) {
			t.Fatalf("step %d: the log spans %v after %v, want %v after %v", step, f.span(), f.Log.Snapshot(), span, snapshot)
		}
		for _, want := range model {
			if check(f.Log.GetLog(want.Index, &got)); got.Term != want.Term || !bytes.Equal(got.Data, want.Data) || got.Extensions != nil {
				t.Fatalf("step %d: entry %d has changed", step, want.Index)
			}
		}
	}
}

func TestAnAppendThatASnapshotHasOvertakenIsRefused(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.snapshot(Position{1, 10}, nil)
	if err := f.Log.StoreLogs(entries(1, 9, 11, 0)); err == nil || len(f.failures) > 0 {
		t.Fatalf("StoreLogs = %v, and the store failed with %v", err, f.failures)
	}
	check(f.Log.StoreLogs(entries(1, 11, 11, 0)))
}

func TestAnEntryOfAnyLengthComesBackWhole(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for i, length := range []int{0, 1, pieceBytes - 1, pieceBytes, pieceBytes + 1, 2 * pieceBytes, 300 * pieceBytes} {
		want := &raft.Log{Term: 1, Index: uint64(i + 1), Data: make([]byte, length)}
		must(rand.NewChaCha8([32]byte{}).Read(want.Data))
		check(f.Log.StoreLog(want))
		if got := must(f.disk.readEntry(want.Index)); got.Index != want.Index || !bytes.Equal(got.Data, want.Data) {
			t.Errorf("an entry of %d bytes has changed", length)
		}
	}
}

func TestCompactionIsManySmallWritesAndSurvivesACrash(t *testing.T) {
	t.Parallel()
	const last = 4 * deleteBatch
	f := newFixture(t)
	check(f.Log.StoreLogs(entries(1, 1, last, 0)))
	f.snapshot(Position{1, last - 1}, nil)
	writes := 0
	f.beforeWrite = func() error {
		if writes++; writes == 3 {
			return syscall.EIO
		}
		return nil
	}
	if err := f.Log.DeleteRange(1, last-1); !errors.Is(err, syscall.EIO) {
		t.Fatalf("DeleteRange = %v after %d writes", err, writes)
	}
	check(f.reopen())
	if want := [2]uint64{2*deleteBatch + 1, last}; f.span() != want {
		t.Errorf("the log spans %v, want %v", f.span(), want)
	}
}

func TestCompactionDeletesLargeEntriesAFewAtATime(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		size int
		step uint64
	}{{128 << 10, 16}, {1000 << 10, 4}, {5 << 20, 1}} {
		last := 2*c.step + 1
		f := newFixture(t)
		check(f.Log.StoreLogs(entries(1, 1, last, c.size)))
		check(f.Log.StoreLogs(entries(1, last+1, last+2000, 0))) // Small ones elsewhere in the log make no step larger.
		f.snapshot(Position{1, last - 1}, nil)
		var oldest []uint64
		f.beforeWrite = func() error {
			oldest = append(oldest, must(f.disk.bolt.FirstIndex())>>pieceBits)
			return nil
		}
		check(f.Log.DeleteRange(1, last-1))
		if want := []uint64{1, 1 + c.step, last}; !slices.Equal(oldest, want) {
			t.Errorf("with entries of %d bytes, the oldest on disk before each write was %v, want %v", c.size, oldest, want)
		}
	}
}

func TestACrashWhileInstallingASnapshotLeavesNoStaleEntries(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	check(f.Log.StoreLogs(entries(1, 1, 5, 0)))
	sink := f.createSnapshot(Position{2, 9})
	f.beforeWrite = func() error { return syscall.EIO }
	if sink.Close() == nil {
		t.Fatal("Close succeeded")
	}
	f.beforeWrite = func() error { return nil }
	check(f.reopen())
	if f.span() != [2]uint64{} || f.Log.Last() != (Position{2, 9}) {
		t.Errorf("the log spans %v, and ends at %v", f.span(), f.Log.Last())
	}
	check(f.Log.StoreLogs(entries(2, 10, 10, 0)))
	if f.span() != [2]uint64{10, 10} || f.Log.StoreLogs(entries(2, 12, 12, 0)) == nil {
		t.Errorf("the log spans %v", f.span())
	}
}

func TestTheCacheIsBoundedInBytes(t *testing.T) {
	var w window
	data := make([]byte, cacheBytes/4)
	cached := func() (indexes []uint64) {
		for _, s := range w.slots {
			if s.cached != nil {
				indexes = append(indexes, s.cached.Index)
			}
		}
		return indexes
	}
	push := func(from, to uint64) {
		for index := from; index <= to; index++ {
			w.push(&raft.Log{Index: index, Data: data})
		}
	}
	push(1, 10)
	w.dropFrom(3)
	push(3, 7)
	if got := fmt.Sprint(cached()); got != "[5 6 7]" {
		t.Errorf("cached: %s", got)
	}
}

func TestTheFirstFailedWriteIsFinal(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	sink := f.createSnapshot(Position{1, 1})
	f.beforeWrite = func() error { return syscall.ENOSPC }
	first := f.Log.StoreLogs(entries(1, 1, 1, 0))
	f.beforeWrite = func() error { return nil }
	_, sinkErr := sink.Write([]byte("x"))
	for _, err := range []error{first, f.Stable.SetUint64([]byte("k"), 1), sinkErr, sink.Close()} {
		if err == nil || !strings.Contains(err.Error(), "the disk is full") {
			t.Errorf("error = %v", err)
		}
	}
	if left := must(os.ReadDir(f.dir.SnapshotPath())); len(f.failures) != 1 || f.span() != [2]uint64{} || len(left) > 0 {
		t.Errorf("failures = %v, the log spans %v, snapshots = %v", f.failures, f.span(), left)
	}
}

func TestOnlyTheNewestWholeSnapshotIsKept(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.snapshot(Position{1, 1}, []byte("old"))
	old := must(f.Snapshots.List())[0].ID
	want := bytes.Repeat([]byte("new"), syncEvery/2) // synced on the way
	f.snapshot(Position{1, 2}, want)
	if _, _, err := f.Snapshots.Open(old); err == nil || f.Err() != nil {
		t.Errorf("Open of a replaced snapshot = %v, and the store's error is %v", err, f.Err())
	}
	f.createSnapshot(Position{1, 3}) // left unfinished
	check(f.reopen())
	if got := must(f.readSnapshot()); !bytes.Equal(got, want) || f.Snapshots.Size() != int64(len(want)) {
		t.Errorf("read %d bytes, Size = %d, want %d", len(got), f.Snapshots.Size(), len(want))
	}
	if left := must(filepath.Glob(f.dir.SnapshotPath() + "/*")); len(left) != 1 {
		t.Errorf("snapshots = %v", left)
	}
}
