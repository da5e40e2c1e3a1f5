package tail

import (
	"cmp"
	"errors"
	"strings"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/kafka"
)

// stream is one partition's side of a merge.
type stream struct {
	cursor *kafka.Cursor
	end    int64
	// head has been taken from the cursor, and not yet emitted.
	head *change
	// followed says that the previous checkpoint's routes selected the partition.
	followed bool
	// keysOnly leaves out the marks of resyncs, where they are those of other keys.
	keysOnly bool
}

type change struct {
	api.Event
	record []byte
}

func newStream(p kafka.Partition, offset int64) *stream {
	return &stream{cursor: kafka.NewCursor(p, offset)}
}

// merge emits the streams' changes, up to their ends, in the order in which they happened.
func (t *tailer) merge(streams []*stream) error {
	for {
		var first *stream
		var starved []*stream
		for _, s := range streams {
			t.refill(s)
			switch {
			case s.head != nil && (first == nil || s.head.precedes(first.head)):
				first = s
			case s.head == nil && s.cursor.Starved(s.end):
				starved = append(starved, s)
			}
		}
		switch {
		case len(starved) > 0: // One of them may hold an earlier change.
			if err := t.fetch(starved); err != nil {
				return err
			}
		case first == nil:
			return nil
		default:
			if err := t.Emit(first.head.Event, first.head.record); err != nil {
				t.emitFailed = true
				return err
			}
			first.head = nil
		}
	}
}

func (c *change) precedes(other *change) bool {
	if c.Revision == other.Revision && c.Resync != other.Resync {
		return other.Resync // A resync restates a revision after it has happened.
	}
	return cmp.Or(cmp.Compare(c.Revision, other.Revision), cmp.Compare(c.Index, other.Index)) < 0
}

// refill gives the stream a head, if what has been fetched holds one.
func (t *tailer) refill(s *stream) {
	for s.head == nil {
		record, ok := s.cursor.Take(s.end)
		if !ok {
			return
		}
		if record.Value == nil {
			continue // A tombstone only repeats the DELETE before it.
		}
		next := &change{record: record.Value}
		if err := next.UnmarshalJSON(record.Value); err != nil || next.Type == "" {
			t.Notef("skipped the record at offset %d of %s, which Tenure did not write", record.Offset, s.cursor.Partition)
		} else if (next.Key == "" && !s.keysOnly) || (next.Key != "" && strings.HasPrefix(next.Key, t.Prefix)) {
			s.head = next
		}
	}
}

func (t *tailer) fetch(starved []*stream) error {
	cursors := make([]*kafka.Cursor, len(starved))
	for i, s := range starved {
		cursors[i] = s.cursor
	}
	gone := t.kafka.Advance(cursors...)
	if !errors.Is(gone, kafka.ErrOffsetGone) {
		return gone
	}
	for _, s := range starved {
		start, err := t.kafka.Start(s.cursor.Partition)
		if err != nil {
			return err
		}
		if offset := s.cursor.Offset(); offset < start {
			t.Notef("offsets %d to %d of %s expired before they were read", offset, start-1, s.cursor.Partition)
			s.cursor = kafka.NewCursor(s.cursor.Partition, start)
			return nil
		}
	}
	return gone
}
