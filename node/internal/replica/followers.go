package replica

import (
	"sync"
	"time"

	"github.com/tenure/tenure/node/internal/raftstore"
)

// followers is what the transport has learned from the replies to its calls.
// Raft knows most of it too, but does not tell.
type followers struct {
	mu   sync.Mutex
	term uint64               // a newer term starts afresh
	byID map[string]*follower // those called in this term
	// quietUntil is in the future while the leader gives way.
	quietUntil time.Time
	// rolledBack holds the nodes that have lost what they acknowledged, in any term.
	rolledBack map[string]bool
}

type follower struct {
	match    raftstore.Position
	told     uint64 // the highest commit index that it has been sent
	calls    int    // appends and announcements that are under way
	answered time.Time
	prompt   time.Time // when it last answered a call in time, or was first called
	down     bool      // the last heartbeat failed
	// ahead is closed when the last append that was sent ahead has ended.
	ahead chan struct{}
	// probing holds a value while a probe is under way.
	probing chan struct{}
}

func (f *follower) accepted(end raftstore.Position) {
	if f.answered = time.Now(); end.Index > f.match.Index {
		f.match = end
	}
}

// update changes what is known of a node in a term, unless that term is over.
func (fs *followers) update(id string, term uint64, change func(*follower)) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if term < fs.term {
		return
	}
	if term > fs.term || fs.byID == nil {
		fs.term, fs.byID, fs.quietUntil = term, make(map[string]*follower), time.Time{}
	}
	if fs.byID[id] == nil {
		fs.byID[id] = &follower{prompt: time.Now(), probing: make(chan struct{}, 1)}
	}
	change(fs.byID[id])
}

func (fs *followers) progress(id string, term uint64) Progress {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	f := fs.byID[id]
	if f == nil || term != fs.term {
		return Progress{}
	}
	return Progress{Match: f.match.Index, Answered: f.answered, Reachable: !f.down && !f.answered.IsZero(), down: f.down}
}

func (fs *followers) markRolledBack(id string) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if fs.rolledBack == nil {
		fs.rolledBack = make(map[string]bool)
	}
	fs.rolledBack[id] = true
}

func (fs *followers) isRolledBack(id string) bool {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return fs.rolledBack[id]
}

// An announcement tells a follower that entries which it has are committed.
type announcement struct {
	id     string
	term   uint64
	match  raftstore.Position
	commit uint64
}

// claimAnnouncements returns one for each idle follower that has yet to learn
// of commit, and counts it among that follower's calls.
func (fs *followers) claimAnnouncements(commit uint64) (due []announcement) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	for id, f := range fs.byID {
		if known := min(commit, f.match.Index); f.calls == 0 && !f.down && f.told < known {
			f.calls, f.told = 1, known
			due = append(due, announcement{id: id, term: fs.term, match: f.match, commit: known})
		}
	}
	return due
}
