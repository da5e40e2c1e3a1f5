package replica

import (
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// maxVoteWait bounds a candidate's timeout. Raft waits for up to twice that.
const maxVoteWait = 5 * time.Second

// tuning changes the settings of a running raft, which takes them only all at once.
type tuning struct{ mu sync.Mutex }

func (t *tuning) change(node *raft.Raft, edit func(*raft.ReloadableConfig)) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	conf := node.ReloadableConfig()
	edit(&conf)
	return node.ReloadConfig(conf)
}

// allowForVotes has a candidate wait twice as long as a voter has just taken to
// answer. An election is eight fsyncs in a row, so on slow disks a fixed timeout
// would end every one before its votes arrived. A known leader restores the
// usual timeout, and followers always suspect their leader as soon as ever.
func (t *tuning) allowForVotes(node *raft.Raft, took time.Duration) {
	// Raft refuses only a timeout below the heartbeat's.
	_ = t.change(node, func(conf *raft.ReloadableConfig) {
		conf.ElectionTimeout = electionTimeout
		if _, leader := node.LeaderWithID(); leader == "" {
			conf.ElectionTimeout = min(max(electionTimeout, 2*took), maxVoteWait)
		}
	})
}
