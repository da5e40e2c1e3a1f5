package replica

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/tenure/tenure/internal/ctxtime"
	"github.com/tenure/tenure/node/internal/peernet"
	"github.com/tenure/tenure/node/internal/raftstore"
)

const (
	// witnessWait is how long a voter that is asked waits to see the crash too.
	witnessWait = 100 * time.Millisecond
	pollTimeout = 3 * witnessWait
	// stragglerWait is how long the remaining voters get once a majority agrees.
	stragglerWait = 20 * time.Millisecond
	// turn is how long each witness has to win before the next best tries.
	turn         = 150 * time.Millisecond
	redialPause  = 100 * time.Millisecond
	maxPollBytes = 1 << 10
)

// failover replaces a leader whose process has died, without waiting for the
// election timeout.
//
// Each follower keeps an idle connection to the leader. One that sees it drop,
// and a new one refused, is a witness, and asks the other voters whether they
// are. If a majority is, the witness with the best log campaigns at once. That
// campaign skips the pre-vote and would depose even a healthy leader, which is
// why one witness is never enough. A leader that is only silent refuses
// nothing, and is left to the timeout.
//
// All this decides only when an election starts. Who wins is still up to Raft.
type failover struct {
	*Replica

	mu        sync.Mutex
	crashed   leadership // the leadership whose leader this node sees to be gone
	witnessed signal
}

// A witness answers a poll with its id and the end of its log. Other nodes hang up.
type witness struct {
	ID   string
	Last raftstore.Position
}

func (f *failover) run(ctx context.Context) {
	var serving sync.WaitGroup
	defer serving.Wait()
	serving.Go(func() { serve(f.network.Listener(peernet.Watch), waitForClose) })
	serving.Go(func() { serve(f.network.Listener(peernet.Poll), func(c net.Conn) { f.answer(ctx, c) }) })
	f.eachLeadership(ctx, func(ctx context.Context, current leadership) {
		if current.Leader != f.id {
			f.watch(ctx, current)
		}
	})
}

// serve handles connections until the network closes, which closes them too.
func serve(listener net.Listener, handle func(net.Conn)) {
	var handlers sync.WaitGroup
	defer handlers.Wait()
	for {
		c, err := listener.Accept()
		if err != nil {
			return
		}
		handlers.Go(func() {
			defer c.Close()
			handle(c)
		})
	}
}

func waitForClose(c net.Conn) { _, _ = c.Read(make([]byte, 1)) }

// watch looks out for the death of the leader until its leadership ends.
func (f *failover) watch(ctx context.Context, current leadership) {
	for dropped := false; ctx.Err() == nil; {
		c, err := f.network.Dial(ctx, current.Leader, peernet.Watch)
		if dropped && errors.Is(err, peernet.ErrRefused) {
			f.setCrashed(current)
			f.campaignIfAgreed(ctx, current)
		} else {
			f.setCrashed(leadership{})
		}
		if err != nil {
			ctxtime.Sleep(ctx, redialPause)
			continue
		}
		stop := context.AfterFunc(ctx, func() { c.Close() })
		waitForClose(c)
		stop()
		c.Close()
		dropped = true
	}
}

func (f *failover) setCrashed(crashed leadership) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.crashed = crashed
	f.witnessed.raise()
}

func (f *failover) sees(crashed leadership) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.crashed == crashed && crashed != leadership{}
}

func (f *failover) campaignIfAgreed(ctx context.Context, crashed leadership) {
	if !slices.Contains(f.Servers(), Server{ID: f.id, Voter: true}) {
		return
	}
	witnesses, agreed := f.poll(ctx, crashed)
	if !agreed {
		return
	}
	ahead := rank(f.id, witnesses)
	if !ctxtime.Sleep(ctx, time.Duration(ahead)*turn) || f.leadership() != crashed {
		return
	}
	f.log.Info("the leader has gone; starting an election", "id", crashed.Leader, "witnesses", len(witnesses), "turn", ahead+1)
	_ = f.transport.callSelf(ctx, raft.RPC{Command: &raft.TimeoutNowRequest{RPCHeader: f.transport.header()}}) // fails only if the leadership is over
}

// rank returns how many witnesses go before id: those with a better log, and
// among equals those with a lower id.
func rank(id string, witnesses []witness) int {
	slices.SortFunc(witnesses, func(a, b witness) int {
		return cmp.Or(cmp.Compare(b.Last.Term, a.Last.Term), cmp.Compare(b.Last.Index, a.Last.Index), cmp.Compare(a.ID, b.ID))
	})
	return slices.IndexFunc(witnesses, func(w witness) bool { return w.ID == id })
}

// poll returns the witnesses, this node first, and whether they are a majority
// of the voters.
func (f *failover) poll(ctx context.Context, crashed leadership) (witnesses []witness, agreed bool) {
	var asking sync.WaitGroup
	defer asking.Wait()
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	own, err := f.ownReport(ctx)
	if err != nil {
		return nil, false
	}
	others := f.otherVoters()
	majority := (len(others)+1)/2 + 1
	others = slices.DeleteFunc(others, func(id string) bool { return id == crashed.Leader })

	answers := make(chan *witness, len(others))
	for _, id := range others {
		asking.Go(func() { answers <- f.ask(ctx, id, crashed) })
	}
	witnesses = []witness{own}
	for range others {
		if answer := <-answers; answer != nil {
			if witnesses = append(witnesses, *answer); len(witnesses) == majority {
				defer time.AfterFunc(stragglerWait, cancel).Stop()
			}
		}
	}
	return witnesses, len(witnesses) >= majority
}

// ask returns nil unless the voter says that it is a witness.
func (f *failover) ask(ctx context.Context, id string, crashed leadership) *witness {
	c, err := f.network.Dial(ctx, id, peernet.Poll)
	if err != nil {
		return nil
	}
	defer c.Close()
	defer context.AfterFunc(ctx, func() { c.Close() })()
	var answer witness
	if json.NewEncoder(c).Encode(crashed) != nil || json.NewDecoder(io.LimitReader(c, maxPollBytes)).Decode(&answer) != nil {
		return nil
	}
	return &answer
}

func (f *failover) answer(ctx context.Context, c net.Conn) {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { c.Close() })()
	var crashed leadership
	if json.NewDecoder(io.LimitReader(c, maxPollBytes)).Decode(&crashed) != nil {
		return
	}
	patience := time.After(witnessWait)
	for changed := f.witnessed.next(); !f.sees(crashed); changed = f.witnessed.next() {
		select {
		case <-changed:
		case <-patience:
			return
		}
	}
	// Once this node has voted, an election is under way and needs no other.
	if own, err := f.ownReport(ctx); err == nil && f.Term() == crashed.Term {
		_ = json.NewEncoder(c).Encode(own) // an answer that is lost counts as a no
	}
}

// ownReport first lets raft store the dead leader's last appends, so that all
// the witnesses compare the same logs. An append of term 0 changes nothing.
func (f *failover) ownReport(ctx context.Context) (witness, error) {
	err := f.transport.callSelf(ctx, raft.RPC{Command: &raft.AppendEntriesRequest{RPCHeader: f.transport.header()}}).Error
	return witness{ID: f.id, Last: f.store.Log.Last()}, err
}
