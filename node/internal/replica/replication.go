package replica

import (
	"errors"
	"io"
	"time"

	"github.com/hashicorp/raft"

	"github.com/tenure/tenure/node/internal/peernet"
	"github.com/tenure/tenure/node/internal/raftstore"
)

const (
	// silenceTimeout is how long a heartbeat may go unanswered before the
	// connections to that peer are given up for new ones.
	silenceTimeout = 3 * electionTimeout
	returnPoll     = 20 * time.Millisecond
	// announceDelay lets a write that follows at once bring the news of a commit instead.
	announceDelay = 2 * time.Millisecond
)

var errMuted = errors.New("this node's disk is stalled")

// AppendEntries sends a heartbeat, or entries. It does not report that a peer
// is away, but waits for it: after failures raft backs off for up to 10 s, even
// once the peer is back.
func (t *transport) AppendEntries(to raft.ServerID, _ raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	id := string(to)
	if t.muted.Load() {
		return errMuted
	}
	if req.PrevLogEntry == 0 && len(req.Entries) == 0 {
		return t.heartbeat(id, req, resp)
	}
	t.followers.update(id, req.Term, func(f *follower) { f.calls++ })
	defer t.endCall(id, req.Term)
	if t.wentAhead(id, req) {
		*resp = raft.AppendEntriesResponse{Term: req.Term, LastLog: endOf(req).Index, Success: true}
		return nil
	}
	for part, rest := *req, req.Entries; ; {
		part.Entries, rest = splitEntries(rest)
		err := t.append(id, part, resp)
		for err != nil && t.awaitReturn(id, req.Term) {
			err = t.append(id, part, resp)
		}
		if err != nil || !resp.Success || len(rest) == 0 {
			return err
		}
		end := endOf(&part)
		part.PrevLogEntry, part.PrevLogTerm = end.Index, end.Term
	}
}

// splitEntries takes as many entries as one append may carry, and at least one.
func splitEntries(entries []*raft.Log) (first, rest []*raft.Log) {
	var size int64
	for i, entry := range entries {
		if size += raftstore.Size(entry); size > raftstore.AppendBytes && i > 0 {
			return entries[:i], entries[i:]
		}
	}
	return entries, nil
}

// endOf returns how far a follower that accepts req is known to match.
func endOf(req *raft.AppendEntriesRequest) raftstore.Position {
	if n := len(req.Entries); n > 0 {
		return raftstore.Position{Term: req.Entries[n-1].Term, Index: req.Entries[n-1].Index}
	}
	return raftstore.Position{Term: req.PrevLogTerm, Index: req.PrevLogEntry}
}

func (t *transport) append(id string, req raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	// A follower commits up to the end of its own log, even where that goes
	// beyond what the append has shown to match.
	end := endOf(&req)
	req.LeaderCommitIndex = min(req.LeaderCommitIndex, end.Index)
	err := t.send(id, &req, resp)
	if err == nil && resp.Success {
		t.followers.update(id, req.Term, func(f *follower) {
			f.answered, f.told = time.Now(), max(f.told, req.LeaderCommitIndex)
			if end.Index > f.match.Index {
				f.match = end
			}
		})
	}
	return err
}

func (t *transport) send(id string, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	return t.call(func() error {
		return t.NetworkTransport.AppendEntries(raft.ServerID(id), raft.ServerAddress(id), req, resp)
	})
}

// heartbeat also ends the other calls to a peer that has gone silent. Across a
// partition they would wait out their timeouts long after it had healed.
func (t *transport) heartbeat(id string, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	silence := time.AfterFunc(silenceTimeout, func() { t.network.Cut(id, peernet.Raft) })
	err := t.send(id, req, resp)
	silence.Stop()

	var changed, everAnswered bool
	t.followers.update(id, req.Term, func(f *follower) {
		changed, everAnswered, f.down = f.down != (err != nil), !f.answered.IsZero(), err != nil
		if err == nil {
			f.answered = time.Now()
		}
	})
	switch {
	case !changed || t.ctx.Err() != nil:
	case err == nil:
		t.log.Info("a follower answers again", "id", id)
	case everAnswered:
		t.log.Warn("a follower has stopped answering", "id", id, "error", err)
	default: // it may be starting
		t.log.Info("a follower does not answer yet", "id", id, "error", err)
	}
	return err
}

// awaitReturn waits until the peer answers a heartbeat. It returns false if
// there is no longer any need to call it in this term.
func (t *transport) awaitReturn(id string, term uint64) bool {
	for since := time.Now(); ; {
		select {
		case <-time.After(returnPoll):
		case <-t.ctx.Done():
			return false
		}
		node := t.raft.Load()
		if node == nil || node.State() != raft.Leader || node.CurrentTerm() != term || !seated(node, id) {
			return false
		}
		if t.followers.progress(id, term).Answered.After(since) {
			return true
		}
	}
}

// InstallSnapshot reports a failure only once the peer is back, or raft would
// read the whole snapshot again and again while it is away.
func (t *transport) InstallSnapshot(id raft.ServerID, addr raft.ServerAddress, req *raft.InstallSnapshotRequest, resp *raft.InstallSnapshotResponse, data io.Reader) error {
	err := t.NetworkTransport.InstallSnapshot(id, addr, req, resp, data)
	if err != nil {
		t.awaitReturn(string(id), req.Term)
	}
	return err
}

// announceCommit has idle followers told of the newest commit. Raft tells them
// only with the next append, or after CommitTimeout, and their watchers would
// lag by as much.
func (t *transport) announceCommit() {
	if t.announcing.CompareAndSwap(false, true) {
		time.AfterFunc(announceDelay, t.announce)
	}
}

func (t *transport) announce() {
	t.announcing.Store(false)
	node := t.raft.Load()
	if node == nil || node.State() != raft.Leader {
		return
	}
	for _, a := range t.followers.claimAnnouncements(node.CommitIndex()) {
		go func() {
			defer t.endCall(a.id, a.term)
			req := &raft.AppendEntriesRequest{
				RPCHeader: t.header(), Term: a.term,
				PrevLogEntry: a.match.Index, PrevLogTerm: a.match.Term, LeaderCommitIndex: a.commit,
			}
			_ = t.send(a.id, req, new(raft.AppendEntriesResponse)) // raft's next append says the same
		}()
	}
}

// endCall also announces what committed while the follower was being called,
// unless there are entries on their way to it, which will say so.
func (t *transport) endCall(id string, term uint64) {
	var match, told uint64
	t.followers.update(id, term, func(f *follower) { f.calls, match, told = f.calls-1, f.match.Index, f.told })
	if node := t.raft.Load(); node != nil && match >= node.LastIndex() && told < node.CommitIndex() {
		t.announceCommit()
	}
}
