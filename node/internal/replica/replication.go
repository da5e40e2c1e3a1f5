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

var errMuted = errors.New("this node gives up the lead, since its disk or its links are slow")

// mayCall says why a leader's call must not be sent. It comes after the call has
// been put together: raft and the transport read the log and the commit index
// from goroutines that outlive the term, and what they read after its end is the
// successor's. Under the old term that would commit entries which never were.
func (t *transport) mayCall(id string, term uint64) error {
	switch {
	case !t.leads(term):
		return ErrNotLeader
	case t.muted.Load(), t.followers.isGivingWay(term):
		return errMuted
	case t.followers.isRolledBack(id):
		return ErrRolledBack
	}
	return nil
}

// AppendEntries sends a heartbeat, or entries. It does not report that a peer
// is away, but waits for it: after failures raft backs off for up to 10 s, even
// once the peer is back.
func (t *transport) AppendEntries(to raft.ServerID, _ raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	id := string(to)
	if req.PrevLogEntry == 0 && len(req.Entries) == 0 {
		return t.heartbeat(id, req, resp)
	}
	if err := t.mayCall(id, req.Term); err != nil {
		return err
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
	began := time.Now()
	err := t.send(id, &req, resp)
	if err == nil && resp.Success {
		t.notePrompt(id, req.Term, time.Since(began)) // A slow one may be the fault of its disk or its size.
		t.followers.update(id, req.Term, func(f *follower) {
			f.accepted(end)
			f.told = max(f.told, req.LeaderCommitIndex)
		})
	}
	return err
}

// send carries every append and heartbeat. It refuses the answer of a follower
// whose log has shrunk, which raft does not expect.
func (t *transport) send(id string, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	var kept uint64 // What it has acknowledged and is committed, no leader takes from it.
	if node := t.raft.Load(); node != nil {
		kept = min(t.followers.progress(id, req.Term).Match, node.CommitIndex())
	}
	if err := t.mayCall(id, req.Term); err != nil {
		return err
	}
	err := t.call(func() error {
		return t.NetworkTransport.AppendEntries(raft.ServerID(id), raft.ServerAddress(id), req, resp)
	})
	if err == nil && resp.LastLog < kept {
		t.followers.markRolledBack(id)
		t.log.Warn("a follower has lost entries that it acknowledged, and must be replaced", "id", id, "acknowledged", kept, "has", resp.LastLog)
		return ErrRolledBack
	}
	if err == nil && !resp.Success && req.PrevLogEntry > 0 {
		t.followers.update(id, req.Term, func(f *follower) {
			if req.PrevLogEntry == f.match.Index { // Whatever it holds there, raft must find out.
				f.match = raftstore.Position{}
			}
		})
	}
	return err
}

// heartbeat also ends the other calls to a peer that has gone silent. Across a
// partition they would wait out their timeouts long after it had healed.
func (t *transport) heartbeat(id string, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	began, silence := time.Now(), time.AfterFunc(silenceTimeout, func() { t.network.Cut(id, peernet.Raft) })
	err := t.send(id, req, resp)
	silence.Stop()
	if errors.Is(err, ErrNotLeader) || errors.Is(err, errMuted) {
		return err
	}
	if err == nil {
		t.timeHeartbeat(id, req.Term, time.Since(began))
	}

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
		t.announceAgain(id, req.Term)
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
		if t.mayCall(id, term) != nil || !inConfiguration(t.raft.Load(), id) {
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
	if err := t.mayCall(string(id), req.Term); err != nil {
		return err
	}
	err := t.NetworkTransport.InstallSnapshot(id, addr, req, resp, data)
	switch {
	case err != nil:
		t.awaitReturn(string(id), req.Term)
	case resp.Success:
		t.followers.update(string(id), req.Term, func(f *follower) {
			f.accepted(raftstore.Position{Term: req.LastLogTerm, Index: req.LastLogIndex})
		})
		t.announceCommit()
	}
	return err
}

// announceCommit has idle followers told of the newest commit. Raft tells them
// only with the next append, or after CommitTimeout, and their watchers would
// lag by as much.
func (t *transport) announceCommit() {
	if t.announcing.CompareAndSwap(false, true) {
		time.AfterFunc(announceDelay, func() {
			t.announcing.Store(false)
			t.announce()
		})
	}
}

// announceAgain is for a follower that may have restarted, and so forgotten what is committed.
func (t *transport) announceAgain(id string, term uint64) {
	t.followers.update(id, term, func(f *follower) { f.told = 0 })
	t.announce()
}

// announce leaves it to send to find that the term has ended.
func (t *transport) announce() {
	node := t.raft.Load()
	if node == nil {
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
