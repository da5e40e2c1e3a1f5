package replica

import (
	"time"

	"github.com/hashicorp/raft"

	"github.com/tenure/tenure/node/internal/raftstore"
)

// eagerLog lets followers sync a leader's new entries while the leader does,
// where raft would send them only afterwards (Ongaro's thesis, 10.2.1).
//
// What counts towards a commit is unchanged: the leader once StoreLogs has
// returned, and a follower once it has answered. A leader that fails to store
// what it has sent cannot write other entries in their place, since it does not
// lead in that term again.
type eagerLog struct {
	haltingStore
	transport *transport
}

func (l eagerLog) StoreLogs(entries []*raft.Log) error {
	// A follower that alone had the entry which removes it would neither vote for
	// the shorter log nor campaign. Raft stores a configuration by itself.
	if entries[0].Type != raft.LogConfiguration {
		l.transport.sendAhead(l.Last(), entries)
	}
	return l.Log.StoreLogs(entries)
}

// sendAhead starts an append to each follower that has all of the log before
// the entries. Only raft's main loop calls it, so the state and the term hold still.
func (t *transport) sendAhead(last raftstore.Position, entries []*raft.Log) {
	node := t.raft.Load()
	if node == nil || node.State() != raft.Leader || t.muted.Load() {
		return
	}
	req := raft.AppendEntriesRequest{
		RPCHeader: t.header(), Term: node.CurrentTerm(),
		PrevLogEntry: last.Index, PrevLogTerm: last.Term, LeaderCommitIndex: node.CommitIndex(),
	}
	req.Entries, _ = splitEntries(entries)
	for _, server := range node.GetConfiguration().Configuration().Servers {
		id := string(server.ID)
		if id == t.id {
			continue
		}
		t.followers.update(id, req.Term, func(f *follower) {
			if f.match != last || f.down {
				return
			}
			ended := make(chan struct{})
			f.calls, f.ahead = f.calls+1, ended
			go func() {
				defer close(ended)
				defer t.endCall(id, req.Term)
				_ = t.append(id, req, new(raft.AppendEntriesResponse)) // Raft's own append will meet the same.
			}()
		})
	}
}

// wentAhead reports whether a follower has accepted the entries of an append
// already. Raft takes an answer for a sign of life too, so an old one will not do.
func (t *transport) wentAhead(id string, req *raft.AppendEntriesRequest) bool {
	var ended chan struct{}
	t.followers.update(id, req.Term, func(f *follower) { ended = f.ahead })
	if ended == nil || len(req.Entries) == 0 {
		return false
	}
	accepted := func() bool {
		p := t.followers.progress(id, req.Term)
		return p.Match >= endOf(req).Index && time.Since(p.Answered) < electionTimeout/2
	}
	if accepted() { // What is under way by now is later entries.
		return true
	}
	<-ended // A call has a timeout.
	return accepted()
}
