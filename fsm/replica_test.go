package fsm

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

// tester is what *testing.T and *rapid.T have in common.
type tester interface {
	Helper()
	Fatalf(string, ...any)
}

// replica is a machine with a log's index and a clock.
type replica struct {
	*Machine
	t   tester
	now time.Duration
}

const testTerm = 7

func newReplica(t tester) *replica {
	return &replica{Machine: New(func(error) {}), t: t, now: time.Hour}
}

func (r *replica) entry(commands ...*pb.Command) *raft.Log {
	data, err := EncodeEntry(&pb.Entry{Time: int64(r.now), Commands: commands}, r.View().Format())
	if err != nil {
		r.t.Fatalf("%v", err)
	}
	return &raft.Log{Index: r.View().Index() + 1, Term: testTerm, Data: data}
}

func (r *replica) commit(commands ...*pb.Command) []*pb.Result {
	results, ok := Results(r.Apply(r.entry(commands...)))
	if !ok {
		r.t.Fatalf("the machine has stopped: %v", r.Err())
	}
	return results
}

// want commits a command, and checks that it is refused with the code, or with nil not at all.
func (r *replica) want(code error, cmd *pb.Command) *pb.Result {
	r.t.Helper()
	result := r.commit(cmd)[0]
	if err := result.Refusal.Err(); !errors.Is(err, code) {
		r.t.Fatalf("got %v, want %v", err, code)
	}
	return result
}

func (r *replica) must(commands ...*pb.Command) {
	r.t.Helper()
	for _, cmd := range commands {
		r.want(nil, cmd)
	}
}

// holds checks the whole store against "KEY=VALUE KEY=VALUE".
func (r *replica) holds(want string) {
	r.t.Helper()
	var got []string
	for item := range r.View().Items("", "") {
		got = append(got, fmt.Sprintf("%s=%s", item.Key, item.Value))
	}
	if strings.Join(got, " ") != want {
		r.t.Fatalf("the store holds %q, want %q", got, want)
	}
}

func (r *replica) snapshot() []byte {
	var buf bytes.Buffer
	if err := r.View().writeSnapshot(&buf); err != nil {
		r.t.Fatalf("%v", err)
	}
	return buf.Bytes()
}

func (r *replica) restore(snapshot []byte) error {
	return r.Restore(io.NopCloser(bytes.NewReader(snapshot)))
}

// restarted returns a new replica that starts from this one's snapshot.
func (r *replica) restarted() *replica {
	next := newReplica(r.t)
	if next.now = r.now; next.restore(r.snapshot()) != nil {
		r.t.Fatalf("%v", next.restore(r.snapshot()))
	}
	return next
}

func putOp(key, value string) *pb.Op { return &pb.Op{Kind: pb.Op_PUT, Key: key, Value: []byte(value)} }

func txnOf(txn *pb.Txn) *pb.Command { return &pb.Command{Op: &pb.Command_Txn{Txn: txn}} }

func ops(list ...*pb.Op) *pb.Command { return txnOf(&pb.Txn{Then: list}) }

func put(key, value string) *pb.Command { return ops(putOp(key, value)) }

func putLeased(key, value, lease string) *pb.Command {
	return ops(&pb.Op{Kind: pb.Op_PUT, Key: key, Value: []byte(value), Lease: lease})
}

func del(key string) *pb.Command { return ops(&pb.Op{Kind: pb.Op_DELETE, Key: key}) }

func delPrefix(prefix string) *pb.Command {
	return &pb.Command{Op: &pb.Command_DeletePrefix{DeletePrefix: &pb.DeletePrefix{Prefix: prefix}}}
}

func rollBack(prefix string, revision uint64) *pb.Command {
	return &pb.Command{Op: &pb.Command_Rollback{Rollback: &pb.Rollback{Prefix: prefix, Revision: revision}}}
}

func logLimits(keep, most int64) *pb.Command {
	return &pb.Command{Op: &pb.Command_ChangeSettings{ChangeSettings: &pb.Settings{ChangeLogBytes: keep, ChangeLogMaxBytes: most}}}
}

func feedOn() *pb.Command {
	return &pb.Command{Op: &pb.Command_EnableFeed{EnableFeed: &pb.Feed{Topic: "t", Partitions: 1, Routes: []*pb.Route{{Prefix: "/", Topic: "t"}}}}}
}

func route(prefix, topic string, compact bool) *pb.Command {
	return &pb.Command{Op: &pb.Command_SetRoute{SetRoute: &pb.Route{Prefix: prefix, Topic: topic, Compact: compact}}}
}

func published(revision uint64) *pb.Command {
	checkpoint := api.Checkpoint{Epoch: "e", Revision: revision, Time: time.Unix(1, 0), Offsets: api.Offsets{"t": {1}, "u": {2, 3}}}
	return &pb.Command{Op: &pb.Command_RecordCheckpoint{RecordCheckpoint: pb.NewCheckpoint(checkpoint)}}
}

func openWorker(name, lease string) *pb.Command {
	open := &pb.OpenWorker{Name: name, Lease: lease, Ttl: int64(time.Second)}
	return (&pb.OwnershipCommand{Op: &pb.OwnershipCommand_OpenWorker{OpenWorker: open}}).Command()
}

func stopLease(name, lease string) *pb.Command {
	return (&pb.OwnershipCommand{Op: &pb.OwnershipCommand_StopLease{StopLease: &pb.LeaseRef{Name: name, Lease: lease}}}).Command()
}

func candidacy(id, name string) *pb.Candidacy {
	return &pb.Candidacy{Entity: &pb.EntityRef{Type: "t", Id: id}, Name: name}
}

func register(id, name string) *pb.Command {
	return (&pb.OwnershipCommand{Op: &pb.OwnershipCommand_Register{Register: candidacy(id, name)}}).Command()
}

func withdraw(id, name string) *pb.Command {
	return (&pb.OwnershipCommand{Op: &pb.OwnershipCommand_Withdraw{Withdraw: candidacy(id, name)}}).Command()
}

func withID(id string, seen uint64, cmd *pb.Command) *pb.Command {
	cmd.Request = &pb.RequestID{Id: []byte(id), Seen: seen}
	return cmd
}

func withKey(key string, cmd *pb.Command) *pb.Command {
	cmd.IdempotencyKey = &pb.IdempotencyKey{Id: []byte(key), Fingerprint: []byte("same")}
	return cmd
}
