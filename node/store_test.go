package node_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/node"
)

// startStore returns three members in format 2, the leader first, and a client of a follower.
func startStore(t *testing.T) (scene, []*actor, *client.Client) {
	tier.Slow(t)
	const patience = 5 * time.Minute
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	s := scene{T: t, ctx: ctx}
	members := []*actor{startActor(t, node.Config{Name: "m1", BootstrapExpect: 3})}
	for _, name := range []string{"m2", "m3"} {
		members = append(members, startActor(t, node.Config{Name: name, BootstrapExpect: 3}, members[0]))
	}
	for _, m := range members {
		s.check(m.WaitReady(s.ctx))
		s.until("the format is raised", func() bool {
			status, _ := m.Client().Status(s.ctx)
			return status.Format > 1
		})
	}
	members = s.leaderFirst(members...)
	c, err := client.New(client.Config{Endpoints: []string{members[1].Endpoint()}, Timeout: patience})
	s.check(err)
	t.Cleanup(c.Close)
	return s, members, c
}

func TestTheLargestTransactionIsOneRevision(t *testing.T) {
	tier.Alone(t)
	s, members, c := startStore(t)
	_, err := c.SetRule(s.ctx, api.Rule{Prefix: "/big/", Schema: []byte(`{"type":"string","minLength":1}`)})
	s.check(err)
	var txn api.Txn
	value := bytes.Repeat([]byte("v"), api.MaxLargeTxnBytes/api.MaxLargeTxnOps-90)
	for i := range api.MaxLargeTxnOps {
		key := fmt.Sprintf("/big/%06d", i)
		txn.If, txn.Then = append(txn.If, api.IfRevision(key, 0)), append(txn.Then, api.Put(key, value))
	}
	began := time.Now()
	result, err := c.Txn(s.ctx, txn, client.WithMessage("all at once"))
	s.check(err)
	t.Log("committed in", time.Since(began))
	count := 0
	for item, err := range members[2].Client().Items(s.ctx, "/big/") {
		if s.check(err); item.Revision == result.Revision {
			count++
		}
	}
	if count != api.MaxLargeTxnOps {
		t.Errorf("%d keys have the revision %d", count, result.Revision)
	}
}

func TestNoWriteSlipsPastARuleThatIsBeingSet(t *testing.T) {
	s, members, c := startStore(t)
	var (
		writers           errgroup.Group
		stop              atomic.Bool
		accepted, refused atomic.Int64
	)
	for w := range 24 {
		writers.Go(func() error {
			for i := 0; !stop.Load(); i++ {
				switch _, err := members[w%3].Client().Put(s.ctx, fmt.Sprintf("/n/%d/%d", w, i), []byte("true")); {
				case err == nil:
					accepted.Add(1)
				case errors.Is(err, api.ErrInvalid):
					refused.Add(1)
				default:
					return err
				}
			}
			return nil
		})
	}
	type reign struct{ from, to uint64 }
	var reigns []reign
	for range 10 {
		before := accepted.Load()
		s.until("writes are accepted", func() bool { return accepted.Load() > before+24 })
		set, err := c.SetRule(s.ctx, api.Rule{Prefix: "/n/", Schema: []byte(`{"type":"integer"}`)})
		s.check(err)
		before = refused.Load()
		s.until("writes are refused", func() bool { return refused.Load() > before+24 })
		s.check(c.RemoveRule(s.ctx, "/n/"))
		audit, err := c.Audit(s.ctx, client.AuditRequest{Limit: 1})
		s.check(err)
		reigns = append(reigns, reign{set.Revision, audit.Records[0].Revision})
	}
	stop.Store(true)
	s.check(writers.Wait())

	stored := int64(0)
	for item, err := range c.Items(s.ctx, "/n/") {
		s.check(err)
		if stored++; slices.ContainsFunc(reigns, func(r reign) bool { return r.from < item.Revision && item.Revision < r.to }) {
			t.Errorf("%s was written at revision %d, while the rule stood", item.Key, item.Revision)
		} else if item.Version != 1 {
			t.Errorf("%s was written %d times", item.Key, item.Version)
		}
	}
	if stored != accepted.Load() {
		t.Errorf("%d keys are stored, and %d writes were accepted", stored, accepted.Load())
	}
}
