package history

import (
	"encoding/json"
	"fmt"
	"os"
	"sync"
	"time"
)

// A Recorder lets many goroutines write one History.
type Recorder struct {
	mu       sync.Mutex
	history  *History
	revision uint64 // the highest that any op has reported
}

// NewRecorder starts the clock.
func NewRecorder(h *History) *Recorder {
	h.Start = time.Now()
	return &Recorder{history: h}
}

// Now returns the time.
func (r *Recorder) Now() time.Duration { return time.Since(r.history.Start) }

// Update calls change, alone.
func (r *Recorder) Update(change func(*History)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(r.history)
}

// Op records an op that has returned.
func (r *Recorder) Op(op Op) {
	r.Update(func(h *History) {
		h.Ops = append(h.Ops, op)
		r.revision = max(r.revision, op.Revision)
	})
}

// Intend records an intent, and fills in After. The function that it returns fills in Until.
func (r *Recorder) Intend(intent Intent) (expire func(until uint64)) {
	var place int
	r.Update(func(h *History) {
		intent.After, place = r.revision, len(h.Intents)
		h.Intents = append(h.Intents, intent)
	})
	return func(until uint64) { r.Update(func(h *History) { h.Intents[place].Until = until }) }
}

// Save writes the history to a file.
func (h *History) Save(path string) error {
	text, err := json.Marshal(h)
	if err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o600)
}

// Load reads what Save wrote.
func Load(path string) (*History, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	h := new(History)
	if err := json.Unmarshal(text, h); err != nil {
		return nil, fmt.Errorf("%s is not the history of a chaos run: %w", path, err)
	}
	return h, nil
}
