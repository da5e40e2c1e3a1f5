package mirror

import (
	"context"
	"slices"
	"time"

	"github.com/tenure/tenure/internal/backoff"
	"github.com/tenure/tenure/internal/ctxtime"
	"github.com/tenure/tenure/internal/kafka"
)

// readAhead waits on the mirror's own partitions, past the view's checkpoint.
//
// Nothing depends on it but speed. So if it fails while no checkpoint needs
// its records it just drops them, and starts again from a later checkpoint.
type readAhead struct {
	open func([]*kafka.Cursor) (*kafka.Reader, error)
	// cursors stand at the offsets of the view's origin, and keep what was fetched beyond them.
	cursors     []*kafka.Cursor
	byPartition map[kafka.Partition]*kafka.Cursor
	reader      *kafka.Reader // nil until it is needed

	pause   backoff.Backoff
	retryAt time.Time
}

func newReadAhead(open func([]*kafka.Cursor) (*kafka.Reader, error)) readAhead {
	return readAhead{open: open, pause: backoff.Backoff{Min: 50 * time.Millisecond, Max: 10 * time.Second}}
}

// aim replaces the cursors. The fetches under way go on if they are the same ones.
func (a *readAhead) aim(cursors []*kafka.Cursor) {
	if slices.Equal(cursors, a.cursors) {
		return
	}
	a.stop()
	a.cursors, a.byPartition = cursors, make(map[kafka.Partition]*kafka.Cursor, len(cursors))
	for _, cursor := range cursors {
		a.byPartition[cursor.Partition] = cursor
	}
}

// stop abandons the fetches under way, and keeps the cursors.
func (a *readAhead) stop() {
	if a.reader != nil {
		a.reader.Close()
		a.reader = nil
	}
}

func (a *readAhead) start() (err error) {
	if a.reader == nil {
		a.reader, err = a.open(a.cursors)
	}
	return err
}

// advance moves one of the cursors whose records a checkpoint has shown to exist.
func (a *readAhead) advance(starved []*kafka.Cursor) error {
	if err := a.start(); err != nil {
		return err
	}
	err := a.reader.Advance(starved...)
	if err == nil {
		a.pause.Reset()
	}
	return err
}

// poll takes in what has arrived, and fetches ahead again.
func (a *readAhead) poll() {
	if len(a.cursors) == 0 || (a.reader == nil && time.Now().Before(a.retryAt)) {
		return
	}
	if a.start() != nil || a.reader.Poll() != nil {
		a.giveUp()
	}
}

// await returns when a checkpoint is needed for what has arrived, or when the context ends.
func (a *readAhead) await(ctx context.Context) {
	if a.reader == nil {
		if len(a.cursors) > 0 {
			ctxtime.Sleep(ctx, time.Until(a.retryAt)) // Then poll may try again.
		} else {
			<-ctx.Done()
		}
		return
	}
	for ctx.Err() == nil && !a.reader.Full() && !slices.ContainsFunc(a.cursors, (*kafka.Cursor).HoldsUrgent) {
		if a.reader.Wait(ctx) != nil {
			a.giveUp()
			return
		}
	}
}

func (a *readAhead) giveUp() {
	a.aim(nil)
	a.retryAt = time.Now().Add(a.pause.Next())
}
