package fsm

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

var restoreTime = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// lived returns a replica with some of all that a restore must keep or drop.
func lived(t *testing.T) *replica {
	r := newReplica(t)
	join := &pb.JoinMember{Name: "m", Id: "raft-id", Lease: "member-lease", Ttl: int64(3 * time.Second)}
	r.must(
		&pb.Command{Op: &pb.Command_NameCluster{NameCluster: &pb.NameCluster{Id: "old"}}}, feedOn(), route("/b/", "b", true),
		(&pb.OwnershipCommand{Op: &pb.OwnershipCommand_JoinMember{JoinMember: join}}).Command(), openWorker("w", "worker-lease"),
		register("shared", "m"), register("shared", "w"), register("the member's", "m"),
		withID("first", 0, put("/a", "1")), putLeased("/leased", "2", "worker-lease"), published(3),
	)
	return r
}

func (r *replica) backup() []byte {
	var buf bytes.Buffer
	if err := r.View().WriteBackup(&buf); err != nil {
		r.t.Fatalf("%v", err)
	}
	return buf.Bytes()
}

// refounded goes through a snapshot, as a restored node does.
func (r *replica) refounded(f Founding) *replica {
	next := newReplica(r.t)
	if err := next.LoadBackup(bytes.NewReader(r.backup())); err != nil {
		r.t.Fatalf("%v", err)
	}
	if err := next.Refound(f); err != nil {
		r.t.Fatalf("%v", err)
	}
	return next.restarted()
}

func (r *replica) shared() api.Entity {
	e, _ := r.View().Ownership().Entity(api.EntityID{Type: "t", ID: "shared"})
	return e
}

func TestARestoreKeepsTheDataAndNothingOfTheCluster(t *testing.T) {
	old := lived(t)
	r := old.refounded(Founding{Now: restoreTime, HoldersStopped: true})
	v := r.View()
	r.holds("/a=1")
	if want := uint64(restoreTime.UnixMicro()); v.Revision() != want || v.Oldest() != want || v.Cluster() != "" {
		t.Errorf("revision %d, oldest %d, cluster %q; want %d twice, and no cluster", v.Revision(), v.Oldest(), v.Cluster(), want)
	}
	if _, kept := v.Checkpoint(); kept || !slices.Equal(v.Feed().Routes, old.View().Feed().Routes) {
		t.Errorf("checkpoint kept: %t, routes %v", kept, v.Feed().Routes)
	}
	table := v.Ownership()
	if _, renewable := table.Lease("worker-lease"); renewable || len(table.Members()) > 0 || table.Len() != 1 {
		t.Errorf("renewable: %t, members %v, %d entities", renewable, table.Members(), table.Len())
	}
	if e := r.shared(); e.Owner != "" || !slices.Equal(e.Candidates, []api.Candidate{{Name: "w", Status: api.Unreachable}}) {
		t.Errorf("the entity is %+v", e)
	}
	// The old cluster may have applied it, before or after the backup.
	r.want(api.ErrRequestExpired, withID("first", 0, put("/a", "again")))
	r.must(openWorker("w", "new-lease"))
	if e := r.shared(); e.Owner != "w" || e.FencingToken <= v.Revision() {
		t.Errorf("the entity is %+v", e)
	}
}

func TestARestoredClusterGrantsNothingForTheLongestTTL(t *testing.T) {
	old := lived(t)
	for setting, want := range map[time.Duration]time.Duration{90 * time.Second: 90 * time.Second, time.Second: 3 * time.Second} {
		old.must(settle(api.Settings{MaxWorkerTTL: api.Duration(setting)}))
		r := old.refounded(Founding{Now: restoreTime})
		r.must(openWorker("w", "new-lease"), register("new", "w"))
		r = r.restarted()
		if w, _ := r.View().Ownership().Worker("w"); w.Status != api.Alive || w.Owned != 0 {
			t.Fatalf("during the wait the worker is %+v", w)
		}
		for timer := range r.View().Ownership().Timers() {
			if timer.Command.GetLapseLease().GetLease() == "" && timer.After == want {
				r.must(timer.Command.Command())
			}
		}
		if w, _ := r.View().Ownership().Worker("w"); w.Owned != 2 {
			t.Errorf("after %v the worker is %+v", want, w)
		}
	}
}

func TestARestoreNeverRepeatsARevision(t *testing.T) {
	ahead := lived(t).refounded(Founding{Now: restoreTime, MinRevision: 1 << 51})
	if got := ahead.View().Revision(); got != 1<<51 {
		t.Errorf("the revision is %d", got)
	}
	// The clock says nothing of how far this cluster went after its backup.
	for _, least := range []uint64{0, 1 << 51} {
		if err := ahead.Refound(Founding{Now: restoreTime, MinRevision: least}); err == nil {
			t.Errorf("with a least revision of %d, a state that is ahead of the clock was accepted", least)
		}
	}
	if got := ahead.refounded(Founding{Now: restoreTime, MinRevision: 1<<51 + 1000}).View().Revision(); got != 1<<51+1000 {
		t.Errorf("the second restore is at revision %d", got)
	}
	if err := ahead.Refound(Founding{MinRevision: 1 << 53}); err == nil {
		t.Error("a revision that JSON cannot hold was accepted")
	}
}

func TestVerifyFindsEveryCutAndEveryChangedByte(t *testing.T) {
	r := lived(t)
	backup := r.backup()
	if summary, err := Verify(bytes.NewReader(backup)); err != nil || summary != r.View().Summary() {
		t.Fatalf("got %+v, %v; want %+v", summary, err, r.View().Summary())
	}
	for i := range backup {
		changed := bytes.Clone(backup)
		changed[i] ^= 1
		for _, bad := range [][]byte{backup[:i], changed} {
			if _, err := Verify(bytes.NewReader(bad)); err == nil {
				t.Fatalf("accepted with a fault at byte %d", i)
			}
		}
	}
}
