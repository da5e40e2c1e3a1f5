package httpapi

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/node/internal/service"
)

// openDump starts a reply that holds all of a view. Its timeout bounds how long a slow reader keeps that.
func (c *call) openDump(contentType string) *stream {
	return c.openStream(contentType, 64<<10, 10*time.Minute)
}

// snapshot streams an api.Snapshot from one view, so it costs a buffer however large the store is.
func snapshot(ctx context.Context, c *call) error {
	prefix, at, withItems, withOwnership := c.prefix(), c.moment("revision"), c.flag("items", true), c.flag("ownership", false)
	view, err := c.read(ctx, service.Snapshot(prefix, withItems, withOwnership))
	if err != nil {
		return err
	}
	revision := at.in(view, fsm.Scope{Prefix: prefix})
	items, err := view.ItemsAt(revision, prefix, "", math.MaxInt)
	switch {
	case err != nil:
		return err
	case withOwnership && revision != view.Revision():
		return api.ErrInvalid.Errorf("ownership cannot be read at a past revision; leave out ownership or revision")
	case !withItems:
		items = slices.Values([]api.Item(nil))
	}
	checkpoint, _ := view.Checkpoint()
	if checkpoint.Revision > revision {
		checkpoint.Offsets = api.Offsets{} // They lie past this revision, so the topics are read from their start.
	}

	s := c.openDump("application/json")
	defer s.close()
	s.text(`{"revision":` + formatRevision(revision))
	field(s, "cluster", view.Cluster())
	field(s, "topic", view.Feed().Topic)
	field(s, "routes", view.Feed().Routes)
	field(s, "epoch", checkpoint.Epoch)
	field(s, "offsets", checkpoint.Offsets)
	s.text(`,"items":`)
	array(s, items, func(item api.Item) { s.bytes(item.MarshalJSON()) })
	if withOwnership {
		s.text(`,"ownership":`)
		array(s, view.Restated(api.Watch{Ownership: true}), func(e api.Event) { s.bytes(e.MarshalJSON()) })
	}
	s.text("}\n")
	return nil
}

// backup streams one view. If it is cut short it lacks its last frame, so no reader takes it for whole.
func backup(ctx context.Context, c *call) error {
	view, err := c.read(ctx, service.Everything)
	if err != nil {
		return err
	}
	s := c.openDump("application/octet-stream")
	defer s.close()
	s.err = view.WriteBackup(writerFunc(func(p []byte) (int, error) {
		s.bytes(p, s.ctx.Err())
		return len(p), s.err
	}))
	return nil
}
