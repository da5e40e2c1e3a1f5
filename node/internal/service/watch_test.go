package service_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"pgregory.net/rapid"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/node/internal/service"
	"github.com/tenure/tenure/node/internal/service/servicetest"
)

const adminSecret = "admin"

type fixture struct {
	*testing.T
	*service.Service
	node  *servicetest.Node
	admin service.Caller
}

func newFixture(t *testing.T) fixture {
	s, node := servicetest.Start(t, service.Config{
		MaxWatches: 10_000, IsAdmin: func(d fsm.TokenDigest) bool { return d == fsm.DigestToken(adminSecret) },
	})
	f := fixture{T: t, Service: s, node: node}
	f.admin = must(s.Authenticate(t.Context(), adminSecret))
	return f
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (f fixture) write(cmd *pb.Command) uint64 {
	r := f.Begin(f.admin)
	defer r.Release()
	return must(r.Write(f.Context(), cmd)).Revision
}

func txn(ops ...*pb.Op) *pb.Command { return &pb.Command{Op: &pb.Command_Txn{Txn: &pb.Txn{Then: ops}}} }

func (f fixture) put(key, value string) uint64 {
	return f.write(txn(&pb.Op{Key: key, Value: []byte(value)}))
}

func (f fixture) token(name string, scope api.Scope) service.Caller {
	secret := api.NewTokenSecret()
	digest := fsm.DigestToken(secret)
	f.write(&pb.Command{Op: &pb.Command_CreateToken{CreateToken: pb.NewToken(name, digest[:], scope)}})
	return must(f.Authenticate(f.Context(), secret))
}

// subscribe returns a subscription that has caught up.
func (f fixture) subscribe(caller service.Caller, wake chan struct{}, selection service.Selection) (*service.Subscription, error) {
	s, _, err := f.Begin(caller).Subscribe(f.Context(), selection, service.Linearizable, nil, wake)
	if err == nil {
		_, _, err = s.Next()
	}
	return s, err
}

func TestAWriteWakesOnlyTheSubscriptionsThatItConcerns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, wake := newFixture(t), make(chan struct{}, 1)
		subscriptions := map[string]*service.Subscription{}
		for name, selection := range map[string]service.Selection{
			"key":       service.Select(api.Watch{Key: "/a"}),
			"prefix":    service.Select(api.Watch{Prefix: "/a"}),
			"interval":  service.SelectKeys(service.Interval{From: "/ab", To: "/c"}),
			"ownership": service.Select(api.Watch{Ownership: true}),
			"type":      service.Select(api.Watch{EntityType: "t"}),
			"owner":     service.Select(api.Watch{Owner: "w"}),
		} {
			subscriptions[name] = must(f.subscribe(f.admin, wake, selection))
		}
		for i := range 1000 {
			subscriptions[fmt.Sprint("quiet", i)] = must(f.subscribe(f.admin, wake, service.Select(api.Watch{Prefix: fmt.Sprintf("/quiet/%d/", i)})))
		}
		register := func(typ string) *pb.Command {
			candidacy := &pb.Candidacy{Entity: &pb.EntityRef{Type: typ, Id: "1"}, Name: "w"}
			return (&pb.OwnershipCommand{Op: &pb.OwnershipCommand_Register{Register: candidacy}}).Command()
		}
		open := &pb.OwnershipCommand{Op: &pb.OwnershipCommand_OpenWorker{OpenWorker: &pb.OpenWorker{Name: "w", Lease: "lease", Ttl: 3e9}}}
		for _, step := range []struct {
			cmd  *pb.Command
			want string
		}{
			{txn(&pb.Op{Key: "/a"}), "key prefix"}, {txn(&pb.Op{Key: "/ab"}), "interval prefix"}, {txn(&pb.Op{Key: "/c"}), ""},
			{txn(&pb.Op{Key: "/b"}, &pb.Op{Key: "/quiet/7/k"}), "interval quiet7"},
			{open.Command(), "ownership"}, {register("u"), "owner ownership"}, {register("t"), "owner ownership type"},
		} {
			f.write(step.cmd)
			synctest.Wait()
			woken := len(wake) == 1
			var pending []string
			for name, s := range subscriptions {
				if s.Pending() {
					pending = append(pending, name)
					_, _, _ = s.Next()
				}
			}
			if slices.Sort(pending); strings.Join(pending, " ") != step.want || woken != (step.want != "") {
				t.Errorf("%v: woken is %v, and %q are pending; want %q", step.cmd, woken, pending, step.want)
			}
			if woken {
				<-wake
			}
		}
	})
}

