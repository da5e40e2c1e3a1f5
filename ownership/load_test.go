package ownership

import (
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"pgregory.net/rapid"

	"github.com/tenure/tenure/internal/pb"
)

// busyTable has every kind of record, and an entity in every phase.
func busyTable(t failer) *driver {
	d := &driver{t: t, Table: New()}
	d.join("gone", 1)
	d.must(wrap(&pb.RemoveMember{Name: "gone"}))
	d.join("m", 1)
	d.open("w")
	d.open("x")
	d.must(register("t/releasing", "m", "", false))
	d.join("m", 2)
	d.must(register("t/owned", "m", leaseID("m", 2), true))
	d.must(register("t/owned", "w", "", false))
	d.must(register("t/vacant", "x", "", false))
	d.fire("lapse/x/")
	d.must(wrap(&pb.SetPolicy{Type: "d", Strategy: "least-loaded", Delay: int64(time.Second)}))
	d.must(register("d/gathering", "w", "", false))
	return d
}

// busyPools has every kind of record that placement adds, with work in mid-course.
func busyPools(t failer) *driver {
	d := &driver{t: t, Table: New()}
	d.must(wrap(&pb.SetPolicy{Type: "p", Strategy: "least-loaded", RebalanceAfter: int64(time.Minute)}))
	d.pool("p", "a", "b", "c")
	d.declare("p", 12)
	d.pool("p", "d")
	d.must(rebalance("p", 1))
	d.must(drain("b", 1))
	d.stepLimits.command = 1
	d.fire("lapse/c/")
	return d
}

// A snapshot is the records of busyTable, to be damaged.
type snapshot []*pb.OwnershipRecord

func (s snapshot) find(key string) int {
	return slices.IndexFunc(s, func(r *pb.OwnershipRecord) bool {
		return slices.Contains([]string{r.GetRetired(), r.GetPolicy().GetType(), r.GetLease().GetId(),
			r.GetMember().GetName(), r.GetWorker().GetName(), r.GetEntity().GetId()}, key)
	})
}

func (s snapshot) get(key string) *pb.OwnershipRecord { return s[s.find(key)] }
func (s *snapshot) drop(key string)                   { *s = slices.Delete(*s, s.find(key), s.find(key)+1) }
func (s *snapshot) repeat(key string)                 { *s = slices.Insert(*s, s.find(key), s.get(key)) }

func TestLoadRefusesInconsistentRecords(t *testing.T) {
	for _, c := range []struct {
		damage func(s *snapshot)
		want   string
	}{
		{func(s *snapshot) { (*s)[0] = nil }, "record 1: it is empty"},
		{func(s *snapshot) { *s = append(*s, s.get("w")) }, "follows one"},
		{func(s *snapshot) { *s = slices.Insert(*s, s.find("w"), s.get("id-gone")) }, "retired after its member"},
		{func(s *snapshot) { s.repeat("d") }, "two policies"},
		{func(s *snapshot) { s.repeat("m~2") }, "has been used"},
		{func(s *snapshot) { s.repeat("w") }, "taken twice"},
		{func(s *snapshot) { s.repeat("owned") }, "appears twice"},
		{func(s *snapshot) { s.drop("id-gone") }, "partly removed"},
		{func(s *snapshot) { s.drop("m~1") }, "its lease is missing"},
		{func(s *snapshot) { s.drop("m~2") }, `the lease of "m" is missing`},
		{func(s *snapshot) { s.drop("w") }, `the candidate "w" is unknown`},
		{func(s *snapshot) { s.drop("releasing") }, "nor handing anything over"},
		{func(s *snapshot) { s.get("d").GetPolicy().Strategy = "no name" }, "must start with"},
		{func(s *snapshot) { s.get("m~1").GetLease().State = running }, "neither its present one"},
		{func(s *snapshot) { s.get("m~1").GetLease().State = lapsed }, "from a lapsed lease"},
		{func(s *snapshot) { s.get("m~2").GetLease().State = lapsed }, "with a running lease"},
		{func(s *snapshot) { s.get("m~2").GetLease().State = 9 }, "lacks its state"},
		{func(s *snapshot) { s.get("m~2").GetLease().Changed = 0 }, "or its revisions"},
		{func(s *snapshot) { s.get("m~2").GetLease().Ttl = 0 }, "out of range"},
		{func(s *snapshot) { s.get("m").GetMember().Lease = "w~1" }, "or another's"},
		{func(s *snapshot) { s.get("m").GetMember().Id = "id-gone" }, "share a Raft id"},
		{func(s *snapshot) { s.get("x").GetWorker().DownSince = 0 }, "disagree"},
		{func(s *snapshot) { s.get("owned").GetEntity().Type = "a/b" }, "holds a slash"},
		{func(s *snapshot) { s.get("owned").GetEntity().Token = 0 }, "a holder and a token"},
		{func(s *snapshot) { s.get("owned").GetEntity().Queue = nil }, "is not a candidate"},
		{func(s *snapshot) { s.get("owned").GetEntity().Queue[1].Name = "m" }, "stands twice"},
		{func(s *snapshot) { s.get("owned").GetEntity().Queue[1].Name = "gone" }, "is unknown"},
		{func(s *snapshot) { s.get("owned").GetEntity().Since = s.get("releasing").GetEntity().Since }, "from two leases"},
		{func(s *snapshot) { s.get("vacant").GetEntity().Queue = nil }, "neither candidates nor a holder"},
		{func(s *snapshot) { s.get("gathering").GetEntity().Since = 0 }, `"w" is eligible`},
	} {
		s := snapshot(slices.Collect(busyTable(t).Records()))
		c.damage(&s)
		_, err := Load(slices.Values(s))
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), leaseMark) {
			t.Errorf("got %v, want an error with %q and no lease id", err, c.want)
		}
	}
}

// TestWhatLoadAcceptsIsSound damages records at random. A table that loads all
// the same must get through the end of every wait, and load again.
func TestWhatLoadAcceptsIsSound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 10 {
			d := pick(t, busyTable, busyPools)(t)
			s := slices.Collect(d.Records())
			for range rapid.IntRange(1, 2).Draw(t, "blows") {
				s = damage(t, s)
			}
			loaded, err := Load(slices.Values(s))
			if err != nil {
				continue
			}
			for d.Table = loaded; len(d.timers("")) > 0; {
				d.must(pick(t, d.timers("")...).Command)
				reload(t, d.Table)
			}
		}
	})
}

func damage(t *rapid.T, s []*pb.OwnershipRecord) []*pb.OwnershipRecord {
	i, j := rapid.IntRange(0, len(s)-1).Draw(t, "i"), rapid.IntRange(0, len(s)-1).Draw(t, "j")
	switch pick(t, "field", "field", "swap", "drop") {
	case "swap":
		s[i], s[j] = s[j], s[i]
	case "drop":
		s = slices.Delete(s, i, i+1)
	case "field":
		body := func(r proto.Message) protoreflect.Value {
			m := r.ProtoReflect()
			return m.Get(m.WhichOneof(m.Descriptor().Oneofs().Get(0)))
		}
		to, ok := body(s[i]).Interface().(protoreflect.Message)
		if !ok {
			return s
		}
		fields := to.Descriptor().Fields()
		field := fields.Get(rapid.IntRange(0, fields.Len()-1).Draw(t, "field"))
		to.Clear(field)
		if from, ok := body(s[j]).Interface().(protoreflect.Message); ok && from.Descriptor() == to.Descriptor() && from.Has(field) {
			to.Set(field, from.Get(field))
		}
	}
	return s
}
