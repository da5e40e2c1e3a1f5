package kafkaout

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tenure/tenure/api"
)

// A checkpoint is recorded once this much time has passed, or this much has been published.
const (
	recordInterval = time.Second
	recordBytes    = 4 << 20
)

// recorder copies checkpoints into the replicated state. It keeps only the
// newest that it was offered, so that a slow Raft never holds up the feed.
type recorder struct {
	src    Source
	logger *slog.Logger
	newest chan api.Checkpoint
	hurry  chan struct{}
	// bytes counts what has been published since the last record.
	bytes atomic.Int64
}

func newRecorder(src Source, logger *slog.Logger) *recorder {
	return &recorder{src: src, logger: logger, newest: make(chan api.Checkpoint, 1), hurry: make(chan struct{}, 1)}
}

// offer hands over a checkpoint that was committed with so many bytes. It never
// blocks, provided that only one goroutine calls it.
func (r *recorder) offer(checkpoint api.Checkpoint, bytes int, urgent bool) {
	select {
	case <-r.newest:
	default:
	}
	r.newest <- checkpoint
	if r.bytes.Add(int64(bytes)) >= recordBytes || urgent {
		select {
		case r.hurry <- struct{}{}:
		default:
		}
	}
}

func (r *recorder) run(term context.Context) {
	var recorded api.Checkpoint
	for term.Err() == nil {
		select {
		case <-term.Done():
		case checkpoint := <-r.newest:
			if sameCut(checkpoint, recorded) {
				continue
			}
			r.bytes.Store(0)
			select {
			case <-r.hurry:
			default:
			}
			// A failure needs no retry: even an idle feed soon offers another.
			if err := r.src.Record(term, checkpoint); err != nil {
				r.logger.Debug("could not record a checkpoint", "revision", checkpoint.Revision, "error", err)
			} else {
				recorded = checkpoint
			}
			select {
			case <-term.Done():
			case <-r.hurry:
			case <-time.After(recordInterval):
			}
		}
	}
}

// sameCut compares offsets too. They step once past the last transaction marker
// after the revision has come to rest, and only then are they safe from retention.
func sameCut(a, b api.Checkpoint) bool {
	return a.Epoch == b.Epoch && a.Revision == b.Revision && maps.EqualFunc(a.Offsets, b.Offsets, slices.Equal)
}