func TestASubscriptionIsLedToEveryChangeInItsIntervalOnce(test *testing.T) {
	key := rapid.StringMatching(`/[ab/0]{0,3}`)
	rapid.Check(test, func(t *rapid.T) {
		f := newFixture(test)
		interval := rapid.SampledFrom([]service.Interval{
			{From: key.Draw(t, "from"), To: key.Draw(t, "to")}, {From: key.Draw(t, "open")},
			service.Under(key.Draw(t, "prefix")), service.OneKey(key.Draw(t, "key")),
		}).Draw(t, "interval")
		s := must(f.subscribe(f.admin, nil, service.SelectKeys(interval)))
		defer s.Close()
		var got, want []uint64
		catchUp := func() {
			view, after, _ := s.Next()
			for events := range must(view.Changes(after)) {
				if interval.Contains(events[0].Key) {
					got = append(got, events[0].Revision)
				}
			}
		}
		for _, k := range rapid.SliceOfN(key, 10, 40).Draw(t, "writes") {
			if revision := f.put(k, ""); interval.Contains(k) {
				want = append(want, revision)
			}
			if rapid.Bool().Draw(t, "reads") {
				catchUp()
			}
		}
		if catchUp(); !slices.Equal(got, want) {
			t.Fatalf("got the revisions %v, want %v", got, want)
		}
	})
}

func TestOnlyASubscriptionThatMissedSomethingIsCompacted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.write(&pb.Command{Op: &pb.Command_ChangeSettings{ChangeSettings: &pb.Settings{ChangeLogBytes: 4096}}})
		quiet := must(f.subscribe(f.admin, nil, service.Select(api.Watch{Prefix: "/quiet/"})))
		behind := must(f.subscribe(f.admin, nil, service.Select(api.Watch{Prefix: "/busy/"})))
		for range 100 {
			f.put("/busy/k", "v")
			synctest.Wait()
		}
		written := f.put("/quiet/k", "v")
		if _, after, err := quiet.Next(); err != nil || after != written-1 {
			t.Errorf("the quiet one reads after %d, %v; want %d", after, err, written-1)
		}
		view, after, _ := behind.Next()
		if _, err := view.Changes(after); !errors.Is(err, api.ErrCompacted) {
			t.Errorf("the one that fell behind got %v", err)
		}
	})
}

func TestASubscriptionKeepsToItsTokensScopeAndEndsWithIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, wake := newFixture(t), make(chan struct{}, 1)
		app := f.token("app", api.Scope{Read: []string{"/a/"}})
		for interval, want := range map[service.Interval]error{
			{From: "/a/", To: "/a0"}: nil, {From: "/a/b", To: "/a0"}: nil, {From: "/a/b", To: "/a/c"}: nil,
			{From: "/a", To: "/a0"}: api.ErrForbidden, {From: "/a/", To: "/a00"}: api.ErrForbidden, {From: "/a/"}: api.ErrForbidden,
		} {
			if _, err := f.subscribe(app, nil, service.SelectKeys(service.Under("/a/x"), interval)); !errors.Is(err, want) {
				t.Errorf("%q: got %v, want %v", interval, err, want)
			}
		}
		s := must(f.subscribe(app, wake, service.Select(api.Watch{Prefix: "/a/"})))
		f.write(&pb.Command{Op: &pb.Command_RevokeToken{RevokeToken: "app"}})
		<-wake
		if _, _, err := s.Next(); !errors.Is(err, api.ErrUnauthorized) {
			t.Errorf("after the revocation: got %v", err)
		}
	})
}

func TestAChangeIsEncodedOnceWhileItIsRecent(t *testing.T) {
	var (
		encodings service.Encodings[int]
		encoded   atomic.Int32
		watchers  sync.WaitGroup
	)
	encode := func() ([]byte, error) {
		encoded.Add(1)
		return make([]byte, 1<<20), nil
	}
	for range 100 {
		watchers.Go(func() { must(encodings.Get(0, encode)) })
	}
	if watchers.Wait(); encoded.Load() != 1 {
		t.Errorf("100 watchers encoded it %d times", encoded.Load())
	}
	for change := range 20 {
		must(encodings.Get(change, encode))
	}
	if must(encodings.Get(0, encode)); encoded.Load() != 21 {
		t.Errorf("%d encodings; want one for each change, and one for the change that was forgotten", encoded.Load())
	}
}
