package etcdapi

import (
	"bufio"
	"fmt"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

func TestSpelling(t *testing.T) {
	f := start(t)
	f.check(f.put(f.admin, "bare", 0))
	f.check(f.put(f.admin, "/slash", 0))
	f.putOwn("v", "/own")

	f.refused(f.put(f.admin, "/bare", 0), `"/bare" cannot be written while "bare" exists`)
	f.refused(f.put(f.admin, "slash", 0), `"slash" cannot be written while "/slash" exists`)
	f.putOwn("w", "/bare")
	f.check(f.put(f.admin, "own", 0))
	for _, c := range [][3]string{
		{"bare", "", "bare"}, {"/bare", "", ""}, {"slash", "", ""}, {"own", "", "own"}, {"/own", "", "/own"},
		{"a", "z", "bare own"}, {"/", "0", "/own /slash"}, {"\x00", "\x00", "/own /slash bare"},
		{"/own\x00", "\x00", "/slash bare"}, {"bare\x00", "\x00", ""}, // A second page does not meet /own again.
	} {
		f.lists(f.admin, c[0], c[1], c[2])
	}

	_, err := f.DeleteRange(f.admin, &etcdserverpb.DeleteRangeRequest{Key: []byte("bare")})
	f.check(err)
	f.check(f.put(f.admin, "/bare", 0))
}

func TestAScopedTokenSeesNothingElse(t *testing.T) {
	f := start(t)
	app, other := f.token("app", api.Scope{Write: []string{"/app/"}, Read: []string{"/shared/"}}), f.token("other", api.Scope{Write: []string{"/secret/"}})
	f.putOwn("v", "/app/a", "/apple", "/secret/a", "/shared/a")
	const denied = "permission denied"

	f.lists(app, "app", "apq", "app/a")
	f.lists(app, "/shared", "/sharee", "/shared/a")
	for _, c := range [][2]string{{"\x00", "\x00"}, {"/app/", "\x00"}, {"/app/", "/app1"}, {"app/", "b"}, {"/apple", ""}, {"secret/a", ""}, {"/app.", "/app0"}} {
		key, end := []byte(c[0]), []byte(c[1])
		_, err := f.list(app, c[0], c[1])
		f.refused(err, denied)
		_, err = f.DeleteRange(app, &etcdserverpb.DeleteRangeRequest{Key: key, RangeEnd: end, PrevKv: true})
		f.refused(err, denied)
		for _, inner := range []*etcdserverpb.TxnRequest{
			{Compare: []*etcdserverpb.Compare{{Key: key, RangeEnd: end}}},
			{Failure: []*etcdserverpb.RequestOp{{Request: &etcdserverpb.RequestOp_RequestRange{RequestRange: &etcdserverpb.RangeRequest{Key: key, RangeEnd: end}}}}},
		} {
			_, err = f.Txn(app, nest(inner, 2))
			f.refused(err, denied)
		}
		if reply := f.next(f.watch(app, f.conn, &etcdserverpb.WatchCreateRequest{Key: key, RangeEnd: end})); !reply.Canceled || !strings.Contains(reply.CancelReason, denied) {
			t.Errorf("a watch of %q got %v", c, reply)
		}
	}
	f.refused(f.put(app, "/shared/a", 0), denied)
	_, err := f.Compact(app, &etcdserverpb.CompactionRequest{Revision: 1})
	f.refused(err, denied)
	_, err = f.list(t.Context(), "/app/a", "")
	f.refused(err, "user name is empty")
	_, err = f.list(f.as(api.NewTokenSecret()), "/app/a", "")
	f.refused(err, "invalid auth token")

	_, err = f.LeaseGrant(other, &etcdserverpb.LeaseGrantRequest{ID: 5, TTL: 60})
	f.check(err)
	f.check(f.put(other, "/secret/b", 5))
	f.check(f.put(f.admin, "app/b", 5))
	f.refused(f.put(app, "/app/c", 5), denied)
	_, err = f.LeaseRevoke(app, &etcdserverpb.LeaseRevokeRequest{ID: 5})
	f.refused(err, denied)
	if reply, err := f.LeaseTimeToLive(app, &etcdserverpb.LeaseTimeToLiveRequest{ID: 5, Keys: true}); fmt.Sprintf("%s", reply.GetKeys()) != "[app/b]" {
		t.Errorf("the lease's keys are %s (%v)", reply.GetKeys(), err)
	}
	if reply, err := f.LeaseLeases(app, new(etcdserverpb.LeaseLeasesRequest)); err != nil || len(reply.Leases) > 0 {
		t.Errorf("the leases are %v (%v)", reply, err)
	}

	stream := f.watch(app, f.conn, &etcdserverpb.WatchCreateRequest{Key: []byte("/app/a")})
	f.next(stream)
	f.commit(&pb.Command{Op: &pb.Command_RevokeToken{RevokeToken: "app"}})
	f.putOwn("w", "/app/a")
	_, err = stream.Recv()
	f.refused(err, "invalid auth token")
}

func nest(txn *etcdserverpb.TxnRequest, depth int) *etcdserverpb.TxnRequest {
	for range depth {
		txn = &etcdserverpb.TxnRequest{Success: []*etcdserverpb.RequestOp{{Request: &etcdserverpb.RequestOp_RequestTxn{RequestTxn: txn}}}}
	}
	return txn
}

func numbered(prefix string, n int) (keys []string) {
	for i := range n {
		keys = append(keys, fmt.Sprint(prefix, i))
	}
	return keys
}

func TestBadInputChangesNothing(t *testing.T) {
	f := start(t)
	f.putOwn(strings.Repeat("x", 500<<10), numbered("/big/", 140)...)
	f.putOwn("", numbered("/many/a", api.MaxRevisionEvents/2)...)
	f.putOwn("", numbered("/many/b", api.MaxRevisionEvents/2+1)...)
	before := f.node.View().Revision()

	f.refused(f.put(f.admin, "\xff", 0), "not valid UTF-8")
	f.refused(f.put(f.admin, "a\nb", 0), "control character")
	f.refused(f.put(f.admin, strings.Repeat("k", 1024), 0), "shorten it")
	for size, text := range map[int]string{600 << 10: "the limit is 524288", 1600 << 10: "request is too large", 3 << 20: "larger than max"} {
		_, err := f.Put(f.admin, &etcdserverpb.PutRequest{Key: []byte("k"), Value: make([]byte, size)})
		f.refused(err, text)
	}
	for depth, text := range map[int]string{129: "too many operations", 4000: "cannot be decoded"} {
		_, err := f.Txn(f.admin, nest(new(etcdserverpb.TxnRequest), depth))
		f.refused(err, text)
	}
	_, err := f.Txn(f.admin, &etcdserverpb.TxnRequest{Compare: []*etcdserverpb.Compare{{Key: []byte("k"), Target: 9}}})
	f.refused(err, "unknown target")
	garbage := new(emptypb.Empty)
	garbage.ProtoReflect().SetUnknown([]byte{0x0a, 0x7f, 1})
	f.refused(f.conn.Invoke(f.admin, "/etcdserverpb.KV/Put", garbage, new(emptypb.Empty)), "cannot be decoded")
	f.refused(f.conn.Invoke(f.admin, "/etcdserverpb.Auth/UserAdd", new(emptypb.Empty), new(emptypb.Empty)), "tenure token")

	_, err = f.list(f.admin, "\x00", "\x00")
	f.refused(err, "read it in pages")
	_, err = f.DeleteRange(f.admin, &etcdserverpb.DeleteRangeRequest{Key: []byte("/many/"), RangeEnd: []byte("/many0")})
	f.refused(err, "more than 100000 keys")
	_, err = f.DeleteRange(f.admin, &etcdserverpb.DeleteRangeRequest{Key: []byte("/big/"), RangeEnd: []byte("/big0"), PrevKv: true})
	f.refused(err, "reads more than")
	if after := f.node.View().Revision(); after != before {
		t.Errorf("the revision went from %d to %d", before, after)
	}

	last, err := f.Range(f.admin, &etcdserverpb.RangeRequest{Key: []byte{0}, RangeEnd: []byte{0}, Limit: 1, SortOrder: etcdserverpb.RangeRequest_DESCEND})
	if f.check(err); last.Count != 100_141 || !last.More || string(last.Kvs[0].Key) != "/many/b9999" {
		t.Errorf("the last key is %v", last)
	}
}

func TestJSONGateway(t *testing.T) {
	f := start(t)
	_, stream := f.post("/v3/watch", `{"create_request":{"key":"YQ=="}}`)
	events := bufio.NewScanner(stream)
	nextHas := func(text string) {
		t.Helper()
		if !events.Scan() || !strings.HasPrefix(events.Text(), `{"result":{"header":`) || !strings.Contains(events.Text(), text) {
			t.Fatalf("got %s (%v), want %s", events.Text(), events.Err(), text)
		}
	}
	nextHas(`"created":true`)
	f.answers("/v3/kv/put", `{"key":"YQ==","value":"MQ==","retry":null}`, 200, `"revision":"1","raft_term":"7"}}`)
	nextHas(`"events":[{"kv":{"key":"YQ==","create_revision":"1","mod_revision":"1","version":"1","value":"MQ=="}}]`)
	f.answers("/v3beta/kv/range", `{"key":"YQ==","sort_order":"DESCEND","limit":1}`, 200, `"count":"1"`)
	f.answers("/v3/lease/keepalive", `{"ID":"9"}`, 200, `"ID":"9"}}`)
	f.answers("/v3/cluster/member/list", ``, 200, `"clientURLs":["http://n1"]`)
	f.answers("/v3/auth/authenticate", `{"name":"any","password":"wrong"}`, 400, "authentication failed")

	f.answers("/v3/kv/put", `{"key":"YQ==","lease":3}`, 404,
		`{"error":"etcdserver: requested lease not found","message":"etcdserver: requested lease not found","code":5`)
	f.answers("/v3/kv/put", `{"key":`, 400, "cannot be decoded")
	f.answers("/v3/kv/txn", strings.Repeat(`{"success":[{"request_txn":`, 1000)+"{}"+strings.Repeat("}]}", 1000), 400, "cannot be decoded")
	f.answers("/v3/kv/put", `{"key":"`+strings.Repeat("A", maxJSONBytes)+`"}`, 400, "request is too large")
	f.answers("/v3/kv/put", `{"key":"YQ=="}`, 403, "another origin", "Origin", "https://example.com")
	f.answers("/v3/watch", `{}`, 401, `{"error":{`, "Authorization", "wrong")
	f.answers("/v3/maintenance/snapshot", `{}`, 501, "tenure backup")
	f.answers("/v2/keys", ``, 404, "v3 API")
}

// The STM of etcd's client reads so, from whichever node comes next.
func TestAStaleReadOfARevisionThatThisNodeLacksWaitsForIt(t *testing.T) {
	f := start(t)
	f.node.Lag()
	f.putOwn("v", "/k")
	reply, err := f.Range(f.admin, &etcdserverpb.RangeRequest{Key: []byte("/k"), Revision: 1, Serializable: true})
	if f.check(err); reply.Count != 1 {
		t.Errorf("got %v", reply)
	}
	_, err = f.Range(f.admin, &etcdserverpb.RangeRequest{Key: []byte("/k"), Revision: 2, Serializable: true})
	f.refused(err, "future revision")
}

func TestARuleHoldsHereToo(t *testing.T) {
	f := start(t)
	f.commit(&pb.Command{Op: &pb.Command_SetRule{SetRule: &pb.Rule{Prefix: "/traefik/", KeyPatterns: []string{"rule"}}}})
	f.refused(f.put(f.admin, "traefik/rules", 0), `"/traefik/rules" breaks the rule of "/traefik/"`)
	put := func(key string) *etcdserverpb.RequestOp {
		return &etcdserverpb.RequestOp{Request: &etcdserverpb.RequestOp_RequestPut{RequestPut: &etcdserverpb.PutRequest{Key: []byte(key)}}}
	}
	_, err := f.Txn(f.admin, nest(&etcdserverpb.TxnRequest{Success: []*etcdserverpb.RequestOp{put("other"), put("/traefik/typo")}}, 2))
	if f.refused(err, "matches no key pattern"); f.node.View().Len() > 0 {
		t.Error("a part of the transaction was written")
	}
	f.check(f.put(f.admin, "traefik/rule", 0))
}
