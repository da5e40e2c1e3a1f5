package service

import (
	"sync"
	"sync/atomic"
)

const maxEncodingBytes = 16 << 20

// Encodings lets the watchers of one protocol encode each change once. K names a
// change, by its revision and index, and whatever else its encoding depends on.
// When it is full it forgets everything. The zero value is ready for use.
type Encodings[K comparable] struct {
	mu      sync.Mutex
	entries map[K]func() ([]byte, error)
	bytes   atomic.Int64
}

// Get returns what encode does, and calls it only for the first watcher to ask. Do not change the bytes.
func (e *Encodings[K]) Get(key K, encode func() ([]byte, error)) ([]byte, error) {
	const overhead = 512 // of an entry and its closures
	e.mu.Lock()
	entry, known := e.entries[key]
	if !known {
		if e.entries == nil || e.bytes.Load() > maxEncodingBytes {
			e.entries = map[K]func() ([]byte, error){}
			e.bytes.Store(0)
		}
		entry = sync.OnceValues(func() ([]byte, error) {
			data, err := encode()
			e.bytes.Add(int64(overhead + len(data)))
			return data, err
		})
		e.entries[key] = entry
	}
	e.mu.Unlock()
	return entry()
}
