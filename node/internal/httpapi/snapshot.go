package httpapi

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tenure/tenure/api"
)

const (
	dumpBufferBytes = 64 << 10
	// dumpTimeout bounds how long a slow reader can hold a slot, and an old view.
	dumpTimeout = 10 * time.Minute
)

// snapshot streams an api.Snapshot from one view, so it costs a buffer however large the store is.
func (a *API) snapshot(ctx context.Context, c *call) error {
	withItems, itemsErr := c.flag("items", true)
	withOwnership, ownershipErr := c.flag("ownership", false)
	if err := cmp.Or(itemsErr, ownershipErr); err != nil {
		return err
	}
	view, revision, items, err := c.readItems(ctx, "")
	if err != nil {
		return err
	}
	if withOwnership && revision != view.Revision() {
		return api.ErrInvalid.Errorf("ownership cannot be read at a past revision; leave out ownership or revision")
	}
	if !withItems {
		items = slices.Values([]api.Item(nil))
	}
	checkpoint, _ := view.Checkpoint()
	if checkpoint.Revision > revision {
		checkpoint.Offsets = api.Offsets{} // They lie past this revision, so the topics are read from their start.
	}

	ctx, s, done := a.openStream(c, "application/json", dumpBufferBytes)
	defer done()
	ctx, cancel := context.WithTimeout(ctx, dumpTimeout)
	defer cancel()
	s.text(`{"revision":` + formatRevision(revision))
	field(s, "cluster", view.Cluster())
	field(s, "topic", view.Feed().Topic)
	field(s, "routes", view.Feed().Routes)
	field(s, "epoch", checkpoint.Epoch)
	field(s, "offsets", checkpoint.Offsets)
	s.text(`,"items":`)
	array(ctx, s, items, func(item api.Item) { s.bytes(item.MarshalJSON()) })
	if withOwnership {
		s.text(`,"ownership":`)
		array(ctx, s, view.Restated(api.Watch{Ownership: true}), func(e api.Event) { s.bytes(e.MarshalJSON()) })
	}
	s.text("}\n")
	return nil
}
