package main

import (
	"testing"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/testutil/tier"
)

func TestAPoolsEntityNeedsALiveOwnerIfOneHasRoom(t *testing.T) {
	tier.Slow(t) // It is quick, but the package links every kind of client.
	free := api.PoolCandidate{Name: "free", Status: api.Alive}
	gone := api.PoolCandidate{Name: "gone", Status: api.Unreachable}
	full := api.PoolCandidate{Name: "full", Status: api.Alive, Share: api.Share{Capacity: 1}, Owned: 1}
	drained := api.PoolCandidate{Name: "drained", Status: api.Alive, Drained: true}
	for _, tc := range []struct {
		state  api.EntityState
		owner  string
		pool   []api.PoolCandidate
		served bool
	}{
		{api.Unowned, "", []api.PoolCandidate{free}, false},
		{api.Owned, "gone", []api.PoolCandidate{gone, free}, false},
		{api.Releasing, "free", []api.PoolCandidate{free}, false},
		{api.Owned, "free", []api.PoolCandidate{free}, true},
		{api.Unowned, "", []api.PoolCandidate{gone, full, drained}, true},
	} {
		e := api.Entity{EntityID: api.EntityID{Type: shardType, ID: "s1"}, State: tc.state, Owner: tc.owner}
		if got := isServed(e, api.Pool{Type: shardType, Candidates: tc.pool}); got != tc.served {
			t.Errorf("%+v: got %t", tc, got)
		}
	}
}
