package service_test

import (
	"errors"
	"fmt"
	"iter"
	"strings"
	"testing"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/node/internal/service"
	"github.com/tenure/tenure/node/internal/service/servicetest"
)

// fixedFleet has gateways that lack a change unless they are current.
type fixedFleet struct {
	service.Fleet
	gateways []api.Gateway
}

func (f fixedFleet) Gateways() (api.GatewayList, iter.Seq2[api.Gateway, bool], error) {
	return api.GatewayList{}, func(yield func(api.Gateway, bool) bool) {
		for _, g := range f.gateways {
			if !yield(g, g.State != api.GatewayCurrent) {
				return
			}
		}
	}, nil
}

func TestARefusalOutweighsAClaimToHaveEveryChange(t *testing.T) {
	s, _ := servicetest.Start(t, service.Config{Fleet: fixedFleet{gateways: []api.Gateway{
		{Name: "claims", State: api.GatewayCurrent, GatewayReport: api.GatewayReport{Prefixes: []string{"/"}, AppliedRevision: 7, FailedRevision: 7}},
		{Name: "refused-a-later-one", State: api.GatewayFailed, GatewayReport: api.GatewayReport{Prefixes: []string{"/"}, AppliedRevision: 7, FailedRevision: 8}},
	}}})
	r := s.Begin(service.Local())
	defer r.Release()
	list, err := r.Gateways(t.Context(), api.GatewayFilter{Lacking: 7}, "", 0, service.Linearizable)
	if err != nil || len(list.Gateways) != 1 || list.Gateways[0].Name != "claims" {
		t.Errorf("revision 7 is lacked by %+v, %v", list.Gateways, err)
	}
}

func TestGatewaysAreFilteredPagedAndScoped(t *testing.T) {
	gateway := func(name string, state api.GatewayState, applied uint64, failure string, prefixes ...string) api.Gateway {
		return api.Gateway{Name: name, State: state, GatewayReport: api.GatewayReport{Prefixes: prefixes, AppliedRevision: applied, Error: failure}}
	}
	s, _ := servicetest.Start(t, service.Config{IsAdmin: func(fsm.TokenDigest) bool { return false }, Fleet: fixedFleet{gateways: []api.Gateway{
		gateway("a", api.GatewayFailed, 5, "own", "/a/"), gateway("a", api.GatewayCurrent, 1, "", "/a/x/"),
		gateway("b", api.GatewayBehind, 7, "", "/b/"), gateway("both", api.GatewayFailed, 9, "value of b", "/a/", "/b/"),
	}}})
	secret := api.NewTokenSecret()
	digest, setUp := fsm.DigestToken(secret), s.Begin(service.Local())
	_, writeErr := setUp.Write(t.Context(), &pb.Command{Op: &pb.Command_CreateToken{CreateToken: pb.NewToken("app", digest[:], api.Scope{Read: []string{"/a/"}})}})
	setUp.Release()
	app, err := s.Authenticate(t.Context(), secret)
	if err := errors.Join(writeErr, err); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		caller service.Caller
		filter api.GatewayFilter
		after  string
		limit  uint64
		want   string
	}{
		{caller: service.Local(), limit: 1, want: "a[/a/]own a[/a/x/] {1 1 2 0} true"},
		{caller: service.Local(), after: "a", want: "b[/b/] both[/a/ /b/]value of b {1 1 2 0} false"},
		{caller: service.Local(), filter: api.GatewayFilter{Lacking: 7}, want: "a[/a/]own {1 1 2 0} false"},
		{caller: service.Local(), filter: api.GatewayFilter{Prefix: "/b/k", State: api.GatewayBehind}, want: "b[/b/] {0 1 1 0} false"},
		{caller: app, want: "a[/a/]own a[/a/x/] both[/a/]the error is shown {1 0 2 0} false"},
		{caller: app, filter: api.GatewayFilter{Prefix: "/b/"}, want: "forbidden"},
	} {
		r := s.Begin(test.caller)
		list, err := r.Gateways(t.Context(), test.filter, test.after, test.limit, service.Linearizable)
		r.Release()
		var got strings.Builder
		for _, g := range list.Gateways {
			fmt.Fprintf(&got, "%s%v%.18s ", g.Name, g.Prefixes, g.Error)
		}
		if err != nil {
			got.WriteString(string(pb.AsError(err).Code))
		} else {
			fmt.Fprint(&got, list.Counts, list.More)
		}
		if got.String() != test.want {
			t.Errorf("%+v: got %q, want %q", test.filter, &got, test.want)
		}
	}
}
