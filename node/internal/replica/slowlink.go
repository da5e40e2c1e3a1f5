package replica

import (
	"time"

	"github.com/hashicorp/raft"
)

// slowPatience is how long a leader keeps its place while no majority answers it in time.
const slowPatience = 2 * electionTimeout

// timeHeartbeat makes a leader give way whose own links are slow. Raft takes any
// reply for contact, however late. So a busy leader could keep its place while
// every write took seconds, though the others would manage without it.
func (t *transport) timeHeartbeat(id string, term uint64, took time.Duration) {
	node := t.raft.Load()
	if t.notePrompt(id, term, took) || node == nil {
		return
	}
	var voters, prompt int
	for _, server := range node.GetConfiguration().Configuration().Servers {
		if server.Suffrage != raft.Voter {
			continue
		}
		voters++
		if id := string(server.ID); id == t.id || t.followers.wasPrompt(id, term) {
			prompt++
		}
	}
	if prompt <= voters/2 && t.followers.giveWay(term) {
		t.log.Warn("no majority answers this leader in time, so it gives way", "round_trip", took.Round(time.Millisecond), "limit", electionTimeout)
	}
}

// notePrompt reports whether an answer came in time.
func (t *transport) notePrompt(id string, term uint64, took time.Duration) bool {
	if took <= electionTimeout {
		t.followers.update(id, term, func(f *follower) { f.prompt = time.Now() })
	}
	return took <= electionTimeout
}

func (fs *followers) wasPrompt(id string, term uint64) (prompt bool) {
	fs.update(id, term, func(f *follower) { prompt = time.Since(f.prompt) < slowPatience })
	return prompt
}

// giveWay stops a term's calls for long enough that raft steps down. It reports whether they were going on.
func (fs *followers) giveWay(term uint64) bool {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if term != fs.term || time.Now().Before(fs.quietUntil) {
		return false
	}
	fs.quietUntil = time.Now().Add(2 * slowPatience)
	return true
}

func (fs *followers) isGivingWay(term uint64) bool {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return term == fs.term && time.Now().Before(fs.quietUntil)
}
