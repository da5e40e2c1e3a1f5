package fleet

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/kafka"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/internal/reports"
)

// fixture is a fleet whose records come from the test.
type fixture struct {
	*testing.T
	*reader
	machine *fsm.Machine
}

func run(t *testing.T, test func(fixture)) {
	synctest.Test(t, func(t *testing.T) {
		machine := fsm.New(func(err error) { t.Error(err) })
		f := fixture{t, &reader{Fleet: New(Config{View: machine.View, Kafka: api.KafkaConnection{Brokers: []string{"unused:1"}}}), live: true}, machine}
		routes := []*pb.Route{{Prefix: "/", Topic: "t"}, {Prefix: "/a/private/"}}
		f.commit(&pb.Command{Op: &pb.Command_EnableFeed{EnableFeed: &pb.Feed{Topic: "t", Prefix: "/", Partitions: 1, Routes: routes}}})
		if _, _, err := f.Gateways(); !errors.Is(err, api.ErrUnavailable) || f.Summary().Known {
			t.Fatalf("a fleet that has read nothing answers with %v", err)
		}
		f.setProblem(nil)
		test(f)
	})
}

func (f fixture) commit(cmd *pb.Command) uint64 {
	entry, _ := fsm.EncodeEntry(&pb.Entry{Time: time.Now().UnixNano(), Commands: []*pb.Command{cmd}}, fsm.Format)
	results, ok := fsm.Results(f.machine.Apply(&raft.Log{Index: f.machine.View().Index() + 1, Term: 1, Data: entry}))
	if !ok || results[0].Refusal != nil {
		f.Fatal(results)
	}
	return results[0].Revision
}

func (f fixture) put(key, value string) uint64 {
	return f.commit(&pb.Command{Op: &pb.Command_Txn{Txn: &pb.Txn{Then: []*pb.Op{{Kind: pb.Op_PUT, Key: key, Value: []byte(value)}}}}})
}

func (f fixture) report(name string, report api.GatewayReport) {
	f.Helper()
	if report.Prefixes == nil {
		report.Prefixes = []string{"/" + name + "/"}
	}
	if err := f.apply(reports.Encode(name, report), time.Now()); err != nil {
		f.Fatal(err)
	}
}

func (f fixture) want(want string) {
	f.Helper()
	_, all, err := f.Gateways()
	if err != nil {
		f.Fatal(err)
	}
	var got []string
	for g := range all {
		got = append(got, g.Name+g.Instance+":"+string(g.State)+map[bool]string{true: "!"}[g.Duplicate])
	}
	if got := strings.Join(got, " "); got != want {
		f.Errorf("got %q, want %q", got, want)
	}
}

func TestAGatewayIsBehindOnlyForItsOwnKeys(t *testing.T) {
	run(t, func(f fixture) {
		first := f.put("/a/k", "")
		f.report("a", api.GatewayReport{AppliedRevision: first})
		f.report("b", api.GatewayReport{AppliedRevision: first})
		second := f.put("/b/k", "")
		f.put("/a/private/k", "")
		f.want("a:current b:behind")
		time.Sleep(time.Minute)
		if got := f.Summary().Stalled; got != time.Minute {
			f.Errorf("stalled for %v", got)
		}
		f.report("b", api.GatewayReport{AppliedRevision: first, Error: "no"})
		f.want("a:current b:failed")
		f.report("b", api.GatewayReport{AppliedRevision: second})
		f.report("late", api.GatewayReport{Prefixes: []string{"/a/"}})
		f.report("stranger", api.GatewayReport{AppliedRevision: second, Cluster: "other"})
		f.want("a:current b:current late:behind stranger:behind")
	})
}

func TestAGatewayIsBehindAChangeOfTheRoutes(t *testing.T) {
	run(t, func(f fixture) {
		f.commit(fsm.RaiseFormat())
		before := api.GatewayReport{AppliedRevision: f.put("/a/private/k", "")}
		f.report("a", before)
		f.want("a:current")
		published := f.commit(&pb.Command{Op: &pb.Command_DeleteRoute{DeleteRoute: &pb.DeleteRoute{Prefix: "/a/private/"}}})
		f.want("a:behind")
		f.changes = nil // As on a node that has just started.
		f.want("a:behind")
		f.report("a", api.GatewayReport{AppliedRevision: published})
		f.want("a:current")
		f.commit(&pb.Command{Op: &pb.Command_SetRoute{SetRoute: &pb.Route{Prefix: "/a/private/"}}})
		f.want("a:behind")
	})
}

func TestAGatewayThatHasNoViewOfThisClusterHasAppliedNothing(t *testing.T) {
	run(t, func(f fixture) {
		f.put("/elsewhere", "")
		f.report("starting", api.GatewayReport{})
		f.report("stranger", api.GatewayReport{Cluster: "other", AppliedRevision: 500, FailedRevision: 501})
		f.want("starting:behind stranger:behind")
		_, all, _ := f.Gateways()
		for g, lacks := range all {
			if !lacks || g.AppliedRevision != 0 || g.FailedRevision != 0 {
				f.Errorf("a wait would take %+v for an answer", g)
			}
		}
	})
}

