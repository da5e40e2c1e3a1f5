package replica

import (
	"bytes"

	"github.com/hashicorp/raft"
)

// Where raft keeps its term and its last vote in the stable store.
var (
	termKey          = []byte("CurrentTerm")
	voteTermKey      = []byte("LastVoteTerm")
	voteCandidateKey = []byte("LastVoteCand")
)

// atomicVotes makes a vote count whole or not at all. Raft writes the vote's term
// and then its candidate. After a crash between the two, the last candidate would
// get the new term's vote with no comparison of logs (hashicorp/raft#661).
//
// So the candidate is written first, and the vote exists once its term follows.
// Until then the new candidate stands beside an old term, where it means nothing:
// raft has saved a later term by then, and refuses every request of the old one.
//
// Only raft's main loop writes votes.
type atomicVotes struct {
	raft.StableStore
	term uint64 // of the vote whose candidate comes next
}

func (s *atomicVotes) SetUint64(key []byte, n uint64) error {
	if bytes.Equal(key, voteTermKey) {
		s.term = n
		return nil
	}
	return s.StableStore.SetUint64(key, n)
}

func (s *atomicVotes) Set(key, value []byte) error {
	if err := s.StableStore.Set(key, value); err != nil || !bytes.Equal(key, voteCandidateKey) {
		return err
	}
	return s.StableStore.SetUint64(voteTermKey, s.term)
}
