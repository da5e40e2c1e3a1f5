package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/cluster-test/chaos/internal/history"
	"github.com/tenure/tenure/cluster-test/internal/rig"
)

// overdue reports whether a wait has passed the bound. The machine's own stalls do not count, up to a point.
func (r *run) overdue(began time.Time) bool {
	took := time.Since(began)
	return took-r.gauge.Stalled(began, took) > r.bound || took > 3*r.bound
}

// await polls until nothing is amiss or the bound has passed, and records how long that took.
func (r *run) await(what string, amiss func() error) { r.awaitWithin(0, what, amiss) }

// awaitWithin is await for what must come sooner than the bound.
func (r *run) awaitWithin(limit time.Duration, what string, amiss func() error) {
	wait, began := history.Recovery{What: what, At: r.record.Now(), Limit: limit}, time.Now()
	err := amiss()
	for told := wait.At; err != nil && !r.stuck && !r.overdue(began); err = amiss() {
		if now := r.record.Now(); now-told > r.bound/6 {
			r.logf("still waiting for %s: %v", what, err)
			told = now
		}
		time.Sleep(100 * time.Millisecond)
	}
	if wait.Took = r.record.Now() - wait.At; err != nil {
		wait.Amiss, r.stuck = err.Error(), true
		r.logf("gave up waiting for %s: %v", what, err)
	}
	r.record.Update(func(h *history.History) { h.Recoveries = append(h.Recoveries, wait) })
}

// ask reads from one node, past the fault network, and does not wait long.
func ask[V any](n *rig.Node, path string) (V, error) {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	v, err := rig.JSON[V](n.DoContext(ctx, http.MethodGet, path, ""))
	if err != nil {
		err = fmt.Errorf("%s of %s: %w", path, n.Name, err)
	}
	return v, err
}

// awaitMembers waits until every member, and no other node, is a live voter that serves.
func (r *run) awaitMembers(after string) {
	r.await("all members to serve after "+after, func() error {
		for _, n := range r.members {
			if _, err := ask[struct{}](n, "/readyz"); err != nil {
				return err
			}
		}
		list, err := ask[api.MemberList](r.members[0], "/v1/members")
		for _, m := range list.Members {
			wanted := slices.Contains(rig.Names(r.members), m.Name)
			if wanted && (m.Status != api.Alive || !m.Voter) || !wanted && m.Status != api.Removed {
				return fmt.Errorf("the members should be %v, and one is %+v", rig.Names(r.members), m)
			}
		}
		if err == nil {
			_, err = r.operator.probe()
		}
		return err
	})
}

// probe makes a write that nothing else depends on.
func (a *actor) probe() (history.Cell, error) {
	cell := history.Cell{Key: "/probe", Value: a.value()}
	op := a.put(history.Op{Then: []history.Cell{cell}})
	if cell.Revision = op.Revision; op.Outcome != history.Done {
		return cell, errors.New(op.Error)
	}
	return cell, nil
}

// served makes a write, and then a read that the node answers only once it has that.
func (r *run) served(n *rig.Node) (history.Cell, error) {
	cell, err := r.operator.probe()
	if err == nil {
		_, err = ask[api.List](n, "/v1/kv?prefix="+cell.Key)
	}
	return cell, err
}

// awaitProcess waits until a node that was just started listens.
func (r *run) awaitProcess(n *rig.Node) {
	r.await(n.Name+" to start", func() error {
		_, err := ask[api.Status](n, "/v1/status")
		return err
	})
}

// awaitFeed waits for a new write to be published, by the word of a node, and returns its revision.
func (r *run) awaitFeed(what string, witness *rig.Node) uint64 {
	var written history.Cell
	r.await(what, func() (err error) {
		if written.Revision == 0 {
			if written, err = r.operator.probe(); err != nil {
				return err
			}
		}
		status, err := ask[api.Status](witness, "/v1/status")
		if err == nil && status.Kafka.PublishedRevision < written.Revision {
			err = fmt.Errorf("revision %d is not published: %+v", written.Revision, status.Kafka)
		}
		return err
	})
	return written.Revision
}

// awaitMirror waits for a new write to come through Kafka to the mirror that runs throughout.
func (r *run) awaitMirror(what string, limit time.Duration) {
	var written history.Cell
	r.awaitWithin(limit, what, func() (err error) {
		if written.Revision == 0 {
			if written, err = r.operator.probe(); err != nil {
				return err
			}
		}
		if reached, _ := r.reached.Load(r.hosts["mirror"][0]); reached.(uint64) < written.Revision {
			status, err := ask[api.Status](r.members[0], "/v1/status")
			return errors.Join(err, fmt.Errorf("the mirror is at revision %d, short of %d, and the feed is %+v", reached, written.Revision, status.Kafka))
		}
		return nil
	})
}

// awaitOwners waits until each entity that a live candidate could take, from its
// queue or its pool, has been seen with a live owner.
func (r *run) awaitOwners() {
	served := make(map[api.EntityID]bool)
	r.await("every entity to have a live owner", func() error {
		pool, err := r.operator.client.Pool(context.Background(), shardType)
		if err != nil {
			return err
		}
		list, err := r.operator.client.Entities(context.Background(), client.EntityFilter{}, client.Page{})
		for _, e := range list.Entities {
			if served[e.EntityID] = served[e.EntityID] || isServed(e, pool); !served[e.EntityID] {
				err = fmt.Errorf("one is %+v, and the pool is %+v", e, pool)
			}
		}
		return err
	})
}

// isServed reports whether the entity has a live owner, or nobody who could be one.
func isServed(e api.Entity, pool api.Pool) bool {
	wanted := false
	candidates := slices.Clone(e.Candidates)
	for _, c := range candidates {
		wanted = wanted || c.Status == api.Alive
	}
	if e.Type == pool.Type {
		for _, c := range pool.Candidates {
			wanted = wanted || c.Status == api.Alive && !c.Drained && (c.Capacity == 0 || c.Owned < c.Capacity)
			candidates = append(candidates, api.Candidate{Name: c.Name, Status: c.Status})
		}
	}
	return !wanted || e.State == api.Owned && slices.Contains(candidates, api.Candidate{Name: e.Owner, Status: api.Alive})
}

// awaitFollowers is the last wait of a run.
func (r *run) awaitFollowers(revision uint64) {
	r.await("the watches and mirrors to catch up", func() (err error) {
		for name, reached := range r.reached.Range {
			if reached.(uint64) < revision {
				err = fmt.Errorf("%s is at revision %d, short of %d", name, reached, revision)
			}
		}
		return err
	})
	r.record.Update(func(h *history.History) { h.Recoveries[len(h.Recoveries)-1].Final = true })
}
