package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/chaos/internal/history"
	"github.com/tenure/tenure/cluster-test/internal/rig"
)

// startLater starts dead nodes when the round ends or, one time in three, at once:
// before their leases have run out, and into whatever faults follow.
func (r *round) startLater(nodes ...*rig.Node) string {
	start := func() {
		for _, n := range nodes {
			r.start(n)
		}
	}
	if r.random.IntN(3) == 0 {
		start()
		return fmt.Sprint(rig.Names(nodes), ", started again at once")
	}
	r.later(start)
	return fmt.Sprint(rig.Names(nodes))
}

func killOne(r *round) string {
	n := r.takeVictim()
	if n == nil {
		return ""
	}
	n.Kill()
	return r.startLater(n)
}

func killAll(r *round) string {
	r.take(r.members...)
	r.KillAll()
	return r.startLater(r.members...)
}

func freezeOne(r *round) string {
	n := r.takeVictim()
	if n == nil {
		return ""
	}
	return r.freeze(n)
}

func freezeAll(r *round) string {
	r.take(r.members...)
	return r.freeze(r.members...)
}

func (r *round) freeze(nodes ...*rig.Node) string {
	for _, n := range nodes {
		n.Freeze()
		r.later(n.Thaw)
	}
	return fmt.Sprint(rig.Names(nodes))
}

func restartGently(r *round) string {
	n := r.takeVictim()
	r.stop(n)
	return r.startLater(n)
}

func wipeOne(r *round) string {
	n := r.takeVictim()
	r.empty(n)
	return r.startLater(n)
}

// joinAndRemove lets the spare node join, and then removes a member that it has killed.
func joinAndRemove(r *round) string {
	spare, old := r.Except(r.members...)[0], r.takeVictim()
	r.start(spare)
	r.members = append(r.members, spare)
	r.later(func() {
		r.awaitMembers("a join")
		r.empty(old)
		r.await("the removal of "+old.Name, func() error { return r.operator.client.RemoveMember(context.Background(), old.Name) })
		r.members = without(r.members, old)
	})
	return fmt.Sprintf("%s joins, and %s is removed", spare.Name, old.Name)
}

// leaveAndJoin has a member leave, and the spare node take its place afterwards.
func leaveAndJoin(r *round) string {
	spare, old := r.Except(r.members...)[0], r.takeVictim()
	r.record.Intend(history.Intent{Reason: api.ReasonStopped, Name: old.Name})
	r.record.Intend(history.Intent{Reason: api.ReasonRemoved, Name: old.Name})
	r.await(old.Name+" to leave", func() error {
		if !old.Running() {
			return nil
		}
		return errors.Join(errors.New("it is still running"), r.operator.client.Leave(context.Background(), old.Name))
	})
	reap(old)
	r.wipe(old)
	r.members = without(r.members, old)
	r.later(func() {
		r.start(spare)
		r.members = append(r.members, spare)
	})
	return fmt.Sprintf("%s leaves, and %s joins", old.Name, spare.Name)
}

// restartAlone kills every node, and asks the first that is back for a key, before there is a majority.
func restartAlone(r *round) string {
	n := pick(r.random, r.members)
	cell, err := r.served(n)
	if err != nil {
		return ""
	}
	time.Sleep(time.Second) // A node need not store at once how far it has committed.
	r.take(r.members...)
	r.KillAll()
	r.start(n)
	r.later(func() {
		for _, other := range without(r.members, n) {
			r.start(other)
		}
	})
	r.await(n.Name+" to answer a stale read", func() error {
		list, err := ask[api.List](n, "/v1/kv?consistency=stale&prefix="+cell.Key)
		_, refused := errors.AsType[*api.Error](err)
		if err != nil && !refused {
			return err
		}
		read := history.StaleRead{Node: n.Name, Key: cell.Key, Before: cell.Revision, Refused: refused}
		if len(list.Items) > 0 {
			read.After = list.Items[0].Revision
		}
		r.record.Update(func(h *history.History) { h.StaleReads = append(h.StaleReads, read) })
		return nil
	})
	return n.Name
}

// electQuickly ends each term after half of a dead holder's TTL, until more than three TTLs have passed under leaders.
func electQuickly(r *round) string {
	const elections = 7
	for range elections {
		leader := r.leader()
		if leader == nil || r.stuck {
			return ""
		}
		others := without(r.members, leader)
		if r.random.IntN(2) == 0 {
			leader.Kill()
			r.awaitWrite(others)
			r.start(leader)
		} else {
			leader.Freeze()
			r.awaitWrite(others)
			leader.Thaw()
		}
		term := time.After(deadHolderTTL / 2)
		r.await(leader.Name+" to follow its successor", leader.Ready)
		<-term
	}
	return fmt.Sprint(elections, " in a row")
}
