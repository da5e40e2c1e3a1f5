package replica

import (
	"bytes"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

// maxVoteWait bounds a candidate's timeout. Raft waits for up to twice that.
const maxVoteWait = 5 * time.Second

// tuning changes the settings of a running raft, which takes them only all at once.
type tuning struct {
	termBegan atomic.Pointer[time.Time] // when the node last began to save a term

	mu   sync.Mutex
	wait voteWait
}

func (t *tuning) change(node *raft.Raft, edit func(*raft.ReloadableConfig)) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	conf := node.ReloadableConfig()
	edit(&conf)
	return node.ReloadConfig(conf)
}

// allowForVotes gives a candidate more time, after a vote in the term took so
// long. An election is up to twelve fsyncs in a row, so on slow disks a fixed
// timeout would end every one before its votes arrived. Followers suspect their
// leader as soon as ever.
func (t *tuning) allowForVotes(node *raft.Raft, term uint64, took time.Duration) {
	// Raft refuses only a timeout below the heartbeat's.
	_ = t.change(node, func(conf *raft.ReloadableConfig) {
		if _, leader := node.LeaderWithID(); leader == "" {
			conf.ElectionTimeout = t.wait.after(conf.ElectionTimeout, term, took)
		}
	})
}

// endElection restores the usual timeout.
func (t *tuning) endElection(node *raft.Raft) {
	_ = t.change(node, func(conf *raft.ReloadableConfig) { conf.ElectionTimeout = electionTimeout })
}

// voteWait raises a timeout towards twice what a vote took. It at most doubles
// it in a term, because a vote can also be late for a passing reason, and
// nothing shortens a round once it has begun.
type voteWait struct{ raisedIn uint64 }

func (p *voteWait) after(timeout time.Duration, term uint64, took time.Duration) time.Duration {
	raised := min(2*took, 2*timeout, maxVoteWait)
	if term <= p.raisedIn || raised <= timeout {
		return timeout
	}
	p.raisedIn = term
	return raised
}

// timedTerms notes when a term begins, which for a candidate is when its timeout does.
type timedTerms struct {
	raft.StableStore
	tuning *tuning
}

func (s timedTerms) SetUint64(key []byte, n uint64) error {
	if bytes.Equal(key, termKey) {
		s.tuning.termBegan.Store(new(time.Now()))
	}
	return s.StableStore.SetUint64(key, n)
}
