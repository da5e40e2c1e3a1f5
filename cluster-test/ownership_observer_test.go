package clustertest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/wait"
)

// An observer looks at a cluster's members, and at its entities of the type
// "device". Each look goes through a node that the test names, since it alone
// knows which are cut off.
type observer struct {
	t *testing.T
	*rig.Cluster
}

func observe(t *testing.T, cfg rig.Config) observer {
	t.Helper()
	return observer{t, rig.Start(t, cfg)}
}

// roles returns the leader and two followers.
func (o observer) roles() (leader, follower, other *rig.Node) {
	o.t.Helper()
	leader = o.Leader()
	return leader, o.Except(leader)[0], o.Except(leader)[1]
}

func (o observer) must(via *rig.Node, method, path, body string) rig.Reply {
	o.t.Helper()
	reply, err := via.Do(method, path, body)
	check(o.t, err)
	return reply
}

// register makes lasting candidacies, in this order.
func (o observer) register(via *rig.Node, entity string, names ...string) {
	o.t.Helper()
	for _, name := range names {
		o.must(via, "PUT", "/v1/entities/device/"+entity+"/candidates/"+name, "")
	}
}

// awaitEntity waits for an owner and a queue, written as "n2 [n1? n2]". A
// question mark follows a candidate that is unreachable, and "-" is no owner.
func (o observer) awaitEntity(via *rig.Node, id, want string, names ...any) (entity api.Entity) {
	o.t.Helper()
	wait.For(o.t, "the entity "+id, func() (err error) {
		if entity, err = rig.JSON[api.Entity](via.Do("GET", "/v1/entities/device/"+id, "")); err != nil {
			return err
		}
		var queue []string
		for _, c := range entity.Candidates {
			queue = append(queue, c.Name+map[api.Liveness]string{api.Unreachable: "?"}[c.Status])
		}
		owner := entity.Owner
		if entity.State == api.Unowned {
			owner = "-"
		}
		return wait.Equal(fmt.Sprint(owner, " ", queue), fmt.Sprintf(want, names...))
	})
	return entity
}

// wantSameGrant checks that an entity has not changed hands since it was read.
func (o observer) wantSameGrant(via *rig.Node, before api.Entity) {
	o.t.Helper()
	now, err := rig.JSON[api.Entity](o.must(via, "GET", "/v1/entities/device/"+before.ID, ""), nil)
	check(o.t, err)
	if now.State != api.Owned || now.Owner != before.Owner || now.FencingToken != before.FencingToken {
		o.t.Errorf("the entity was %+v, and is %+v", before, now)
	}
}

// wantLaterGrant checks why an entity changed hands, and that its token rose.
func (o observer) wantLaterGrant(before, after api.Entity, reason api.Reason) {
	o.t.Helper()
	if after.FencingToken <= before.FencingToken || after.Reason != reason {
		o.t.Errorf("want a larger token and the reason %q; the entity was %+v, and is %+v", reason, before, after)
	}
}

// The ways in which a member is listed.
const (
	aliveVoter       = "alive voter=true"
	aliveNonVoter    = "alive voter=false"
	unreachableVoter = "unreachable voter=true"
	removedMember    = "removed voter=false"
)

func (o observer) awaitMember(via *rig.Node, name, want string) {
	o.t.Helper()
	wait.For(o.t, "the member "+name, func() error {
		list, err := rig.JSON[api.MemberList](via.Do("GET", "/v1/members", ""))
		if err != nil {
			return err
		}
		i := slices.IndexFunc(list.Members, func(m api.Member) bool { return m.Name == name })
		if i < 0 {
			return fmt.Errorf("it is not among %v", list.Members)
		}
		return wait.Equal(fmt.Sprint(list.Members[i].Status, " voter=", list.Members[i].Voter), want)
	})
}

// awaitWritable proves that the running nodes are a majority of those with a seat in Raft.
func (o observer) awaitWritable(via *rig.Node) {
	o.t.Helper()
	wait.For(o.t, "a write through "+via.Name, func() error {
		_, err := via.Do("PUT", "/v1/kv/writable", "yes")
		return err
	})
}

// verdicts returns every status that a member has had since a revision.
func (o observer) verdicts(via *rig.Node, name string, since uint64) string {
	o.t.Helper()
	c, err := client.New(client.Config{Endpoints: []string{string(via.Endpoint)}})
	check(o.t, err)
	defer c.Close()
	ctx, cancel := context.WithTimeout(o.t.Context(), wait.Patience)
	defer cancel()
	var verdicts []string
	for events, err := range c.Watch(ctx, api.Watch{Ownership: true, AfterRevision: &since}) {
		check(o.t, err)
		if events[0].Type == api.EventProgress {
			break
		}
		for _, e := range events {
			if e.Type == api.EventMemberChanged && e.Name == name {
				verdicts = append(verdicts, string(e.Status))
			}
		}
	}
	return strings.Join(verdicts, " ")
}
