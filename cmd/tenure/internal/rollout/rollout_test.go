package rollout

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
)

const written = 2

// timeline lists its first gateways for a second, its second for the next, and so on, and then its last for good.
type timeline struct {
	began   time.Time
	seconds [][]api.Gateway
}

func (l timeline) Gateways(_ context.Context, filter api.GatewayFilter, _ client.Page, _ ...client.ReadOption) (api.GatewayList, error) {
	list := api.GatewayList{Revision: written - 1, Routes: api.Routes{{Prefix: "/", Topic: "t"}}}
	for _, g := range l.seconds[min(int(time.Since(l.began)/time.Second), len(l.seconds)-1)] {
		if filter.Lacking == 0 || g.AppliedRevision < filter.Lacking {
			list.Gateways = append(list.Gateways, g)
		}
	}
	return list, nil
}

func TestAWaitAccountsForEveryGateway(t *testing.T) {
	in := func(state api.GatewayState, applied, failed uint64) func(string) api.Gateway {
		return func(name string) api.Gateway {
			return api.Gateway{Name: name, State: state, GatewayReport: api.GatewayReport{Prefixes: []string{"/a/"}, AppliedRevision: applied, FailedRevision: failed}}
		}
	}
	current, behind := in(api.GatewayCurrent, written, 0), in(api.GatewayBehind, 1, 0)
	refusing, silent := in(api.GatewayFailed, 1, written), in(api.GatewaySilent, 1, 0)
	elsewhere := silent("elsewhere")
	elsewhere.Prefixes = []string{"/b/"}
	for _, test := range []struct {
		name    string
		seconds [][]api.Gateway
		want    string
		took    time.Duration
	}{
		{"one is silent", [][]api.Gateway{{behind("a"), silent("b"), elsewhere}, {current("a"), silent("b"), elsewhere}}, "true 1 [] [b] []", time.Second},
		{"one stops", [][]api.Gateway{{behind("a"), behind("b")}, {current("a")}}, "true 1 [] [] [b]", time.Second},
		{"all stop", [][]api.Gateway{{behind("a")}, {}}, "false 0 [] [] [a]", time.Second},
		{"one falls silent", [][]api.Gateway{{behind("a"), behind("b")}, {current("a"), silent("b")}}, "false 1 [b] [] []", time.Minute},
		{"one refuses", [][]api.Gateway{{behind("a"), refusing("b")}}, "false 0 [a b] [] []", refusalGrace},
		{"one refuses and stops", [][]api.Gateway{{behind("a"), refusing("b")}, {current("a")}}, "false 1 [b] [] []", time.Second},
		{"one refuses and recovers", [][]api.Gateway{{behind("a"), refusing("b")}, {current("a"), current("b")}}, "true 2 [] [] []", time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			audience, err := ForKeys(t.Context(), timeline{began, test.seconds}, []string{"/a/k"})
			if err != nil {
				t.Fatal(err)
			}
			result := audience.Wait(t.Context(), written, time.Minute, func(int) {})
			var unconfirmed []string
			for _, g := range result.Unconfirmed {
				unconfirmed = append(unconfirmed, g.Name)
			}
			got, took := fmt.Sprint(result.OK(), result.Confirmed, unconfirmed, result.Silent, result.Stopped), time.Since(began)
			if got != test.want || took.Truncate(time.Second) != test.took {
				t.Errorf("%s: got %q after %v, want %q after %v", test.name, got, took, test.want, test.took)
			}
		})
	}
}