func TestAChangeThatTheLogHasForgottenIsNotMissed(t *testing.T) {
	run(t, func(f fixture) {
		f.commit(&pb.Command{Op: &pb.Command_ChangeSettings{ChangeSettings: &pb.Settings{ChangeLogBytes: 1024, ChangeLogMaxBytes: 1024}}})
		f.report("a", api.GatewayReport{AppliedRevision: f.put("/a/k", "")})
		f.want("a:current")
		for changed := f.put("/a/k", "new"); f.machine.View().Oldest() <= changed; {
			f.put("/b/k", strings.Repeat("x", 200))
		}
		f.want("a:behind")
	})
}

func TestAGatewayFallsSilentAndIsDropped(t *testing.T) {
	run(t, func(f fixture) {
		f.report("a", api.GatewayReport{})
		f.report("b", api.GatewayReport{})
		f.report("b", api.GatewayReport{Stopped: true})
		time.Sleep(api.GatewaySilentAfter)
		f.want("a:current")
		time.Sleep(time.Second)
		f.table.sweep(time.Now())
		f.want("a:silent")
		time.Sleep(api.GatewayDroppedAfter)
		if dropped := f.table.sweep(time.Now()); len(dropped) != 2 || f.table.bytes != 0 {
			f.Errorf("dropped %v, leaving %d bytes", dropped, f.table.bytes)
		}
		f.want("")

		// A node that starts goes by the time of the record.
		f.live = false
		old := reports.Encode("c", api.GatewayReport{Prefixes: []string{"/"}})
		old.Millis = time.Now().Add(-2 * time.Minute).UnixMilli()
		_ = f.apply(old, time.Now())
		f.want("c:silent")
	})
}

func TestARestartIsNoDuplicate(t *testing.T) {
	run(t, func(f fixture) {
		f.report("a", api.GatewayReport{Instance: "1"})
		f.report("a", api.GatewayReport{Instance: "2"})
		f.want("a2:current")
		f.report("a", api.GatewayReport{Instance: "1", Error: "no"})
		f.want("a2:current! a1:failed!")
		f.report("a", api.GatewayReport{Instance: "1", Stopped: true})
		f.want("a2:current")
	})
}

func TestBadRecordsAreSkippedAndCounted(t *testing.T) {
	run(t, func(f fixture) {
		const good = `{"prefixes":["/"]}`
		f.report("a", api.GatewayReport{Error: strings.Repeat("é", 1<<20)})
		bad := [][2]string{
			{"a", "not JSON"}, {"a", "null"}, {"a", `{"prefixes":["/\u001b"]}`}, {"a", `{"prefixes":["/"],"revision":-1}`},
			{"a", `{"prefixes":["/"],"revision":18446744073709551615}`}, {"a", good + strings.Repeat(" ", 1<<20)},
			{"", good}, {"<b>", good}, {strings.Repeat("n", 254), good},
		}
		for _, record := range bad {
			if f.apply(kafka.Record{Key: []byte(record[0]), Value: []byte(record[1])}, time.Now()) == nil {
				f.Errorf("%.50q was taken", record)
			}
		}
		f.want("a:failed")
		if got := f.Summary().Malformed; got != uint64(len(bad)) || f.table.bytes > 2048 {
			f.Errorf("%d were counted, and %d bytes kept", got, f.table.bytes)
		}
	})
}

func TestAFloodTakesBoundedMemoryAndIsOwnedUpTo(t *testing.T) {
	run(t, func(f fixture) {
		large := api.GatewayReport{Prefixes: []string{"/"}, Error: strings.Repeat("x", 15_000)}
		for i := range 100 {
			large.Instance = fmt.Sprint(i)
			f.table.put("same", large, time.Now(), time.Now())
		}
		if kept, _ := f.table.names.Get("same"); len(kept) != maxInstances {
			f.Errorf("one name keeps %d instances", len(kept))
		}
		for i := range 2 * maxTableBytes / len(large.Error) {
			f.table.put(fmt.Sprint("g", i), large, time.Now(), time.Now())
		}
		if list, _, _ := f.Gateways(); !list.Incomplete || f.Summary().Known || f.table.bytes > maxTableBytes {
			f.Errorf("the table has %d bytes, and the list is %+v", f.table.bytes, list)
		}

		// Once the flood is silent, it gives way to a gateway that finds no room.
		time.Sleep(2 * api.GatewaySilentAfter)
		f.table.put("real", large, time.Now(), time.Now())
		f.table.sweep(time.Now())
		f.report("real", api.GatewayReport{})
		f.want("real:current")
	})
}
