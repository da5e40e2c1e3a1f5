package httpapi

import (
	"cmp"
	"context"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/names"
)

const (
	watchPath        = "/v1/watch"
	progressInterval = 2 * time.Second
	watchBufferBytes = 4 << 10
)

// A watcher reads the change log at its own pace, so it has no queue and slows
// nobody. One that stops reading is cut off, and one that falls below the log's
// floor gets api.ErrCompacted.
type watcher struct {
	*stream
	backend Backend
	caller  caller
	watch   api.Watch
	sse     bool
	stale   bool // it goes on without a leader

	sent uint64 // every selected event up to this revision has been sent
}

func (a *API) watch(ctx context.Context, c *call) error {
	w := &watcher{backend: a.backend, caller: c.caller, stale: c.query.Get("consistency") == "stale"}
	if err := w.parse(c); err != nil {
		return err
	}
	defer a.watches.Add(-1)
	if a.watches.Add(1) > int64(a.maxWatches) {
		return overloaded("this node has reached its --max-watches; many readers should follow Kafka instead")
	}
	view, err := c.read(ctx)
	if err != nil {
		return err
	}
	w.sent = *cmp.Or(w.watch.AfterRevision, new(view.Revision()))
	if w.sent > view.Revision() {
		return api.ErrInvalid.Errorf("revision %d does not exist yet; the newest is %d", w.sent, view.Revision())
	}
	if _, err := view.Watched(w.watch, w.sent); err != nil {
		return err
	}

	contentType := "application/x-ndjson"
	if w.sse {
		contentType = "text/event-stream"
	}
	ctx, s, done := a.openStream(c, contentType, watchBufferBytes)
	defer done()
	w.stream = s
	if w.watch.Initial {
		w.restate(view)
	}
	if err := w.follow(ctx); err != nil {
		w.line("", func() ([]byte, error) { return json.Marshal(api.ErrorReply{Error: asError(err)}) })
	}
	return nil
}

func (w *watcher) parse(c *call) error {
	var prefixErr, ownershipErr, ownersErr, initialErr, afterErr error
	w.watch.EntityType, w.watch.Owner = c.query.Get("entity_type"), c.query.Get("owner")
	w.watch.Prefix, prefixErr = c.prefix()
	w.watch.Ownership, ownershipErr = c.flag("ownership", false)
	w.watch.OwnersOnly, ownersErr = c.flag("owners_only", false)
	w.watch.Initial, initialErr = c.flag("initial", false)
	w.watch.AfterRevision, afterErr = c.number("after_revision")
	// An empty entity_type or owner asks for all of them, not for keys.
	w.watch.Ownership = w.watch.Ownership || c.query.Has("entity_type") || c.query.Has("owner")

	format := c.query.Get("format")
	w.sse = format == "sse" || format == "" && strings.Contains(c.r.Header.Get("Accept"), "text/event-stream")
	switch err := cmp.Or(prefixErr, ownershipErr, ownersErr, initialErr, afterErr); {
	case err != nil:
		return err
	case format != "" && format != "sse" && format != "json":
		return api.ErrInvalid.Errorf("format is %.100q; it must be \"json\" or \"sse\"", format)
	case w.watch.Ownership && c.query.Has("prefix"):
		return api.ErrInvalid.Errorf("a watch follows keys or ownership; leave out prefix, or open two")
	case w.watch.OwnersOnly && !w.watch.Ownership:
		return api.ErrInvalid.Errorf("owners_only narrows a watch of ownership; add entity_type, owner or ownership=true")
	case w.watch.Initial && w.watch.AfterRevision != nil:
		return api.ErrInvalid.Errorf("give initial=true or after_revision, not both")
	case w.watch.EntityType != "":
		if err := names.CheckType(w.watch.EntityType); err != nil {
			return err
		}
	}
	if w.watch.Owner != "" {
		if err := names.Check(w.watch.Owner); err != nil {
			return err
		}
	}
	// A browser's EventSource reconnects to the same URL, with the last id that it saw.
	if last, err := strconv.ParseUint(c.r.Header.Get("Last-Event-ID"), 10, 64); err == nil {
		w.watch.AfterRevision, w.watch.Initial = &last, false
	}
	return nil
}

func (w *watcher) restate(view *fsm.View) {
	var held *api.Event // An event is sent once it is known whether it is the last.
	for e := range view.Restated(w.watch) {
		if held != nil {
			w.send(*held)
		}
		if held = &e; w.err != nil {
			return
		}
	}
	if held != nil {
		held.Last = true
		w.send(*held)
	}
}

// follow returns nil if the reader has gone, and otherwise why the watch ends.
func (w *watcher) follow(ctx context.Context) error {
	tick := time.NewTicker(progressInterval)
	defer tick.Stop()
	for progressDue, leaderless := true, false; w.err == nil; {
		view := w.backend.View()
		if err := w.caller.standsAt(view); err != nil {
			return err
		}
		if err := w.catchUp(view); err != nil {
			return err
		}
		if progressDue {
			w.send(api.Event{Type: api.EventProgress, Revision: w.sent})
		}
		w.flush()

		progressDue = false
		select {
		case <-view.Superseded():
		case <-tick.C:
			was := leaderless
			if leaderless = !w.stale && !w.backend.HasLeader(); leaderless && was {
				return api.ErrNoLeader.Errorf("this node has lost its leader; resume after revision %d on another", w.sent)
			}
			progressDue = true
		case <-ctx.Done():
			return api.ErrNoLeader.Errorf("this node is stopping; resume after revision %d on another", w.sent)
		}
	}
	return nil
}

// catchUp sends what the view adds.
func (w *watcher) catchUp(view *fsm.View) error {
	revisions, err := view.Watched(w.watch, w.sent)
	if err != nil {
		return err
	}
	for events := range revisions {
		events[len(events)-1].Last = true
		for _, e := range events {
			w.send(e)
		}
		if w.err != nil {
			break
		}
	}
	w.sent = view.Revision()
	return nil
}

func (w *watcher) send(e api.Event) {
	resumeAt := ""
	if w.sse && (e.Last || e.Type == api.EventProgress) {
		resumeAt = formatRevision(e.Revision)
	}
	w.line(resumeAt, e.MarshalJSON)
}

func (w *watcher) line(id string, marshal func() ([]byte, error)) {
	if id != "" {
		w.text("id: " + id + "\n")
	}
	if w.sse {
		w.text("data: ")
		defer w.text("\n")
	}
	w.bytes(marshal())
	w.text("\n")
}
