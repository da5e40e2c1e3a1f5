package etcd

import (
	"math/rand/v2"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/protobuf/proto"
)

// The keys sort on both sides of "/", and no two are spellings of one. There
// are twelve, because etcd sorts more than that in no particular order where they tie.
var (
	someKeys = []string{"!", ".", "/", "//y", "/x", "/x/1", "/x/2", "0", "a", "a/1", "b", "é"}
	// The bounds include the keys' other spellings, and bytes that no key has.
	someBounds = append([]string{"\x00", "/a", "/x/", "/x0", "/y", "a/", "a0", "x", "x/1", "\xff", "a\x00"}, someKeys...)
)

// generator makes requests in etcd's own revisions.
type generator struct {
	*rand.Rand
	revision, compacted int64
	// openDeletes allows a delete with no end, and so no put that keeps anything: etcd panics at the two together.
	openDeletes bool
}

func pick[T any](g *generator, from ...T) T { return from[g.IntN(len(from))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g *generator) key(from []string) []byte {
	if g.oneIn(300) {
		return nil
	}
	return []byte(pick(g, from...))
}

func (g *generator) interval() (key, end []byte) {
	switch g.IntN(5) {
	case 0, 1:
		return g.key(pick(g, someKeys, someKeys, someBounds)), nil
	case 2:
		return g.key(someBounds), []byte{0}
	}
	key, end = g.key(someBounds), g.key(someBounds)
	if string(key) > string(end) && !g.oneIn(10) {
		return end, key
	}
	return key, end
}

func (g *generator) value() []byte { return []byte(pick(g, "", "1", "2", "10", "\x00\xff")) }

func (g *generator) lease() int64 { return pick[int64](g, 1, 2, 3, -4, 1<<62) }

// someRevision is mostly recent, and may be compacted or still to come.
func (g *generator) someRevision() int64 {
	return max(1, pick(g, g.revision-g.Int64N(8), g.revision-g.Int64N(40), g.compacted+g.Int64N(3)-1, g.revision+g.Int64N(2)))
}

func (g *generator) sometimes(n int, value func() int64) int64 {
	if g.oneIn(n) {
		return value()
	}
	return 0
}

func (g *generator) rangeRequest() *etcdserverpb.RangeRequest {
	r := &etcdserverpb.RangeRequest{
		Limit: pick[int64](g, 0, 0, 0, 1, 2, 5, -1), Revision: g.sometimes(4, g.someRevision),
		SortOrder: etcdserverpb.RangeRequest_SortOrder(g.IntN(3)), SortTarget: etcdserverpb.RangeRequest_SortTarget(g.IntN(5)),
		Serializable: g.oneIn(3), KeysOnly: g.oneIn(5), CountOnly: g.oneIn(10),
		MinModRevision: g.sometimes(10, g.someRevision), MaxModRevision: g.sometimes(10, g.someRevision),
		MinCreateRevision: g.sometimes(10, g.someRevision), MaxCreateRevision: g.sometimes(10, g.someRevision),
	}
	if r.Key, r.RangeEnd = g.interval(); g.oneIn(300) {
		r.SortTarget = 9
	}
	return r
}

func (g *generator) putRequest() *etcdserverpb.PutRequest {
	r := &etcdserverpb.PutRequest{Key: g.key(someKeys), Value: g.value(), Lease: g.sometimes(5, g.lease), PrevKv: g.oneIn(2)}
	if r.IgnoreValue = !g.openDeletes && g.oneIn(12); r.IgnoreValue && !g.oneIn(10) {
		r.Value = nil
	}
	r.IgnoreLease = !g.openDeletes && g.oneIn(12)
	return r
}

func (g *generator) deleteRequest() *etcdserverpb.DeleteRangeRequest {
	r := &etcdserverpb.DeleteRangeRequest{PrevKv: g.oneIn(2)}
	if r.Key, r.RangeEnd = g.interval(); g.oneIn(2) || !g.openDeletes && string(r.RangeEnd) == "\x00" {
		r.RangeEnd = nil
	}
	return r
}

func (g *generator) compare() *etcdserverpb.Compare {
	c := &etcdserverpb.Compare{Result: etcdserverpb.Compare_CompareResult(g.IntN(4)), Target: etcdserverpb.Compare_CompareTarget(g.IntN(5))}
	c.Key, c.RangeEnd = g.interval()
	switch operand := c.Target; {
	case g.oneIn(20):
	case operand == etcdserverpb.Compare_VERSION:
		c.TargetUnion = &etcdserverpb.Compare_Version{Version: g.Int64N(5) - 1}
	case operand == etcdserverpb.Compare_CREATE:
		c.TargetUnion = &etcdserverpb.Compare_CreateRevision{CreateRevision: g.sometimes(2, g.someRevision)}
	case operand == etcdserverpb.Compare_MOD:
		c.TargetUnion = &etcdserverpb.Compare_ModRevision{ModRevision: g.sometimes(2, g.someRevision)}
	case operand == etcdserverpb.Compare_VALUE:
		c.TargetUnion = &etcdserverpb.Compare_Value{Value: g.value()}
	default:
		c.TargetUnion = &etcdserverpb.Compare_Lease{Lease: g.sometimes(2, g.lease)}
	}
	return c
}

func (g *generator) txnRequest(depth int) *etcdserverpb.TxnRequest {
	r := new(etcdserverpb.TxnRequest)
	for range g.IntN(3) {
		r.Compare = append(r.Compare, g.compare())
	}
	for _, branch := range []*[]*etcdserverpb.RequestOp{&r.Success, &r.Failure} {
		for range g.IntN(4) {
			*branch = append(*branch, g.op(depth))
		}
	}
	if depth == 0 && g.oneIn(200) {
		for range 120 + g.IntN(16) {
			r.Compare = append(r.Compare, &etcdserverpb.Compare{Key: []byte("none")})
		}
	}
	return r
}

func (g *generator) op(depth int) *etcdserverpb.RequestOp {
	switch n := g.IntN(200); {
	case n == 0:
		return new(etcdserverpb.RequestOp)
	case n < 70:
		return putOp(g.putRequest())
	case n < 95:
		return deleteOp(g.deleteRequest())
	case n < 125 && depth < 3:
		return txnOp(g.txnRequest(depth + 1))
	}
	return rangeOp(g.rangeRequest())
}

// request returns a method's name, a request, and an empty reply.
func (g *generator) request() (method string, request, reply proto.Message) {
	g.openDeletes = g.oneIn(4)
	switch n := g.IntN(100); {
	case n < 30:
		return "KV/Range", g.rangeRequest(), new(etcdserverpb.RangeResponse)
	case n < 52:
		return "KV/Put", g.putRequest(), new(etcdserverpb.PutResponse)
	case n < 57:
		return "KV/DeleteRange", g.deleteRequest(), new(etcdserverpb.DeleteRangeResponse)
	case n < 90:
		return "KV/Txn", g.txnRequest(0), new(etcdserverpb.TxnResponse)
	case n < 94:
		ttl := pick[int64](g, 3600, 7200, 9_000_000_000, 9_000_000_001)
		return "Lease/LeaseGrant", &etcdserverpb.LeaseGrantRequest{ID: g.lease(), TTL: ttl}, new(etcdserverpb.LeaseGrantResponse)
	case n < 95:
		return "Lease/LeaseRevoke", &etcdserverpb.LeaseRevokeRequest{ID: g.lease()}, new(etcdserverpb.LeaseRevokeResponse)
	case n < 97:
		return "Lease/LeaseTimeToLive", &etcdserverpb.LeaseTimeToLiveRequest{ID: g.lease(), Keys: !g.oneIn(3)}, new(etcdserverpb.LeaseTimeToLiveResponse)
	case n < 99:
		return "Lease/LeaseKeepAlive", &etcdserverpb.LeaseKeepAliveRequest{ID: g.lease()}, new(etcdserverpb.LeaseKeepAliveResponse)
	}
	return "Lease/LeaseLeases", new(etcdserverpb.LeaseLeasesRequest), new(etcdserverpb.LeaseLeasesResponse)
}

func (g *generator) watchRequest() *etcdserverpb.WatchCreateRequest {
	r := &etcdserverpb.WatchCreateRequest{
		StartRevision: g.sometimes(2, g.someRevision), PrevKv: g.oneIn(2), Fragment: g.oneIn(4),
		WatchId: g.sometimes(3, func() int64 { return g.Int64N(20) }),
	}
	if r.Key, r.RangeEnd = g.interval(); g.oneIn(30) {
		r.StartRevision = -1
	}
	for _, filter := range []etcdserverpb.WatchCreateRequest_FilterType{etcdserverpb.WatchCreateRequest_NOPUT, etcdserverpb.WatchCreateRequest_NODELETE} {
		if g.oneIn(6) {
			r.Filters = append(r.Filters, filter)
		}
	}
	return r
}
